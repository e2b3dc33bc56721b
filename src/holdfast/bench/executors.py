"""Where jobs run. Both executors yield each record as it is finished, and write nothing."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Any
from urllib.parse import urlsplit

from holdfast.algorithms.lookup import top_package
from holdfast.bench.folder import Job, Record
from holdfast.bench.sources import RowSource
from holdfast.bench.worker import run_job
from holdfast.errors import HoldfastError

_RAY_RETRIES = 3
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
    try:
        import ray
    except ImportError:
        raise HoldfastError("--ray needs Ray: pip install 'holdfast[ray]'.") from None
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    local: dict[str, Any] = {}
    if address == "local":
        local = {"include_dashboard": False, "num_cpus": workers}
    try:
        _knock(address)
        ray.init(
            address,
            logging_level=logging.ERROR,
            log_to_driver=False,
            runtime_env=_shipping(jobs),
            **local,
        )
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise HoldfastError(
            f"Cannot reach Ray at {address!r}: {str(error).rstrip('.')}. Give the HOST:PORT that "
            "`ray start --head` prints, or local. From outside the cluster it takes "
            "ray://HOST:10001, and pip install 'ray[client]'."
        ) from error
    try:
        gpus = int(device.startswith("cuda"))
        if gpus and not ray.cluster_resources().get("GPU"):
            raise HoldfastError(f"Ray at {address!r} has no GPU. Use --device cpu.")
        # With a GPU, Ray would start a process for each trial, and build its dataset anew.
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RAY_RETRIES, max_calls=0)(
            run_job
        )
        pending = [
            remote.remote(job, sources[job.entrant.dataset], "cuda" if gpus else "cpu")
            for job in jobs
        ]
        while pending:
            [finished], pending = ray.wait(pending)
            yield ray.get(finished)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, HoldfastError | ImportError):
            raise HoldfastError(
                f"On a Ray worker: {error.cause} Each node needs holdfast, the data, and the "
                "libraries that an algorithm of your own imports."
            ) from None
        raise
    except ray.exceptions.RayError as error:
        raise HoldfastError(f"Ray gave up on a trial: {error} {_RESUME}") from None
    finally:
        ray.shutdown()


def _shipping(jobs: Sequence[Job]) -> dict[str, Any] | None:
    """What sends users' algorithms to the nodes. An installed package is theirs to install too."""
    packages = {top_package(job.entrant.algorithm) for job in jobs if job.entrant.code}
    own = sorted(str(path) for path in packages if not path.parent.name.endswith("-packages"))
    return {"py_modules": own} if own else None


def _knock(address: str) -> None:
    """Ray would go on trying a closed port for many minutes."""
    place = urlsplit(address if "//" in address else f"//{address}")
    if place.port is not None:
        socket.create_connection((place.hostname, place.port), timeout=10).close()


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
