"""The tree learner: LightGBM, with each recipe as a custom objective."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from holdfast.algorithms.boosted import BOOSTED, BoostedObjective
from holdfast.base.groups import Codes
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.trainset import Task
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.learners.workers import side_by_side
from holdfast.model.forest import Forest, lightgbm, readable

# A round takes time in proportion to the rows, and more than these teach small trees little.
_MOST_ROWS = 100_000
_FASTEST_RATE = 0.5
_FIXED = {
    "objective": "none",
    "feature_fraction": 0.5,
    "lambda_l2": 5.0,
    "max_bin": 255,
    "feature_pre_filter": False,
    "force_row_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(frozen=True)
class TreeLearner:
    seed: int
    progress: Progress = lambda share: None

    def __call__(
        self, task: Task, candidates: Sequence[Candidate], folds: Sequence[Fold]
    ) -> Iterator[Result]:
        def work(job: tuple[Candidate, int], advance: Callable[[], bool]) -> list[Forest]:
            candidate, number = job
            rng = generator(self.seed, "trees", number)
            rows = np.sort(rng.permutation(folds[number].train)[:_MOST_ROWS])
            return _grow(task, candidate, rows, int(rng.integers(2**31)), advance)

        rounds = len(folds) * sum(candidate.architecture.steps for candidate in candidates)
        jobs = list(product(candidates, range(len(folds))))
        grown, by_fold = side_by_side(work, jobs, lambda: self.progress(1 / rounds)), []
        for (candidate, _), stops in zip(jobs, grown, strict=True):
            by_fold.append(stops)
            if len(by_fold) == len(folds):
                for step, *forests in zip(candidate.architecture.stops, *by_fold, strict=True):
                    yield Result.of(task, folds, candidate, step, tuple(forests))
                by_fold = []


def _grow(
    task: Task, candidate: Candidate, rows: Codes, seed: int, advance: Callable[[], bool]
) -> list[Forest]:
    """One forest for each checkpoint."""
    shape, (matrix, width) = candidate.architecture, task.features
    # The architecture's rate is that of all rounds together, so fewer rounds take longer steps.
    rate = min(shape.learning_rate / shape.steps, _FASTEST_RATE)
    parameters = _FIXED | {
        "num_class": task.outputs if task.outputs > 2 else 1,
        "num_leaves": int(candidate.setting["leaves"]),
        "min_data_in_leaf": int(np.clip(len(rows) // 20, 1, 20)),
        "learning_rate": rate,
        "seed": seed,
    }
    inputs = readable(matrix[rows, :width])
    booster = lightgbm().Booster(parameters, lightgbm().Dataset(inputs, params=parameters))
    objective = _objective(task, candidate, rows, rate)
    for _ in range(shape.steps):
        if not advance() or booster.update(fobj=objective):
            break
    return [Forest.of(booster.model_to_string(stop), width, task.prior) for stop in shape.stops]


def _objective(task: Task, candidate: Candidate, rows: Codes, rate: float) -> BoostedObjective:
    power, share = BOOSTED[candidate.algorithm]
    weights, offsets = np.ones(len(rows)), task.prior
    if task.tie is not None:
        weights = np.where(task.tie.weights > 0, task.tie.weights, 1.0)[rows] ** power
        if share and task.tie.offsets is not None:
            offsets = offsets + share * task.tie.offsets[rows]
    return BoostedObjective(
        task.truth[rows],
        task.outputs,
        weights / weights.mean(),
        offsets,
        [constraint.take(rows) for constraint in task.constraints],
        float(candidate.setting.get("penalty", 0)),
        rate,
    )
