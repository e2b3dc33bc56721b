import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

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


@pytest.mark.slow
def test_mlflow_serves_what_the_model_predicts_and_stores_no_pickle(fitted, tmp_path):
    pytest.importorskip("mlflow")
    fitted.save(tmp_path / "model")
    settings = {"MLFLOW_TRACKING_URI": (tmp_path / "runs").as_uri(), "DO_NOT_TRACK": "true"}
    settings |= {"MLFLOW_ALLOW_FILE_STORE": "true"}
    settings |= {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    options = {"cwd": tmp_path, "env": os.environ | settings}
    command = [sys.executable, EXAMPLES / "with_mlflow.py", "model"]
    uri = subprocess.check_output(command, text=True, timeout=120, **options).split()[-1]
    stored = {path.suffix for path in (tmp_path / "runs").rglob("*")}
    assert (".safetensors" in stored, ".pkl" in stored) == (True, False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = f"-m mlflow models serve -m {uri} --env-manager local -h 127.0.0.1 -p {port}"
    server = subprocess.Popen([sys.executable, *serve.split()], start_new_session=True, **options)
    rows, answer = tied_table(20)[["signal", "glare"]], None
    body = json.dumps({"dataframe_records": rows.to_dict("records")}).encode()
    request = Request(
        f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
    )
    try:
        for _ in range(120):
            with suppress(URLError), build_opener(ProxyHandler({})).open(request) as response:
                answer = json.load(response)
                break
            time.sleep(1)
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()
    assert answer == {"predictions": list(fitted.predict(rows))}
