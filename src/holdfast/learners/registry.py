"""The learners by name, and their training as jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from holdfast.base.progress import Progress, part_of
from holdfast.data.data import Data
from holdfast.learners.end_to_end.finetuned import FinetuningLearner
from holdfast.learners.end_to_end.own_module import ModuleLearner
from holdfast.learners.estimator import EstimatorLearner
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.learners.networks.binned import BinnedLearner
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.learners.trees import TreeLearner
from holdfast.learners.workers import side_by_side

LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner
    for learner in (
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
