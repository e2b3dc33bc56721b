"""The metrics. One more is a `Metric`, named in `METRICS`: `fit` and `evaluate` then report it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdfast.base.groups import Floats
from holdfast.metrics import ranking
from holdfast.metrics.calibration import calibration, claims
from holdfast.metrics.classes import Classes
from holdfast.metrics.intervals import rmse_interval, wilson_interval
from holdfast.metrics.label_kind import LabelKind, Predictions
from holdfast.metrics.quantity import Quantity

Interval = tuple[float, float]

_LEAST = 1e-15


@dataclass(frozen=True)
class Metric:
    # Its JSON key, its name in a sentence, and its name in a table.
    name: str
    title: str
    heading: str
    label_kind: type[LabelKind]
    # Of the label's values, the predictions and the rows' weights. NaN where it has no meaning.
    function: Callable[..., float]
    higher_is_better: bool
    # For sampling error. Of the same, and of how many independent rows they are worth.
    interval: Callable[[np.ndarray, Predictions, Floats, float], Interval] | None = None
    # Whether it lies from 0 to 1, and reads as a percentage.
    is_share: bool = False
    # The power of it that is a mean over rows. The spread between folds is taken on that scale.
    power: float = 1.0
    # The largest that it can be. None is below 0.
    ceiling: float = np.inf
    # Whether `function` takes the code of the class to find, as `positive`.
    takes_positive: bool = False
    # Whether it needs probabilities, and not decisions alone.
    needs_scores: bool = False

    def __call__(
        self, truth: np.ndarray, predictions: Predictions, weights: Floats | None = None
    ) -> float:
        weights = np.ones(len(truth)) if weights is None else weights
        if not weights.any() or (self.needs_scores and not predictions.has_scores):
            return np.nan
        return float(self.function(truth, predictions, weights))

    def merit(self, figure: Any) -> Any:
        """A figure, or an array of them, such that more is better."""
        return figure if self.higher_is_better else -figure

    def worst(self, figures: Iterable[float]) -> float:
        return float(min((f for f in figures if not np.isnan(f)), key=self.merit, default=np.nan))

    def show(self, figure: float) -> str:
        if np.isnan(figure):
            return "-"
        if self.is_share:
            return f"{figure:.1%}"
        if self.label_kind is Classes:
            return f"{figure:.3f}"
        return f"{figure:,.0f}" if 1000 <= abs(figure) < 1e12 else f"{figure:.4g}"


def _accuracy(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return np.average(predictions.decisions == truth, weights=weights)


def _accuracy_interval(
    truth: np.ndarray, predictions: Predictions, weights: Floats, rows: float
) -> Interval:
    return wilson_interval(float(_accuracy(truth, predictions, weights)), rows)


def _balanced_accuracy(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    right, mass = (
        np.bincount(truth, w) for w in (weights * (predictions.decisions == truth), weights)
    )
    return float(np.mean(right[mass > 0] / mass[mass > 0]))


def _auc(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return ranking.over_classes(ranking.auc, truth, predictions.scores, weights)


def _average_precision(
    truth: np.ndarray, predictions: Predictions, weights: Floats, positive: int = 1
) -> float:
    scores = predictions.scores
    return ranking.over_classes(ranking.average_precision, truth, scores, weights, positive)


def _log_loss(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    """A label that training never had gets the least probability."""
    classes = predictions.scores.shape[1]
    given = predictions.scores[np.arange(len(truth)), truth.clip(max=classes - 1)]
    return np.average(-np.log((given * (truth < classes)).clip(min=_LEAST)), weights=weights)


def _calibration_error(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return calibration(*claims(truth, predictions.scores), weights).error


def _rmse(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return np.average(np.square(predictions.decisions - truth), weights=weights) ** 0.5


def _rmse_interval(
    truth: np.ndarray, predictions: Predictions, weights: Floats, rows: float
) -> Interval:
    return rmse_interval(np.square(predictions.decisions - truth), weights, rows)


def _mae(truth: np.ndarray, predictions: Predictions, weights: Floats) -> float:
    return np.average(abs(predictions.decisions - truth), weights=weights)


def _of_classes(name: str, title: str, function: Callable[..., float], **fields: Any) -> Metric:
    usual: dict[str, Any] = {"higher_is_better": True, "ceiling": 1.0}
    return Metric(name, title, title, Classes, function, **usual | fields)


ACCURACY = _of_classes(
    "accuracy", "accuracy", _accuracy, interval=_accuracy_interval, is_share=True
)
BALANCED_ACCURACY = _of_classes(
    "balanced_accuracy", "balanced accuracy", _balanced_accuracy, is_share=True
)
AUC = _of_classes("auc", "AUC", _auc, needs_scores=True)
AVERAGE_PRECISION = _of_classes(
    "average_precision",
    "average precision",
    _average_precision,
    takes_positive=True,
    needs_scores=True,
)
LOG_LOSS = _of_classes(
    "log_loss", "log-loss", _log_loss, higher_is_better=False, ceiling=np.inf, needs_scores=True
)
CALIBRATION_ERROR = _of_classes(
    "calibration_error",
    "calibration error",
    _calibration_error,
    higher_is_better=False,
    is_share=True,
    needs_scores=True,
)
RMSE = Metric(
    "rmse", "root mean squared error", "RMSE", Quantity, _rmse, False, _rmse_interval, power=2
)
MAE = Metric("mae", "mean absolute error", "mean absolute error", Quantity, _mae, False)

# The first for a kind of label is its main one, which groups are shown by.
METRICS = {
    metric.name: metric
    for metric in (
        ACCURACY,
        BALANCED_ACCURACY,
        AUC,
        AVERAGE_PRECISION,
        LOG_LOSS,
        CALIBRATION_ERROR,
        RMSE,
        MAE,
    )
}


def metrics_for(kind: LabelKind) -> list[Metric]:
    return [metric for metric in METRICS.values() if isinstance(kind, metric.label_kind)]


def main_metric(kind: LabelKind) -> Metric:
    return metrics_for(kind)[0]
