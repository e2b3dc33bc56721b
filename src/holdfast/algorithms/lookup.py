"""From a name to its algorithms: a preset's, or a researcher's own as package.module:name."""

import copyreg
import hashlib
import inspect
import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, reduce
from importlib import import_module
from operator import and_
from pathlib import Path
from pickle import PicklingError
from typing import Any

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import PRESETS, find_preset, is_reference, names_for
from holdfast.errors import HoldfastError, one_of, suggestion


def _source_files(reference: str) -> list[Path]:
    """That of the loss, and that of the named module if it is another."""
    owners = [inspect.getmodule(_load(reference)._loss), sys.modules[reference.partition(":")[0]]]
    files = (getattr(owner, "__file__", None) for owner in owners)
    return list(dict.fromkeys(Path(file) for file in files if file))


def own_modules(names: Iterable[str]) -> list[str]:
    """The files or folders that another machine needs to import users' algorithms.

    An installed package is its own to install.
    """
    tops = {import_module(re.split("[.:]", name)[0]) for name in names if is_reference(name)}
    paths = (Path(next(iter(getattr(top, "__path__", [str(top.__file__)])))) for top in tops)
    return sorted(str(path) for path in paths if not path.parent.name.endswith("-packages"))


@cache
def code_digest(reference: str) -> str:
    """Line ends do not count, so that a checkout on another system agrees."""
    sources = [path.read_bytes().replace(b"\r\n", b"\n") for path in _source_files(reference)]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


def _load(reference: str) -> Any:
    from holdfast.algorithms.custom import CustomAlgorithm, described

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


def checked_name(name: object, command: str) -> str:
    if is_reference(str(name)):
        return find_algorithm(str(name).strip()).name
    if "." in str(name):
        raise HoldfastError(
            f"Unknown algorithm {name!r}. For your own, put a colon before the object's name: "
            f"{':'.join(str(name).rsplit('.', 1))}."
        )
    return one_of(name, names_for(command), "algorithm")


@cache
def find_algorithm(name: str) -> Algorithm:
    """The record of a name that stands for one."""
    if is_reference(name):
        return replace(_load(name)._record, name=name)
    module, _, attribute = str(PRESETS[name].record).partition(":")
    return replace(getattr(import_module(f"{__package__}.{module}"), attribute), name=name)


def find_algorithms(name: str) -> list[Algorithm]:
    """All that a name may train."""
    preset = find_preset(name)
    return [find_algorithm(n) for n in preset.among or [name] * preset.is_trained]


def shared_needs(name: str) -> Need:
    """What every algorithm of a preset needs."""
    needs = [algorithm.needs for algorithm in find_algorithms(name)]
    return reduce(and_, needs) if needs else Need.NOTHING


def _pickled(algorithm: Algorithm) -> tuple[Any, ...]:
    """By its name, as a class is, since its parts may be closures."""
    if find_algorithm(algorithm.name) is not algorithm:
        raise PicklingError(f"This is not the algorithm that {algorithm.name!r} names.")
    return find_algorithm, (algorithm.name,)


copyreg.pickle(Algorithm, _pickled)
