"""The metrics. One more is a `Metric`, named in `METRICS`: `evaluate` then reports it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdfast.base.groups import Floats
from holdfast.metrics.classes import Classes
from holdfast.metrics.intervals import rmse_interval, wilson_interval
from holdfast.metrics.label_kind import LabelKind, Predictions
from holdfast.metrics.quantity import Quantity

Interval = tuple[float, float]


@dataclass(frozen=True)
class Metric:
    # Its JSON key, its name in a sentence, and its name in a table.
    name: str
    title: str
    heading: str
    label_kind: type[LabelKind]
    # Of the label's values, the predictions and the rows' weights.
    function: Callable[[np.ndarray, Predictions, Floats], float]
    higher_is_better: bool
    # For sampling error. Of the same, and of how many independent rows they are worth.
    interval: Callable[[np.ndarray, Predictions, Floats, float], Interval] | None = None
    # Whether it lies from 0 to 1, and reads as a percentage.
    is_share: bool = False
    # The power of it that is a mean over rows. The spread between folds is taken on that scale.
    power: float = 1.0

    def __call__(
        self, truth: np.ndarray, predictions: Predictions, weights: Floats | None = None
    ) -> float:
        weights = np.ones(len(truth)) if weights is None else weights
        return float(self.function(truth, predictions, weights))

    def merit(self, figure: Any) -> Any:
        """A figure, or an array of them, such that more is better."""
        return figure if self.higher_is_better else -figure

    def worst(self, figures: Iterable[float]) -> float:
        return float(min(figures, key=self.merit))

    def show(self, figure: float) -> str:
        if self.is_share:
            return f"{figure:.1%}"
        return f"{figure:,.0f}" if 1000 <= abs(figure) < 1e12 else f"{figure:.4g}"


def _accuracy(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return np.average(predictions.decisions == truth, weights=weights)


def _accuracy_interval(
    truth: np.ndarray, predictions: Predictions, weights: Floats, rows: float
) -> Interval:
    return wilson_interval(float(_accuracy(truth, predictions, weights)), rows)


def _rmse(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return np.average(np.square(predictions.decisions - truth), weights=weights) ** 0.5


def _rmse_interval(
    truth: np.ndarray, predictions: Predictions, weights: Floats, rows: float
) -> Interval:
    return rmse_interval(np.square(predictions.decisions - truth), weights, rows)


def _mae(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return np.average(abs(predictions.decisions - truth), weights=weights)


ACCURACY = Metric(
    "accuracy", "accuracy", "accuracy", Classes, _accuracy, True, _accuracy_interval, is_share=True
)
RMSE = Metric(
    "rmse", "root mean squared error", "RMSE", Quantity, _rmse, False, _rmse_interval, power=2
)
MAE = Metric("mae", "mean absolute error", "mean absolute error", Quantity, _mae, False)

# The first for a kind of label is its main one, which `fit` estimates and groups are shown by.
METRICS = {metric.name: metric for metric in (ACCURACY, RMSE, MAE)}


def metrics_for(kind: LabelKind) -> list[Metric]:
    return [metric for metric in METRICS.values() if isinstance(kind, metric.label_kind)]


def main_metric(kind: LabelKind) -> Metric:
    return metrics_for(kind)[0]
