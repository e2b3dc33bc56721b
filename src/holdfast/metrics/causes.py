"""Accuracy on each cause, which is taken over the rows where it is the only one present."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes
from holdfast.metrics.groups import accuracy_table

CAUSE = "cause"


@dataclass(frozen=True, eq=False)
class CauseEvaluation:
    """The fields of `Evaluation` that are about causes."""

    best_cause_accuracy: float
    worst_cause_accuracy: float
    worst_subgroup_accuracy: float
    causes: pd.DataFrame
    subgroups: pd.DataFrame


def evaluate_causes(
    correct: np.ndarray, y: Codes, classes: Sequence[str], causes: np.ndarray, names: Sequence[str]
) -> CauseEvaluation | None:
    """`causes` is [rows, causes], as `read_causes` gives it. None if no cause occurs alone."""
    present, known = (causes == 1).sum(axis=1), (causes != MISSING).all(axis=1)
    alone, counted = known & (present == 1), known & (present <= 1)
    if not alone.any():
        return None
    only = np.where(alone, causes.argmax(axis=1), MISSING)
    by_cause = accuracy_table(correct[alone], {CAUSE: (only[alone], list(names))})
    subgroups = accuracy_table(
        correct[counted],
        {"class": (y[counted], list(classes)), CAUSE: (only[counted], list(names))},
    )
    best, worst = float(by_cause.accuracy.max()), float(by_cause.accuracy.min())
    by_cause.index = by_cause.index.get_level_values(CAUSE)
    return CauseEvaluation(best, worst, float(subgroups.accuracy.min()), by_cause, subgroups)
