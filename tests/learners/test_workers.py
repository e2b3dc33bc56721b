import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import joblib
import numpy as np
import pytest
import torch
from samples import tied_table
from threadpoolctl import threadpool_info, threadpool_limits

from holdfast import HoldfastError, InvariantClassifier
from holdfast.base.cluster import jobs_on_ray
from holdfast.base.workers import side_by_side

TABLE = tied_table(400)


def fitted(**options):
    model = InvariantClassifier({"lamp": "causal"}, env="site", steps=12, **options)
    return model.fit(TABLE, TABLE.y)


def saved(model, folder):
    model.save(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def dying_once(marker):
    """Work that kills the first worker to take it. As a closure, it is sent by value."""

    def work(job, progress):
        if job == 2 and not marker.exists():
            marker.touch()
            os._exit(1)
        return job**2

    return work


def threads():
    with ThreadPoolExecutor(1) as fresh:
        of_torch = fresh.submit(torch.get_num_threads).result()
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return of_torch, blas


def test_the_number_of_workers_changes_no_byte_of_the_model(tmp_path):
    assert saved(fitted(n_jobs=1), tmp_path / "a") == saved(fitted(n_jobs=3), tmp_path / "b")


def test_two_workers_run_two_jobs_at_once():
    both = threading.Barrier(2, timeout=30)
    assert {*side_by_side(lambda job, _: both.wait(), "ab", 2, [float] * 2)} == {0, 1}


def test_fits_that_overlap_leave_the_numbers_of_threads_as_they_were():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        with threadpool_limits(2, user_api="blas"):
            expected = threads()
            with ThreadPoolExecutor(2) as pool:
                list(pool.map(lambda workers: fitted(n_jobs=workers, trials=4), [1, 2]))
            assert threads() == expected
            assert np.float32(1e-40) * np.float32(2) > 0, "denormal numbers are back"
    finally:
        torch.set_num_threads(before)


def test_jobs_end_when_the_caller_stops_listening():
    started, ended = threading.Event(), []

    def work(is_endless, progress):
        try:
            while is_endless:
                started.set()
                progress(0)
            return started.wait(30)
        finally:
            ended.append(is_endless)

    results = side_by_side(work, [False, True], 2, [float] * 2)
    assert next(results)
    results.close()
    assert ended == [False, True]


@pytest.mark.parametrize("workers", [0, 1.5, "all"])
def test_a_wrong_number_of_workers_is_refused(workers):
    with pytest.raises(HoldfastError, match="n_jobs is a number"):
        fitted(n_jobs=workers)


@pytest.mark.slow
def test_processes_give_the_same_model_and_rerun_a_lost_job(tmp_path):
    told = []
    with joblib.parallel_config("loky", n_jobs=2):
        work = dying_once(tmp_path / "died")
        assert [*side_by_side(work, range(4), None, [told.append] * 4)] == [0, 1, 4, 9]
        there = fitted()
        with pytest.raises(HoldfastError, match="keep dying"):
            list(side_by_side(lambda *_: os._exit(1), range(2), None, [float] * 2))
    assert (tmp_path / "died").exists()
    assert sum(told) == 4
    assert saved(there, tmp_path / "a") == saved(fitted(), tmp_path / "b")


@pytest.mark.slow
def test_a_cluster_of_two_nodes_gives_the_same_model_though_a_worker_is_killed(tmp_path):
    clusters, psutil = pytest.importorskip("ray.cluster_utils"), pytest.importorskip("psutil")
    cluster = clusters.Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    cluster.add_node(num_cpus=1)
    killed, is_over = [], threading.Event()

    def kill_a_busy_worker():
        while not killed and not is_over.wait(0.02):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if not killed and "ray::<lambda>" in "".join(child.cmdline()):
                        child.kill()
                        killed.append(child)

    try:
        with jobs_on_ray(cluster.address, None), ThreadPoolExecutor(1) as pool:
            pool.submit(kill_a_busy_worker)
            try:
                there = fitted()
            finally:
                is_over.set()
    finally:
        cluster.shutdown()
    assert killed
    assert saved(there, tmp_path / "a") == saved(fitted(), tmp_path / "b")


@pytest.mark.slow
def test_the_command_fits_on_ray_and_trees_need_no_torch(tmp_path):
    TABLE.to_csv(tmp_path / "train.csv", index=False)
    fit = "-m holdfast fit train.csv --label y --shift lamp=causal --algorithm trees --json --out"
    here, there = (
        subprocess.run(
            [sys.executable, "-X", "importtime", *f"{fit} {options}".split()],
            capture_output=True,
            text=True,
            check=True,
            cwd=tmp_path,
        )
        for options in ("a --workers 1", "b --ray local --workers 2")
    )
    assert json.loads(here.stdout) == json.loads(there.stdout)
    imported = {line.rpartition("|")[2].strip() for line in here.stderr.splitlines()}
    assert "lightgbm" in imported
    assert "torch" not in imported
