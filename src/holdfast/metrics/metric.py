"""The metrics of weighted predictions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats, renumber
from holdfast.metrics.intervals import rmse_interval, wilson_interval
from holdfast.metrics.labels import Classes, LabelKind, Predictions, Quantity

# Of whether each row has the class, its score and its weight.
OfOneClass = Callable[[np.ndarray, Floats, Floats], float]

# Each class takes a sort of all the rows.
_MOST_CLASSES = 100

_MOST_BINS, _ROWS_FOR_A_BIN = 10, 30

Interval = tuple[float, float]

_LEAST = 1e-15


def auc(has: np.ndarray, scores: Floats, weights: Floats) -> float:
    """The chance that a row with the class outscores one without. A draw counts as half."""
    found, others = _by_score(has, scores, weights)
    pairs = found.sum() * others.sum()
    return float(others @ (found.cumsum() - found / 2) / pairs) if pairs else np.nan


def average_precision(has: np.ndarray, scores: Floats, weights: Floats) -> float:
    found, others = _by_score(has, scores, weights)
    if not (found.any() and others.any()):
        return np.nan
    precision = found.cumsum() / (found + others).cumsum().clip(min=1e-300)
    return float(found @ precision / found.sum())


def over_classes(
    function: OfOneClass, y: Codes, scores: Floats, weights: Floats, positive: int = 1
) -> float:
    """For two classes, that of `positive`. For more, the mean of each against the rest."""
    classes = scores.shape[1]
    if classes > _MOST_CLASSES:
        return np.nan
    wanted = [positive] if classes == 2 else np.unique(y[y < classes])
    figures = np.array([function(y == code, scores[:, code], weights) for code in wanted])
    return float(figures[~np.isnan(figures)].mean()) if not np.isnan(figures).all() else np.nan


def _by_score(has: np.ndarray, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of the rows with the class and of the others, at each score from the highest.

    scikit-learn's functions check their input, which in a search takes longer than the sorting.
    """
    level = np.unique(-scores, return_inverse=True)[1]
    found, others = (np.bincount(level, weights * rows).astype(float) for rows in (has, ~has))
    return found, others


class Calibration(NamedTuple):
    """Means over bins with about as many rows each."""

    predicted: Floats
    observed: Floats
    # The mean gap between the two.
    error: float


def calibration(predicted: Floats, observed: Floats, weights: Floats | None = None) -> Calibration:
    """Equal predictions share a bin, so that the order of the rows has no effect."""
    weights = np.ones(len(predicted)) if weights is None else weights
    predicted, observed, weights = (v[weights > 0] for v in (predicted, observed, weights))
    bins = int(np.clip(len(predicted) // _ROWS_FOR_A_BIN, 1, _MOST_BINS))
    code = renumber(np.sort(predicted).searchsorted(predicted) * bins // len(predicted))
    mass = np.bincount(code, weights)
    said, seen = (np.bincount(code, weights * values) / mass for values in (predicted, observed))
    return Calibration(said, seen, float(np.average(abs(said - seen), weights=mass)))


def claims(y: Codes, scores: Floats, positive: int = 1) -> tuple[Floats, Floats]:
    """For each row a probability, and whether it came true.

    With two classes it is that of `positive`, and with more that of the likeliest.
    """
    claimed = np.full(len(y), positive) if scores.shape[1] == 2 else scores.argmax(axis=1)
    return scores[np.arange(len(y)), claimed], (y == claimed).astype(float)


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
    return over_classes(auc, truth, predictions.scores, weights)


def _average_precision(
    truth: np.ndarray, predictions: Predictions, weights: Floats, positive: int = 1
) -> float:
    scores = predictions.scores
    return over_classes(average_precision, truth, scores, weights, positive)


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
