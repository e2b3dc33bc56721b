"""A dataset as one seed draws it: training rows for anyone, and a test domain that only scores."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from holdfast.base.groups import Codes, Floats, combine
from holdfast.base.seeds import generator
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV, Dataset, Draw, Rows, join
from holdfast.bench.records import TargetScores, ValidationScores
from holdfast.data.masking import Parts
from holdfast.learners.learner import Fold
from holdfast.metrics.causes import evaluate_causes
from holdfast.search.criterion import Criterion
from holdfast.search.greedy import rate
from holdfast.search.validation import HeldOut

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Problem:
    dataset: Dataset
    train: Rows
    test: Rows
    # Whether each row is held out: a tenth of its domain, or the dataset's validation split.
    train_held_out: np.ndarray
    test_held_out: np.ndarray
    # What the input columns are made of, if each is not a part by itself.
    parts: Parts | None = None

    @property
    def has_texts(self) -> bool:
        return self.train.inputs.ndim == 1

    def fold(self, left_out: int | None) -> Fold:
        """With a domain left out, that domain's held-out rows are the ones to score."""
        absent = self.train.codes[ENV] == left_out
        scored = self.train_held_out & (absent | (left_out is None))
        return Fold(np.flatnonzero(~self.train_held_out & ~absent), np.flatnonzero(scored))

    def seen(
        self, step: int, rows: Codes, judged: HeldOut, logits: Floats, shifted: Floats
    ) -> ValidationScores | None:
        """`judged` and the logits are for the training rows `rows`. None means it diverged."""
        y = self.train.y
        correct = logits.argmax(axis=1) == y[rows]
        by_domain = correct if self.dataset.causes else _means(correct, self.train.codes[ENV][rows])
        criterion = Criterion(judged, np.log(np.bincount(y) / len(y)), np.arange(len(rows)))
        loss = rate(criterion, shifted, 0).score
        finite = np.isfinite(loss) and np.isfinite(logits).all()
        worst_class = float(_means(correct, y[rows]).min())
        return (
            ValidationScores(step, float(by_domain.mean()), loss, worst_class) if finite else None
        )

    def target(self, predictions: Codes) -> TargetScores:
        correct, held_out = predictions == self.test.y, self.test_held_out
        worst = _means(correct[~held_out], self._test_groups[~held_out]).min()
        figures = [correct[held_out].mean(), correct[~held_out].mean(), worst]
        if self.test.causes is not None:
            y, causes = self.test.y[~held_out], self.test.causes[~held_out]
            figures += cause_figures(self.dataset, correct[~held_out], y, causes)
        return TargetScores(*map(float, figures))

    @cached_property
    def _test_groups(self) -> Codes:
        attributes = [self.test.codes[name] for name in self.dataset.shifts]
        return combine([self.test.y, *attributes], len(self.test.y))


@lru_cache(maxsize=1)
def draw_problem(
    name: str, seed: int, tie: float | None, folder: Path | None, single_cause: float | None = None
) -> Problem:
    rng = generator(seed, name)
    *training, test = DATASETS[name].build(Draw(rng, folder, tie, single_cause))
    *held_out, test_held_out = (
        rng.permutation(len(rows.y)) < HELD_OUT_SHARE * len(rows.y) for rows in (*training, test)
    )
    train = join(training)
    train_held_out = np.concatenate(held_out) if train.validates is None else train.validates
    return Problem(DATASETS[name], train, test, train_held_out, test_held_out)


def cause_figures(
    dataset: Dataset, correct: np.ndarray, y: Codes, causes: np.ndarray
) -> list[float]:
    """Accuracy on the best cause, the worst cause and the worst subgroup."""
    found = evaluate_causes(correct, y, dataset.classes, causes, dataset.causes)
    assert found is not None
    return [found.best_cause_accuracy, found.worst_cause_accuracy, found.worst_subgroup_accuracy]


def _means(values: np.ndarray, codes: Codes) -> Floats:
    present = np.unique(codes)
    return np.bincount(codes, values)[present] / np.bincount(codes)[present]
