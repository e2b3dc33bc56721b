"""Where jobs run. Both executors yield each record as it is finished, and write nothing."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool

from holdfast.algorithms.lookup import own_modules
from holdfast.base.cluster import as_a_task, connected
from holdfast.bench.folder import Job, Record
from holdfast.bench.sources import RowSource
from holdfast.bench.worker import run_job
from holdfast.errors import HoldfastError

_MOST_ON_WINDOWS = 61
_RESUME = "Finished trials are saved: run the same command to go on."


def on_local_cores(
    jobs: Sequence[Job], sources: Mapping[str, RowSource], device: str, workers: int
) -> Generator[Record, None, None]:
    # A forked child could inherit a lock that one of torch's threads holds.
    context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    most = _MOST_ON_WINDOWS if os.name == "nt" else workers
    pool = ProcessPoolExecutor(min(workers, most, len(jobs)), context, _serve_parent)
    try:
        futures = [pool.submit(run_job, job, sources[job.entrant.dataset], device) for job in jobs]
        for future in as_completed(futures):
            yield future.result()
    except BrokenProcessPool:
        raise HoldfastError(
            f"A worker died, perhaps for want of memory; if so, lower --workers. {_RESUME}"
        ) from None
    finally:
        for child in set(multiprocessing.active_children()) - set(others):
            child.terminate()
        pool.shutdown(cancel_futures=True)


def on_ray(
    jobs: Sequence[Job],
    sources: Mapping[str, RowSource],
    device: str,
    address: str,
    workers: int | None,
) -> Generator[Record, None, None]:
    gpus = int(device.startswith("cuda"))
    modules = own_modules(job.entrant.algorithm for job in jobs)
    with connected(address, workers, gpus, modules) as ray:
        task, device = as_a_task(ray, run_job, gpus), "cuda" if gpus else "cpu"
        pending = [task.remote(job, sources[job.entrant.dataset], device) for job in jobs]
        while pending:
            [finished], pending = ray.wait(pending)
            yield ray.get(finished)


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
