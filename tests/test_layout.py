import ast
import subprocess
import sys
from pathlib import Path

import pytest

import holdfast

LAYERS = (
    "errors groups seeds files devices progress encoders causal data metrics penalties algorithms "
    "learners search model options preparing entrants training fitting evaluation summary storage "
    "diagnostics estimators reweighting sampling scoring bench cli __main__ __init__"
)
SOURCE = Path(holdfast.__file__).parent


def test_a_module_imports_only_from_those_above_it():
    order = LAYERS.split()
    for path in SOURCE.rglob("*.py"):
        own = order.index(path.relative_to(SOURCE).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("holdfast"):
                for layer in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert order.index(layer) <= own, f"{path} imports {layer}"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "holdfast", "--help"],
        ["-m", "holdfast", "constraints", "--shift", "a=causal"],
        ["-c", "import holdfast.search.run"],
        ["-m", "holdfast", "table", str(Path(__file__).parent / "saved_sweeps" / "version-1")],
        ["-m", "holdfast", "predict", "model", "rows.csv"],
    ],
)
def test_only_training_imports_torch(arguments, fitted, tmp_path):
    fitted.save(tmp_path / "model")
    (tmp_path / "rows.csv").write_text("signal,glare\n1,1\n")
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "holdfast.errors" in imported
    assert "torch" not in imported


def test_every_public_name_resolves():
    assert all(callable(getattr(holdfast, name)) for name in holdfast.__all__)
    assert not hasattr(holdfast, "nothing")
