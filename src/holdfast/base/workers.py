"""Jobs that run side by side under joblib: on threads, unless another back end is active.

Each has one thread of its own. At these sizes that beats splitting each operation, and no result
depends on the number of workers or on where they are.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from holdfast.base.progress import Progress
from holdfast.errors import HoldfastError

RETRIES = 3

Job = TypeVar("Job")
Done = TypeVar("Done")


class ThreadLimit:
    """A library's limit holds for the whole process, so only its last user may lift it."""

    def __init__(self, impose: Callable[[], tuple[int, Callable[[], object]]]) -> None:
        """`impose` gives the number of threads before, and a function that restores it."""
        self._impose, self._lock, self._users = impose, threading.Lock(), 0

    def __enter__(self) -> int:
        with self._lock:
            if not self._users:
                self._threads, self._lift = self._impose()
            self._users += 1
            return self._threads

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._lift()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (It has a BLAS of its own.)

    return ThreadpoolController().select(user_api="blas")


def _limit_blas() -> tuple[int, Callable[[], object]]:
    # This follows OMP_NUM_THREADS, by which an outer parallel search shares out the cores.
    cores = min([joblib.cpu_count(), *(pool["num_threads"] for pool in _blas().info())])
    return cores, _blas().limit(limits=1).restore_original_limits


ONE_BLAS_THREAD = ThreadLimit(_limit_blas)


class _Stopped(Exception):
    pass


class _Line:
    """From a job to its caller. Sent to another process, it is cut."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress, self.told, self.is_stopped = progress, 0.0, False
        self.running = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Line, ()

    def __call__(self, share: float) -> None:
        if self.is_stopped:
            raise _Stopped
        self.told += share
        if self._progress is not None:
            self._progress(share)


def side_by_side(
    work: Callable[[Job, Progress], Done],
    jobs: Sequence[Job],
    workers: int | None,
    progress: Sequence[Progress],
) -> Iterator[Done]:
    """In order, with a `progress` for each job. A lost worker's job runs again.

    If the caller stops listening, each job ends when it next tells its progress.
    """
    lines, done = [*map(_Line, progress)], 0
    with ONE_BLAS_THREAD as cores:
        try:
            for _ in range(1 + RETRIES):
                calls = zip(jobs[done:], lines[done:], strict=True)
                with suppress(BrokenExecutor):
                    for found in _in_order([(work, *call) for call in calls], workers, cores):
                        lines[done](max(1 - lines[done].told, 0))
                        done += 1
                        yield found
                    return
            raise HoldfastError("Workers keep dying, perhaps for want of memory. Lower --workers.")
        finally:
            for line in lines:
                line.is_stopped = True
            for line in lines:
                with line.running:
                    pass


def _in_order(calls: list[tuple[Any, ...]], workers: int | None, cores: int) -> Iterator[Any]:
    backend = joblib.parallel.get_active_backend(prefer="threads")[0]
    everywhere = cores if getattr(backend, "uses_threads", False) else -1
    parallel = joblib.Parallel(
        workers or joblib.parallel.get_active_backend()[1] or everywhere,
        prefer="threads",
        return_as="generator" if backend.supports_return_generator else "list",
        pre_dispatch="all",
        batch_size=1,
        # LightGBM and torch want arrays that they may write to.
        mmap_mode="c",
    )
    found = parallel(joblib.delayed(_run)(*call) for call in calls)
    try:
        # `yield from` would close it, which joblib warns of.
        for result in found:  # noqa: UP028
            yield result
    except GeneratorExit:
        with suppress(_Stopped, AttributeError):
            found.throw(_Stopped)
        raise


def _run(work: Callable[[Job, Progress], Done], job: Job, line: _Line) -> Done:
    with line.running, ONE_BLAS_THREAD:
        line(0)
        return work(job, line)
