"""Training jobs side by side, on one thread each.

At these sizes that beats splitting each operation, and no result depends on the number of cores.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

# Past this, threads mostly wait for the interpreter.
_MOST_WORKERS = 4

Job = TypeVar("Job")
Done = TypeVar("Done")


def side_by_side(
    work: Callable[[Job, Callable[[], bool]], Done],
    jobs: Sequence[Job],
    on_step: Callable[[], None],
) -> Iterator[Done]:
    """In order. `work` calls its second argument at each step, and stops if that says False."""
    stop = threading.Event()

    def advance() -> bool:
        on_step()
        return not stop.is_set()

    def on_one_thread(job: Job) -> Done:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        return work(job, advance)

    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(min(threads, _MOST_WORKERS))
    try:
        with threadpool_limits(1, user_api="blas"):
            yield from pool.map(on_one_thread, jobs)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
