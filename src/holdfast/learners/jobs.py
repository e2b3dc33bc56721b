"""The learners by name, and their training as jobs that run side by side.

At these sizes that beats splitting each operation, and no result depends on the number of cores.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from holdfast.base.progress import Progress, part_of
from holdfast.data.data import Data
from holdfast.learners.end_to_end import FinetuningLearner, ModuleLearner
from holdfast.learners.estimator import EstimatorLearner
from holdfast.learners.heads import HeadLearner
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.learners.networks.learner import BinnedLearner, NetworkLearner
from holdfast.learners.trees import TreeLearner

# Past this, threads mostly wait for the interpreter.
_MOST_WORKERS = 4

Task = TypeVar("Task")
Done = TypeVar("Done")

LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner
    for learner in (
        HeadLearner,
        BinnedLearner,
        NetworkLearner,
        TreeLearner,
        ModuleLearner,
        FinetuningLearner,
        EstimatorLearner,
    )
}


class _ThreadLimits:
    """They hold for the whole process, so of several fits at once only the last may lift them."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> int:
        """How many threads torch is set to."""
        with self._lock:
            if not self._users:
                # A thread keeps the count that it first saw, which may be that of a worker.
                with ThreadPoolExecutor(1) as fresh:
                    self._threads = fresh.submit(torch.get_num_threads).result()
                self._blas = threadpool_limits(1, user_api="blas")
            self._users += 1
            return self._threads

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._blas.restore_original_limits()
                torch.set_num_threads(self._threads)


_LIMITS = _ThreadLimits()


class _Stopped(Exception):
    pass


def side_by_side(
    work: Callable[[Task, Progress], Done], tasks: Sequence[Task], progress: Progress
) -> Iterator[Done]:
    """In order. If the caller stops listening, each task ends when it next tells its progress."""
    stop = threading.Event()

    def unless_stopped(share: float) -> None:
        if stop.is_set():
            raise _Stopped
        progress(share)

    def on_one_thread(task: Task) -> Done:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        return work(task, unless_stopped)

    with _LIMITS as threads:
        pool = ThreadPoolExecutor(min(threads, _MOST_WORKERS))
        try:
            yield from pool.map(on_one_thread, tasks)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class TrainingJob:
    """A plain value: it can be pickled, and gives the same results wherever it runs."""

    learner: Learner
    candidates: Sequence[Candidate]
    folds: Sequence[Fold]
    # Of the time of all the jobs, roughly.
    share: float

    def results(self, progress: Progress) -> Iterator[Result]:
        return self.learner.train(self.candidates, self.folds, part_of(progress, self.share))


def plan_jobs(
    data: Data, candidates: Sequence[Candidate], folds: Sequence[Fold]
) -> list[TrainingJob]:
    jobs = []
    for kind in LEARNERS.values():
        if own := [candidate for candidate in candidates if candidate.learner is kind]:
            learner = kind(data)
            for together in learner.jobs(own, folds):
                jobs.append(TrainingJob(learner, together, folds, sum(map(learner.cost, together))))
    total = sum(job.share for job in jobs)
    return [replace(job, share=job.share / total) for job in jobs]


def train_job(job: TrainingJob, progress: Progress) -> list[Result]:
    return list(job.results(progress))


def train_candidates(
    data: Data,
    candidates: Sequence[Candidate],
    folds: Sequence[Fold],
    progress: Progress = lambda share: None,
) -> Iterator[Result]:
    jobs = plan_jobs(data, candidates, folds)
    built_in = [job for job in jobs if not job.learner.is_exclusive]
    for results in side_by_side(train_job, built_in, progress):
        yield from results
    for job in jobs:
        if job.learner.is_exclusive:
            yield from job.results(progress)
