"""Accuracy in every group that occurs. A blank is a value of its own, so no row is lost."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, combine
from holdfast.metrics.intervals import wilson_interval

# For each grouping column, its codes and the values that they stand for.
Grouping = Mapping[str, tuple[Codes, list[str]]]

_MOST_CELLS = 2000


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`accuracy` is the plain mean over rows.

    `groups` is indexed by the label and the grouping columns. It has the columns `rows`,
    `accuracy`, and `low` and `high` for a 90% interval. `baselines` has the same for "plain"
    training and, where there was something to balance, the "balanced_linear" model.

    The rest is None unless causes are named. `causes` has a line for each that occurs alone.
    `subgroups` splits those by class, and adds the rows that have no cause, under a blank.
    """

    accuracy: float
    worst_group_accuracy: float
    groups: pd.DataFrame
    baselines: dict[str, "Evaluation"] = field(default_factory=dict, repr=False)
    best_cause_accuracy: float | None = None
    worst_cause_accuracy: float | None = None
    worst_subgroup_accuracy: float | None = None
    causes: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None


def evaluate_groups(correct: np.ndarray, columns: Grouping) -> Evaluation:
    groups = accuracy_table(correct, columns)
    return Evaluation(float(correct.mean()), float(groups.accuracy.min()), groups)


def accuracy_table(correct: np.ndarray, columns: Grouping) -> pd.DataFrame:
    group, index = index_groups(columns, len(correct))
    rows = np.bincount(group)
    accuracy = np.bincount(group, correct) / rows
    low, high = zip(*map(wilson_interval, accuracy, rows), strict=True)
    return pd.DataFrame({"rows": rows, "accuracy": accuracy, "low": low, "high": high}, index)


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
