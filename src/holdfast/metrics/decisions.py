"""The figures of a decision: what is found, what is flagged, and what it is taken for."""

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.metrics.labels import Classes, Predictions

CLASS_TITLES = {
    "precision": "precision",
    "recall": "recall",
    "flagged": "flagged",
    "mean_prediction": "mean probability",
    "mean_label": "true rate",
}


def confusion(classes: int, truth: Codes, decisions: Codes, weights: Floats) -> np.ndarray:
    """[true, predicted]. Labels that the model lacks share one more line and column."""
    width = classes + 1
    cell = truth.clip(max=classes) * width + decisions.clip(max=classes)
    return np.bincount(cell, weights, width**2).reshape(width, width)


@np.errstate(invalid="ignore")
def class_table(
    kind: Classes, truth: Codes, predictions: Predictions, weights: Floats
) -> pd.DataFrame:
    """For each class, `rows` and the figures of `CLASS_TITLES`."""
    count, shares = len(kind.labels), weights / weights.sum()

    def of(codes: Codes, mass: Floats | None) -> np.ndarray:
        return np.bincount(codes, mass, count)[:count]

    right = of(truth, shares * (truth == predictions.decisions))
    flagged, rate = of(predictions.decisions, shares), of(truth, shares)
    means = shares @ predictions.scores if predictions.has_scores else np.nan
    figures = right / flagged, right / rate, flagged, means, rate
    return pd.DataFrame(
        {"rows": of(truth, None), **dict(zip(CLASS_TITLES, figures, strict=True))},
        pd.Index(kind.labels, name="class"),
    )


@np.errstate(invalid="ignore")
def by_threshold(
    is_positive: np.ndarray, scores: Floats, weights: Floats, thresholds: Floats, miss_cost: float
) -> dict[str, Floats]:
    """The precision, recall and cost per row if rows were flagged from each threshold up."""
    passed = thresholds.searchsorted(scores, "right")
    found, alarms = (
        np.bincount(passed, weights * rows, len(thresholds) + 1)[::-1].cumsum()[::-1][1:]
        for rows in (is_positive, ~is_positive)
    )
    positives = weights @ is_positive
    return {
        "precision": found / (found + alarms),
        "recall": found / positives,
        "cost": (miss_cost * (positives - found) + alarms) / weights.sum(),
    }
