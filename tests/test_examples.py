import runpy
from pathlib import Path

import pytest
import torch

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    "name",
    [
        "plain_loop",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("with_lightning", "with_trainer")),
    ],
)
def test_an_example_holds_under_the_reversed_tie(name, monkeypatch, capsys, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    with torch.random.fork_rng():
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert float(capsys.readouterr().out.split()[-1]) > 0.8
