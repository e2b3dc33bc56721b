import ast
import subprocess
import sys
from pathlib import Path

import pytest

import holdfast

LAYERS = (
    "errors base causal tables features metrics model export monitoring data penalties algorithms "
    "learners search diagnostics api bench cli __main__ __init__"
)
TRAINING = {*LAYERS[LAYERS.index("export") : LAYERS.index("api")].split(), "bench"}
SOURCE = Path(holdfast.__file__).parent


def test_a_module_imports_only_from_those_above_it():
    order = LAYERS.split()
    for path in SOURCE.rglob("*.py"):
        own = order.index(path.relative_to(SOURCE).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("holdfast"):
                for layer in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert order.index(layer) <= own, f"{path} imports {layer}"


def imported_by(arguments, folder=None):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=folder).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "holdfast.errors" in imported
    return imported


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "holdfast", "--help"],
        ["-m", "holdfast", "constraints", "--shift", "a=causal"],
        ["-c", "import holdfast.search.run"],
        ["-m", "holdfast", "table", str(Path(__file__).parent / "saved_sweeps" / "version-1")],
    ],
)
def test_only_training_imports_torch(arguments):
    assert "torch" not in imported_by(arguments)


@pytest.mark.slow
def test_a_saved_model_imports_no_training_code(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    (tmp_path / "rows.csv").write_text("signal,glare\n1,1\n")
    script = "import holdfast, pandas; holdfast.load('model').predict(pandas.read_csv('rows.csv'))"
    imported = imported_by(["-c", script], tmp_path)
    assert "holdfast.model.storage" in imported
    assert not {name.split(".")[1] for name in imported if name.startswith("holdfast.")} & TRAINING
    command = ["-m", "holdfast", "predict", "model", "rows.csv"]
    for modules in (imported, imported_by(command, tmp_path)):
        assert not modules & {"torch", "networkx", "pydot", "holdfast.learners"}


def test_every_public_name_resolves():
    assert all(callable(getattr(holdfast, name)) for name in holdfast.__all__)
    assert not hasattr(holdfast, "nothing")
