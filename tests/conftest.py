import functools
import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import settings
from samples import QUICK, tied_table

from holdfast import InvariantClassifier
from holdfast.bench.worker import run_job
from holdfast.cli.main import run

# Tests run in two processes, so an idle thread of torch must not spin on a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests in a browser are slow. The slowest files go first, so that no core idles."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    slowest = ["test_docs.py", "test_sweep.py", "test_real_data.py", "test_open_sweeps.py"]
    items.sort(key=lambda item: item.path.name not in slowest)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is not part of the repository")
    return folder


@pytest.fixture(scope="session")
def fitted():
    """A quick model of `tied_table`. Tests must not change it."""
    table = tied_table(600)
    return InvariantClassifier({"lamp": "selected"}, env="site", **QUICK).fit(table, table.y)


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def holdfast(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["holdfast", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            run()
        return Run(stop.value.code, *capsys.readouterr())

    return command


@pytest.fixture
def in_process(monkeypatch):
    """Sweeps run their jobs here. A worker process takes seconds to start."""

    def run_jobs(jobs, sources, device, workers):
        threads = torch.get_num_threads()
        try:
            for job in jobs:
                yield run_job(job, sources[job.entrant.dataset], device)
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)

    monkeypatch.setattr("holdfast.bench.sweep.on_local_cores", run_jobs)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOLDFAST_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny pretrained model, by kind."""
    from tiny_models import save_tiny

    return functools.cache(lambda kind: save_tiny(kind, tmp_path_factory.mktemp(kind)))
