"""Whole sweeps, with real worker processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest
from samples import write_task

from holdfast.bench.folder import SweepFolder

SWEEP = "sweep slab-causal --algorithm dann --algorithm cacm --algorithm auto --trials 4 --seeds 2"
# They share fixtures that are slow to make.
pytestmark = pytest.mark.xdist_group("sweeps")
JOBS = 2 * (4 + 4 + 1)


def start(options, out, sweep=SWEEP, **how):
    command = [
        sys.executable,
        "-m",
        "holdfast",
        *f"{sweep} --steps 10 {options}".split(),
        "--out",
        out,
    ]
    # A test run in the background ignores SIGINT, and so would its children.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen, **how)


def contents(out):
    return {path.name: path.read_bytes() for path in Path(out).glob("trials/*.json")}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def finish(process):
    err = process.communicate(timeout=600)[1]
    assert process.returncode == 0, err
    return err


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("sweep")
    finish(start("--workers 1", out))
    assert len(contents(out)) == JOBS
    return contents(out)


@pytest.mark.slow
def test_after_kill_9_nothing_is_lost_or_repeated(undisturbed, tmp_path):
    process = start("--workers 2", tmp_path)
    wait_until(lambda: len(contents(tmp_path)) >= 3)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()
    wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("trials/*.json")}
    assert len(written) < JOBS
    assert f"{len(written)} done before, {JOBS - len(written)} to do" in finish(start("", tmp_path))
    assert {path: path.stat().st_mtime_ns for path in written} == written
    assert contents(tmp_path) == undisturbed


@pytest.mark.slow
@pytest.mark.parametrize(("victim", "status"), [("sweep", 130), ("worker", 2)])
def test_an_interrupt_or_a_dead_worker_ends_with_advice(tmp_path, victim, status):
    process = start("--workers 1 --trials 100", tmp_path)
    wait_until(lambda: contents(tmp_path))
    if victim == "sweep":
        process.send_signal(signal.SIGINT)
    else:
        children = psutil.Process(process.pid).children()
        next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
    err = process.communicate(timeout=120)[1]
    assert process.returncode == status
    assert "run the same command to go on" in err
    assert "Traceback" not in err


def kill_a_busy_ray_worker(owner):
    for process in psutil.Process(owner).children(recursive=True):
        try:
            if process.cmdline()[:1] == ["ray::run_job"]:
                process.kill()
                return True
        except psutil.Error:
            continue
    return False


@pytest.mark.slow
def test_local_ray_gives_the_same_records_though_a_worker_is_killed(undisturbed, tmp_path):
    process = start("--ray local --workers 2", tmp_path)
    wait_until(lambda: contents(tmp_path))
    wait_until(lambda: kill_a_busy_ray_worker(process.pid))
    finish(process)
    assert contents(tmp_path) == undisturbed


@contextmanager
def ray_node(options, folder):
    """Its processes start in `folder`, so that the tests' own working folder is out of reach."""
    options = f"start --block --node-ip-address 127.0.0.1 --disable-usage-stats {options}"
    node = subprocess.Popen(
        [Path(sys.executable).with_name("ray"), *options.split()],
        stdout=subprocess.PIPE,
        text=True,
        cwd=folder,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
    )
    try:
        assert any("Ray runtime started" in line for line in node.stdout)
        yield
    finally:
        node.terminate()
        node.communicate(timeout=120)


@pytest.fixture(scope="module")
def cluster():
    """A head with no core to offer, and a second node, which must therefore do all the work."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        head = f"--head --port {address.partition(':')[2]} --num-cpus 0 --temp-dir {scratch}"
        with (
            ray_node(f"{head} --include-dashboard false", scratch),
            ray_node(f"--address {address} --num-cpus 1", scratch),
        ):
            yield address


@pytest.mark.slow
def test_a_head_and_a_second_node_give_the_same_records(undisturbed, cluster, tmp_path):
    finish(start(f"--ray {cluster} --seeds 1", tmp_path))
    assert len(contents(tmp_path)) == JOBS // 2
    assert contents(tmp_path).items() <= undisturbed.items()


@pytest.mark.slow
@pytest.mark.parametrize("module", ["own_algorithm", "examples.own_algorithm"])
def test_a_task_and_an_own_algorithm_reach_the_second_node(cluster, tmp_path, module):
    write_task(tmp_path / "lamps", sites=4)
    home = tmp_path.joinpath(*module.split(".")[:-1])
    home.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).parents[2] / "examples" / "own_algorithm.py", home)
    sweep = f"sweep lamps --algorithm {module}:worst_domains --trials 2 --seeds 1"
    for options, out in (("--workers 1", "here"), (f"--ray {cluster}", "there")):
        finish(start(options, out, sweep, cwd=tmp_path))
    assert len(contents(tmp_path / "here")) == 2
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


def test_a_ray_address_that_nothing_listens_on_is_refused(holdfast):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run = holdfast(f"{SWEEP} --ray 127.0.0.1:{closed.getsockname()[1]} --out s")
    assert (run.status, "Cannot reach Ray at '127.0.0.1:" in run.err) == (2, True)


def test_a_diverged_trial_is_recorded_and_the_rest_go_on(holdfast, tmp_path, in_process):
    line = (
        "sweep slab-causal --algorithm sam --algorithm erm --trials 1 --seeds 1 --steps 20 --out s"
    )
    run = holdfast(f"{line} --set radius=1e30")
    assert (run.status, "1 of these trials diverged" in run.err) == (0, True)
    sam, erm = json.loads(holdfast("table s --json").out)
    assert (sam["failed"], sam["accuracy"], sam["variant"]) == (1, None, "radius 1e+30")
    assert (erm["failed"], erm["seeds"], erm["variant"]) == (0, 1, "")
    assert "0 to do" in holdfast(f"{line} --set radius=1e30").err
    assert "Use --steps 20, or another --out" in holdfast(f"{line} --steps 30").err
    with SweepFolder(tmp_path / "s").locked():
        assert "Another sweep is writing" in holdfast(line).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("slab-casual", "Did you mean 'slab-causal'"),
        ("slab-causal --algorithm group-dro", "Did you mean 'groupdro'"),
        ("slab-causal --domain color", "Choose from 'attribute', 'tied', 'env'"),
        ("slab-causal --algorithm erm --set penalty=1", "has the setting 'penalty'"),
        ("slab-causal --set penalty", "takes NAME=NUMBER"),
        ("slab-causal --set penalty=nan", "must be from 0 to"),
        ("slab-causal --set beta1=1", "from 0 to 0.999"),
        ("slab-causal --set c=1e-50", "from 1e-30"),
        ("slab-causal --set discriminator_steps=1.5", "whole number"),
        ("slab-causal --ray 127.0.0.1:1 --workers 2", "Leave out --workers"),
        ("slab-causal --set c=1 --set c=2", "twice"),
        ("slab-causal --trials 0", "--trials"),
        ("slab-causal --trials 1000000", "the limit for one sweep"),
        ("slab-causal --device cuda:99", "no device"),
        ("slab-causal mnist-causal --data nowhere", "no train-images-idx3-ubyte.gz in"),
        ("norb-causal --data nowhere", "no smallnorb"),
    ],
)
def test_mistakes_are_named_before_any_work(holdfast, tmp_path, options, message):
    run = holdfast(f"sweep {options} --out s")
    assert (run.status, list(tmp_path.iterdir())) == (2, [])
    assert message in run.err


def test_a_file_is_not_taken_for_the_folder(holdfast, tmp_path):
    (tmp_path / "s").write_text("mine")
    assert "Cannot write the sweep to s" in holdfast("sweep slab-causal --out s").err
    assert (tmp_path / "s").read_text() == "mine"
