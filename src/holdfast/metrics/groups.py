"""Figures for each group of rows, and for each cause of the label."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Coded, Codes, Floats, combine, group_rows
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP, effective_rows
from holdfast.metrics.labels import Predictions
from holdfast.metrics.metric import ACCURACY, Metric

# The columns that form the groups, by name.
Grouping = Mapping[str, Coded]

_MOST_CELLS = 2000

CAUSE = "cause"


def metric_table(
    metric: Metric, truth: np.ndarray, predictions: Predictions, columns: Grouping, weights: Floats
) -> pd.DataFrame:
    """For each group: `rows`, the metric under its name, and `low` and `high` of its interval."""
    group, index = index_groups(columns, len(truth))
    lines = []
    for rows in group_rows(group):
        found = with_interval(metric, truth[rows], predictions.take(rows), weights[rows])
        lines.append((len(rows), *found))
    return pd.DataFrame(lines, index, ["rows", metric.name, "low", "high"])


def slice_table(
    metrics: Sequence[Metric],
    truth: np.ndarray,
    predictions: Predictions,
    columns: Grouping,
    weights: Floats,
) -> pd.DataFrame:
    """For each group: `rows`, and each metric under its name. NaN where it has no meaning."""
    group, index = index_groups(columns, len(truth))
    figures = {m.name: by_group(m, truth, predictions, group, weights) for m in metrics}
    return pd.DataFrame({"rows": np.bincount(group), **figures}, index)


def worst_large_group(metric: Metric, groups: pd.DataFrame) -> pd.Series | None:
    """That line of a `metric_table`. Among many small groups, chance puts one at the bottom."""
    large = groups[groups.rows >= ENOUGH_FOR_A_GROUP]
    return large.iloc[metric.merit(large[metric.name]).argmin()] if len(large) else None


def with_interval(
    metric: Metric, truth: np.ndarray, predictions: Predictions, weights: Floats
) -> tuple[float, float, float]:
    assert metric.interval is not None
    low, high = metric.interval(truth, predictions, weights, effective_rows(weights))
    return metric(truth, predictions, weights), low, high


def by_group(
    metric: Metric,
    truth: np.ndarray,
    predictions: Predictions,
    group: Codes,
    weights: Floats | None = None,
) -> Floats:
    """The metric for each code that occurs."""
    weights = np.ones(len(truth)) if weights is None else weights
    return np.array([metric(truth[r], predictions.take(r), weights[r]) for r in group_rows(group)])


def index_groups(columns: Grouping, rows: int) -> tuple[Codes, pd.MultiIndex]:
    """Each row's group, and the groups' values."""
    group = combine([codes - MISSING for codes, _ in columns.values()], rows)
    example = np.unique(group, return_index=True)[1]
    keys = [
        np.array([*values, None], dtype=object)[codes[example]]
        for codes, values in columns.values()
    ]
    return group, pd.MultiIndex.from_arrays(keys, names=list(columns))


def all_groups(columns: Grouping) -> tuple[pd.Series, int]:
    """Each group's rows, and how many combinations of values have none.

    Those are listed too, with 0, unless the combinations are very many.
    """
    codes = np.array([codes for codes, _ in columns.values()]).T
    found, rows = np.unique(codes, axis=0, return_counts=True)
    counts = dict(zip(map(tuple, found.tolist()), rows.tolist(), strict=True))
    values = [range(len(names)) for _, names in columns.values()]
    cells = math.prod(map(len, values))
    if cells <= _MOST_CELLS:
        counts = dict.fromkeys(product(*values), 0) | counts
    keys = [
        np.array([*names, None], dtype=object)[list(column)]
        for (_, names), column in zip(columns.values(), zip(*counts, strict=True), strict=True)
    ]
    index = pd.MultiIndex.from_arrays(keys, names=list(columns))
    return pd.Series(list(counts.values()), index), cells - int(
        (found != MISSING).all(axis=1).sum()
    )


@dataclass(frozen=True, eq=False)
class CauseEvaluation:
    """The fields of `Evaluation` that are about causes."""

    best_cause_accuracy: float
    worst_cause_accuracy: float
    worst_subgroup_accuracy: float
    causes: pd.DataFrame
    subgroups: pd.DataFrame


def evaluate_causes(
    y: Codes,
    decisions: Codes,
    classes: Sequence[str],
    causes: np.ndarray,
    names: Sequence[str],
    weights: Floats | None = None,
) -> CauseEvaluation | None:
    """`causes` is [rows, causes], as `read_causes` gives it. None if no cause occurs alone."""
    present, known = (causes == 1).sum(axis=1), (causes != MISSING).all(axis=1)
    alone, counted = known & (present == 1), known & (present <= 1)
    if not alone.any():
        return None
    only = np.where(alone, causes.argmax(axis=1), MISSING)

    def table(rows: np.ndarray, columns: Grouping) -> pd.DataFrame:
        columns = {name: (codes[rows], values) for name, (codes, values) in columns.items()}
        decided = Predictions.of_decisions(decisions[rows])
        own = np.ones(rows.sum()) if weights is None else weights[rows]
        return metric_table(ACCURACY, y[rows], decided, columns, own)

    by_cause = table(alone, {CAUSE: (only, list(names))})
    subgroups = table(counted, {"class": (y, list(classes)), CAUSE: (only, list(names))})
    best, worst = float(by_cause.accuracy.max()), float(by_cause.accuracy.min())
    by_cause.index = by_cause.index.get_level_values(CAUSE)
    return CauseEvaluation(best, worst, float(subgroups.accuracy.min()), by_cause, subgroups)
