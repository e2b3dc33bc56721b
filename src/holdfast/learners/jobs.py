"""The learners by name, and their training as jobs that run side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from holdfast.base.progress import Progress, part_of
from holdfast.base.workers import side_by_side
from holdfast.data.data import Data
from holdfast.learners.end_to_end import FinetuningLearner, ModuleLearner
from holdfast.learners.estimator import EstimatorLearner
from holdfast.learners.heads import HeadLearner
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.learners.linear import LinearLearner
from holdfast.learners.networks.learner import BinnedLearner, NetworkLearner
from holdfast.learners.trees import TreeLearner

LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner
    for learner in (
        HeadLearner,
        LinearLearner,
        BinnedLearner,
        NetworkLearner,
        TreeLearner,
        ModuleLearner,
        FinetuningLearner,
        EstimatorLearner,
    )
}


@dataclass(frozen=True)
class TrainingJob:
    """A plain value: it can be pickled, and gives the same results wherever it runs."""

    learner: Learner
    candidates: Sequence[Candidate]
    folds: Sequence[Fold]
    # Of the time of all the jobs, roughly.
    share: float

    def results(self, progress: Progress) -> Iterator[Result]:
        return self.learner.train(self.candidates, self.folds, progress)


def plan_jobs(
    data: Data, candidates: Sequence[Candidate], folds: Sequence[Fold]
) -> list[TrainingJob]:
    ranked: list[tuple[int, TrainingJob]] = []
    for kind in LEARNERS.values():
        if own := [candidate for candidate in candidates if candidate.learner is kind]:
            learner = kind(data)
            jobs = [
                TrainingJob(learner, together, folds, sum(map(learner.cost, together)))
                for together in learner.jobs(own, folds)
            ]
            ranked += enumerate(sorted(jobs, key=lambda job: -job.share))
    total = sum(job.share for _, job in ranked)
    # Learners take turns, since two networks side by side would wait for the interpreter. Short
    # jobs come last, so that workers end together.
    ranked.sort(key=lambda entry: (entry[1].learner.is_quick, entry[0]))
    return [replace(job, share=job.share / total) for _, job in ranked]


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
    parts = [part_of(progress, job.share) for job in built_in]
    for results in side_by_side(train_job, built_in, data.spec.workers, parts):
        yield from results
    for job in jobs:
        if job.learner.is_exclusive:
            yield from job.results(part_of(progress, job.share))
