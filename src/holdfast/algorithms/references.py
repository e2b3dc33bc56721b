"""Finding a researcher's algorithm from package.module:name, and telling its versions apart."""

import hashlib
import inspect
import sys
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.custom import CustomAlgorithm, described
from holdfast.errors import HoldfastError, suggestion


def load_algorithm(reference: str) -> Algorithm:
    return replace(_load(reference)._record, name=reference)


def _source_files(reference: str) -> list[Path]:
    """That of the loss, and that of the named module if it is another."""
    owners = [inspect.getmodule(_load(reference)._loss), sys.modules[reference.partition(":")[0]]]
    files = (getattr(owner, "__file__", None) for owner in owners)
    return list(dict.fromkeys(Path(file) for file in files if file))


def top_package(reference: str) -> Path:
    """The file or folder that another machine needs to import it."""
    top = import_module(reference.partition(":")[0].partition(".")[0])
    return Path(next(iter(getattr(top, "__path__", [str(top.__file__)]))))


@cache
def code_digest(reference: str) -> str:
    """Line ends do not count, so that a checkout on another system agrees."""
    sources = [path.read_bytes().replace(b"\r\n", b"\n") for path in _source_files(reference)]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


def _load(reference: str) -> CustomAlgorithm:
    module_name, _, name = reference.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), name)) or (
        module_name.endswith(".py")
    ):
        raise HoldfastError(
            f"{reference!r} is not package.module:name. For an object `mine` in lab/losses.py, "
            "write lab.losses:mine, and run the command from the folder that holds lab."
        )
    # A command does not have the working folder on its path, as Python itself would.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        module = import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            raise HoldfastError(
                f"There is no module {module_name!r}. Run the command from the folder that holds "
                "it, or install it."
            ) from error
        raise HoldfastError(f"Importing {module_name!r} failed. {described(error)}") from error
    found = {
        key: value for key, value in vars(module).items() if isinstance(value, CustomAlgorithm)
    }
    if name not in found:
        hint = suggestion(name, found) if found else f"Write {name} = CustomAlgorithm(your_loss)."
        raise HoldfastError(f"{module_name!r} has no holdfast.CustomAlgorithm {name!r}. {hint}")
    return found[name]
