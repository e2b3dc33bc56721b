"""Accuracy on each cause, which is taken over the rows where it is the only one present."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.metrics.groups import Grouping, metric_table
from holdfast.metrics.label_kind import Predictions
from holdfast.metrics.metric import ACCURACY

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
