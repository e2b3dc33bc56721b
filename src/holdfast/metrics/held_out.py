"""A model's outputs on rows that it was not trained on.

The decision rule, the estimate and the reference for `check` are all functions of these.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from holdfast.base.groups import Codes, Floats, combine, group_rows, sizes
from holdfast.metrics.classes import Classes
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.label_kind import Predictions
from holdfast.metrics.metric import Metric
from holdfast.metrics.quantity import Quantity

# More would only take time.
MOST_SITES = 60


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

    @property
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
