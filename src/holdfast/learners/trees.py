"""The tree learner: LightGBM, with each algorithm as a custom objective."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar

import numpy as np
import pandas as pd

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.boosted import BoostedObjective
from holdfast.algorithms.needs import Need, shared_needs
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Codes
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.trainset import TrainSet
from holdfast.features.encoding import TableEncoder
from holdfast.features.views import Features, View
from holdfast.learners.learner import Architecture, Candidate, Fold, Learner, Result
from holdfast.learners.workers import side_by_side
from holdfast.metrics.classes import Classes
from holdfast.metrics.label_kind import LabelKind
from holdfast.model.forest import Forest, lightgbm, readable

# Past these, a round of boosting costs more than trees are likely to bring.
_MOST_COLUMNS, _MOST_CLASSES = 256, 10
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


@dataclass(frozen=True, kw_only=True)
class TreeArchitecture(Architecture):
    """A step is a round."""

    # The learning rate of all rounds together, so that fewer rounds take longer steps.
    total_rate: float


TREES = TreeArchitecture(name="trees", steps=300, checkpoints=(0.2, 0.45, 1.0), total_rate=40.0)


class TreeLearner(Learner):
    name = "trees"
    view: ClassVar[View] = "raw"

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        # Adjusting a regression would take a tree for each bin of the label.
        adjustable = label_kind is Classes or Need.OFFSETS not in algorithm.needs
        return algorithm.reweighting is not None and adjustable

    def suits_data(self) -> bool:
        table, roles = self.data.inputs, self.spec.roles
        if not isinstance(table, pd.DataFrame) or roles.text or roles.image:
            return False
        # Masked validation hides the networks' features, which trees do not read.
        if Need.MASKS in shared_needs(self.spec.algorithm):
            return False
        return table.shape[1] <= _MOST_COLUMNS and len(self.data.prior) <= _MOST_CLASSES

    def architectures(self, algorithm: Algorithm, folds: int) -> list[TreeArchitecture]:
        return [replace(TREES, steps=self.asked_steps or TREES.steps)]

    def settings(
        self, algorithm: Algorithm, architecture: TreeArchitecture, alone: bool
    ) -> list[Setting]:
        sizes: list[Setting] = [{"leaves": 6.0}, {"leaves": 20.0}]
        if Need.CONSTRAINTS not in algorithm.needs:
            return sizes
        # Beside balancing a light penalty is enough, and trees with the penalty alone never win.
        unaided = [1.0, 3.0, 10.0] if alone or Need.WEIGHTS not in self.provided else []
        weights = [0.2, 1.0] if Need.WEIGHTS in algorithm.needs else unaided
        return [{**size, "kernel": "mean", "penalty": w} for size, w in product(sizes, weights)]

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        features, encoder = self.features, self.data.encoder
        categories = (
            encoder.raw_categories(self.data.inputs) if isinstance(encoder, TableEncoder) else []
        )

        def work(job: tuple[Candidate, int], advance: Callable[[], bool]) -> list[Forest]:
            candidate, number = job
            rng = generator(self.spec.seed, "trees", number)
            return self._grow(features, categories, candidate, folds[number].train, rng, advance)

        rounds = len(folds) * sum(candidate.architecture.steps for candidate in candidates)
        jobs = list(product(candidates, range(len(folds))))
        grown, by_fold = side_by_side(work, jobs, lambda: progress(1 / rounds)), []
        for (candidate, _), stops in zip(jobs, grown, strict=True):
            by_fold.append(stops)
            if len(by_fold) == len(folds):
                for step, *forests in zip(candidate.architecture.stops, *by_fold, strict=True):
                    yield Result.of(folds, candidate, step, forests)
                by_fold = []

    def _grow(
        self,
        features: Features,
        categories: list[int],
        candidate: Candidate,
        train: TrainSet,
        rng: np.random.Generator,
        advance: Callable[[], bool],
    ) -> list[Forest]:
        """One forest for each checkpoint."""
        shape, (matrix, width) = candidate.architecture, features
        used = np.sort(rng.permutation(len(train.rows))[:_MOST_ROWS])
        rate = min(shape.total_rate / shape.steps, _FASTEST_RATE)
        parameters = _FIXED | {
            "num_class": train.outputs if train.outputs > 2 else 1,
            "num_leaves": int(candidate.setting["leaves"]),
            "min_data_in_leaf": int(np.clip(len(used) // 20, 1, 20)),
            # LightGBM's 100 would leave a small table's categories unsplit.
            "min_data_per_group": int(np.clip(len(used) // 20, 1, 100)),
            "learning_rate": rate,
            "seed": int(rng.integers(2**31)),
        }
        inputs = readable(matrix[train.rows[used], :width])
        dataset = lightgbm().Dataset(inputs, categorical_feature=categories, params=parameters)
        booster = lightgbm().Booster(parameters, dataset)
        objective = _objective(candidate, train, used, rate)
        for _ in range(shape.steps):
            if not advance():
                break
            # It tells of a round with no split, but the next round draws other columns.
            booster.update(fobj=objective)
        texts = (booster.model_to_string(stop) for stop in shape.stops)
        return [Forest.of(text, width, train.prior, self.view) for text in texts]


def _objective(candidate: Candidate, train: TrainSet, used: Codes, rate: float) -> BoostedObjective:
    assert candidate.algorithm.reweighting is not None
    power, share = candidate.algorithm.reweighting
    weights, offsets = train.weights[used] ** power, train.prior
    if share and train.offsets is not None:
        offsets = offsets + share * train.offsets[used]
    return BoostedObjective(
        train.targets[used],
        train.outputs,
        weights / weights.mean(),
        offsets,
        [constraint.take(used) for constraint in train.constraints.values()],
        float(candidate.setting.get("penalty", 0)),
        rate,
    )
