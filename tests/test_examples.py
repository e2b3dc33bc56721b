import os
import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from samples import tied_table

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


@pytest.mark.slow
def test_ray_data_scores_as_the_model_does(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    table = tied_table(3000).rename_axis("id").reset_index()
    table.to_parquet(tmp_path / "rows.parquet", row_group_size=1000)
    # A cluster of its own on loopback, with a core for the scorer and some for reading.
    start = "import ray, runpy, sys; ray.init('local', num_cpus=3, include_dashboard=False, "
    start += "_node_ip_address='127.0.0.1'); sys.argv.pop(0); "
    start += "runpy.run_path(sys.argv[0], {}, '__main__')"
    script = [EXAMPLES / "score_on_ray.py", "model", "rows.parquet", "out"]
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    command = [sys.executable, "-c", start, *script]
    subprocess.run(command, check=True, cwd=tmp_path, env=environment, timeout=300)
    scored = pd.read_parquet(tmp_path / "out").sort_values("id")
    assert list(scored.prediction) == list(fitted.predict(table))
