"""A Ray cluster: connecting to one, and a joblib back end that runs jobs as its tasks."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import joblib

from holdfast.base.workers import RETRIES
from holdfast.errors import HoldfastError


@contextmanager
def connected(
    address: str, workers: int | None, gpus: int, modules: Sequence[str]
) -> Iterator[ModuleType]:
    """Gives `ray`. A job needs `gpus`, and `modules` are files or folders to send to the nodes."""
    try:
        import ray
    except ImportError:
        raise HoldfastError("--ray needs Ray: pip install 'holdfast[ray]'.") from None
    if workers and address != "local":
        raise HoldfastError("A Ray cluster has its own number of workers. Leave out --workers.")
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
            runtime_env={"py_modules": list(modules)} if modules else None,
            **local,
        )
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise HoldfastError(
            f"Cannot reach Ray at {address!r}: {str(error).rstrip('.')}. Give the HOST:PORT that "
            "`ray start --head` prints, or local. From outside the cluster it takes "
            "ray://HOST:10001, and pip install 'ray[client]'."
        ) from error
    try:
        if gpus and not ray.cluster_resources().get("GPU"):
            raise HoldfastError(f"Ray at {address!r} has no GPU. Use --device cpu.")
        yield ray
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, HoldfastError | ImportError):
            raise HoldfastError(
                f"On a Ray worker: {error.cause} Each node needs holdfast, any files of data or "
                "images, and the libraries that an algorithm of your own imports."
            ) from None
        raise
    except ray.exceptions.RayError as error:
        raise HoldfastError(f"Ray gave up on a job: {error}") from None
    finally:
        ray.shutdown()


def as_a_task(ray: ModuleType, function: Callable[..., Any], gpus: int) -> Any:
    # With a GPU, Ray would start a process for each task, and load everything anew.
    return ray.remote(num_cpus=1, num_gpus=gpus, max_retries=RETRIES, max_calls=0)(function)


@contextmanager
def jobs_on_ray(
    address: str, workers: int | None, gpus: int = 0, modules: Sequence[str] = ()
) -> Iterator[None]:
    with connected(address, workers, gpus, modules) as ray:
        backend = _Tasks(as_a_task(ray, lambda job: job(), gpus))
        with joblib.parallel_config(backend, n_jobs=-1):
            yield


class _Tasks(joblib.ParallelBackendBase):
    """Ray's own back end is a pool of actors, which does not run a lost job again."""

    supports_retrieve_callback = True

    def __init__(self, task: Any) -> None:
        super().__init__(nesting_level=0)
        self._task = task

    def effective_n_jobs(self, n_jobs: int) -> int:
        # All jobs are sent at once, and Ray places them. With 1, joblib would run them here.
        return 2

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        future = self._task.remote(func).future()
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        return future.result()


def _knock(address: str) -> None:
    """Ray would go on trying a closed port for many minutes."""
    place = urlsplit(address if "//" in address else f"//{address}")
    if place.port is not None:
        socket.create_connection((place.hostname, place.port), timeout=10).close()
