"""A dataset as one seed draws it: training rows for anyone, and a test domain that only scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from holdfast.base.groups import Codes, combine
from holdfast.base.seeds import generator
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV, Dataset, Draw, Rows, join
from holdfast.bench.folder import TargetScores
from holdfast.features.attributes import AttributeValues
from holdfast.metrics.goal import Goal, described
from holdfast.metrics.groups import by_group, evaluate_causes
from holdfast.metrics.labels import Classes, Predictions, Quantity
from holdfast.metrics.metric import AUC, BALANCED_ACCURACY, Metric, metrics_for
from holdfast.search.splits import Split

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    dataset: Dataset
    label_kind: Classes | Quantity
    goal: Goal = field(default_factory=Goal)
    train: Rows
    test: Rows
    # Of the training rows: the attributes and the environment, and the domains from 0 up.
    nuisances: Mapping[str, AttributeValues]
    domains: Codes
    test_groups: Codes
    # A task's test groups with the classes together, where it has any.
    test_slices: Codes | None = None
    # Whether each row is held out: a tenth of its domain, or the dataset's validation split.
    train_held_out: np.ndarray
    test_held_out: np.ndarray

    @property
    def metric(self) -> Metric:
        return described(self.goal.aim(self.label_kind))

    @property
    def domain_count(self) -> int:
        return int(self.domains.max()) + 1

    def split(self, left_out: int | None) -> Split:
        """With a domain left out, that domain's held-out rows are the ones to score."""
        absent = self.domains == left_out
        scored = self.train_held_out & (absent | (left_out is None))
        return Split(np.flatnonzero(~self.train_held_out & ~absent), np.flatnonzero(scored))

    def target(self, predictions: Predictions) -> TargetScores:
        """The one place where test labels are read."""
        metric, held_out = self.metric, self.test_held_out
        oracle = self.mean_score(self.test.y[held_out], predictions.take(held_out))
        y, predictions = self.test.y[~held_out], predictions.take(~held_out)
        groups = self.test_groups
        if metric in (AUC, BALANCED_ACCURACY):
            # These need the classes together.
            groups = 0 * groups if self.test_slices is None else self.test_slices
        figures: list[Any] = [
            self.mean_score(y, predictions),
            metric.worst(by_group(metric, y, predictions, groups[~held_out])),
        ]
        figures[1] = figures[0] if np.isnan(figures[1]) else figures[1]
        if (causes := self.test.causes) is not None:
            figures += cause_figures(self.dataset, y, predictions.decisions, causes[~held_out])
        return replace(TargetScores(oracle, *figures), others=self._others(y, predictions))

    def mean_score(
        self, y: np.ndarray, predictions: Predictions, group: Codes | None = None
    ) -> float:
        """Over the groups that have a figure. Rows of one class alone have the AUC of chance."""
        each = by_group(
            self.metric, y, predictions, np.zeros(len(y), int) if group is None else group
        )
        return 0.5 if np.isnan(each).all() else float(np.nanmean(each))

    def _others(self, y: np.ndarray, predictions: Predictions) -> dict[str, float]:
        found = {}
        others = [metric for metric in metrics_for(self.label_kind) if metric != self.metric]
        for metric in others if predictions.has_scores else ():
            found[metric.name] = metric(y, predictions)
            if self.test_slices is not None:
                each = by_group(metric, y, predictions, self.test_slices[~self.test_held_out])
                found[f"worst_group_{metric.name}"] = metric.worst(each)
        return {name: figure for name, figure in found.items() if not np.isnan(figure)}


@lru_cache(maxsize=1)
def draw_problem(
    name: str, seed: int, tie: float | None, folder: Path | None, single_cause: float | None = None
) -> Problem:
    rng, dataset = generator(seed, name), DATASETS[name]
    assert dataset.build is not None
    *training, test = dataset.build(Draw(rng, folder, tie, single_cause))
    *held_out, test_held_out = (hold_out(len(rows.y), rng) for rows in (*training, test))
    train = join(training)
    classes = len(dataset.classes) or int(train.y.max()) + 1
    return Problem(
        dataset=dataset,
        label_kind=Classes(list(range(classes)), "int64"),
        train=train,
        test=test,
        nuisances={name: AttributeValues(train.codes[name]) for name in dataset.graph.nuisances},
        domains=train.codes[ENV],
        test_groups=combine([test.y, *(test.codes[name] for name in dataset.shifts)], len(test.y)),
        train_held_out=np.concatenate(held_out) if train.validates is None else train.validates,
        test_held_out=test_held_out if test.validates is None else test.validates,
    )


def hold_out(rows: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(rows) < HELD_OUT_SHARE * rows


def cause_figures(dataset: Dataset, y: Codes, decisions: Codes, causes: np.ndarray) -> list[float]:
    """Accuracy on the best cause, the worst cause and the worst subgroup."""
    found = evaluate_causes(y, decisions, dataset.classes, causes, dataset.causes)
    assert found is not None
    return [found.best_cause_accuracy, found.worst_cause_accuracy, found.worst_subgroup_accuracy]
