"""Accuracy in every group that occurs. A blank is a value of its own, so no row is lost."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from holdfast.groups import MISSING, Codes, combine
from holdfast.metrics.weighted import wilson_interval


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


def evaluate_groups(
    correct: np.ndarray, columns: Mapping[str, tuple[Codes, list[str]]]
) -> Evaluation:
    groups = accuracy_table(correct, columns)
    return Evaluation(float(correct.mean()), float(groups.accuracy.min()), groups)


def accuracy_table(
    correct: np.ndarray, columns: Mapping[str, tuple[Codes, list[str]]]
) -> pd.DataFrame:
    """`columns` maps each grouping column to its codes and to the values that they stand for."""
    group, index = index_groups(columns, len(correct))
    rows = np.bincount(group)
    accuracy = np.bincount(group, correct) / rows
    low, high = zip(*map(wilson_interval, accuracy, rows), strict=True)
    return pd.DataFrame({"rows": rows, "accuracy": accuracy, "low": low, "high": high}, index)


def index_groups(
    columns: Mapping[str, tuple[Codes, list[str]]], rows: int
) -> tuple[Codes, pd.MultiIndex]:
    """Each row's group, and the groups' values."""
    group = combine([codes - MISSING for codes, _ in columns.values()], rows)
    example = np.unique(group, return_index=True)[1]
    keys = [
        np.array([*values, None], dtype=object)[codes[example]]
        for codes, values in columns.values()
    ]
    return group, pd.MultiIndex.from_arrays(keys, names=list(columns))
