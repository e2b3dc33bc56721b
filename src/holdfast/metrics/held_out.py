"""A model's outputs on rows that it was not trained on, and the decision rule that they suggest.

The decision rule, the estimate and the reference for `check` are all functions of these.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats, combine, group_rows, renumber, sizes
from holdfast.metrics.goal import WORST_GROUP, Goal
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.labels import Classes, Predictions, Quantity
from holdfast.metrics.metric import Metric

# More would only take time.
MOST_SITES = 60

# Errors are smoothed over this many standard deviations of the outputs.
_SMOOTHING = 0.1
# Groups whose errors are within about this of the worst one's could be the worst on new rows.
_NEAR = 0.01
_ROUNDS, _THOROUGH_ROUNDS = 6, 40


@dataclass(frozen=True, eq=False, kw_only=True)
class HeldOut:
    """Every array has an entry for each row."""

    label_kind: Classes | Quantity
    # Positions among the training rows, and their labels' values.
    rows: Codes
    truth: np.ndarray
    outputs: Floats
    # What the decision rule adds to the outputs.
    decision_bias: Floats
    # The rows' own weights, and those under which they stand in for shifted rows.
    row_weights: Floats
    weights: Floats
    # The fold, or the part of a single fold.
    part: Codes
    # The site, period or set of subjects that each stands for, if new rows will come from another.
    site: Codes | None = None
    # Where the aim is the worst group: a class with one value of each attribute.
    groups: Codes | None = None

    @cached_property
    def predictions(self) -> Predictions:
        return self.label_kind.predictions(self.outputs, self.decision_bias)

    def take(self, rows: Codes) -> "HeldOut":
        taken: Any = {n: own[rows] for n, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, **taken)

    def figures(self, metric: Metric, code: Codes) -> tuple[Floats, Floats]:
        """For each code that has one: the metric, as a mean over rows, and the rows' weight."""
        predictions, weights = self.predictions, self.weights
        found = [
            (metric(self.truth[rows], predictions.take(rows), weights[rows]), weights[rows].sum())
            for rows in group_rows(code)
        ]
        figures, mass = np.array(found).T
        return figures[~np.isnan(figures)] ** metric.power, mass[~np.isnan(figures)]

    def figure(self, metric: Metric) -> float:
        """The mean of its figures within each site.

        A model that lacks a site of many positives has a low level, so pooled sites rank backwards.
        """
        if self.site is not None:
            strata = self.label_kind.strata(self.truth)
            figures, mass = self.figures(metric, judged_sites(self.site, self.part, strata))
            if len(figures):
                return float(np.average(figures, weights=mass)) ** (1 / metric.power)
        return metric(self.truth, self.predictions, self.weights)


def by_size(site: Codes) -> Codes:
    """The sites numbered from the largest down."""
    return np.unique(-sizes(site) * (site.max() + 1) + site, return_inverse=True)[1]


def judged_sites(site: Codes, part: Codes, y: Codes) -> Codes:
    """Sites that are too small to judge, or have one class, are taken together in each fold."""
    is_mixed = sizes(combine([site, y], len(y))) < sizes(site)
    stands_alone = is_mixed & (sizes(site) >= ENOUGH_FOR_A_GROUP) & (by_size(site) < MOST_SITES)
    return combine([np.where(stands_alone, site, site.max() + 1), part], len(y))


def decision_bias(held_out: HeldOut, goal: Goal, prior: Floats) -> Floats:
    """For a model that was trained under this `prior`. It takes no part in the probabilities."""
    kind, bias = held_out.label_kind, 0 * prior
    if (aim := goal.aim(kind)) == "balanced_accuracy":
        # For calibrated outputs this is the best threshold, and a tuned one would only add noise.
        bias = -prior
    elif aim == WORST_GROUP:
        assert held_out.groups is not None
        search = WorstGroupSearch(held_out.truth, held_out.groups, held_out.row_weights)
        bias = search.threshold(held_out.outputs.T, thorough=True).bias
    elif aim == "mae":
        # Training aims at the mean, and absolute error is least at the median.
        errors = held_out.outputs[:, 0] - kind.targets(held_out.truth)
        bias = -np.array([weighted_median(errors, held_out.weights)])
    return bias + goal.cost_bias(kind)


def weighted_median(values: Floats, weights: Floats) -> float:
    if not weights.any():
        return 0.0
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


class Threshold(NamedTuple):
    # What to add to each class's output.
    bias: Floats
    worst_error: float


class WorstGroupSearch:
    """Finds the threshold at which the worst group does best. Each group lies within one class."""

    def __init__(self, y: Codes, group: Codes, weights: Floats) -> None:
        self._y, self._group = y, renumber(group)
        self._shares = weights / sizes(self._group, weights)
        self._class = y[np.unique(self._group, return_index=True)[1]]

    def threshold(self, outputs: Floats, thorough: bool = False) -> Threshold:
        """Raise the classes whose worst group is behind, until they are level. [classes, rows]."""
        outputs = outputs - outputs.mean(axis=0)
        centre = outputs.mean(axis=1, keepdims=True)
        spread = max(float((outputs - centre).std()), 1e-6)
        standard, bias = (outputs - centre) / spread, np.zeros(len(outputs), np.float32)
        present, step, last = np.unique(self._class), 1.5, np.zeros(len(outputs))
        best = Threshold(bias, np.inf)
        for _ in range(_THOROUGH_ROUNDS if thorough else _ROUNDS):
            mass = np.bincount(self._class, np.exp(self._errors(standard + bias[:, None]) / _NEAR))
            worst = _NEAR * np.log(mass.sum())
            if worst < best.worst_error:
                best = Threshold(spread * bias - centre[:, 0], float(worst))
            behind = np.zeros(len(outputs))
            behind[present] = _NEAR * (np.log(mass[present]) - np.log(mass[present]).mean())
            step *= 0.5 if behind @ last < 0 else 1.3
            bias, last = (bias + step * behind).astype(np.float32), behind
        return best

    def _errors(self, outputs: Floats) -> Floats:
        sharp = np.exp((outputs - outputs.max(axis=0)) / (2 * _SMOOTHING))
        right = sharp[self._y, np.arange(len(self._y))] / sharp.sum(axis=0)
        return 1 - np.bincount(self._group, right * self._shares).astype(float)
