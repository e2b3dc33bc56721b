"""A metric under shift, from predictions that took no part in their own selection."""

from scipy import stats

from holdfast.base.groups import group_rows
from holdfast.metrics.intervals import CONFIDENCE, MIN_COVERAGE
from holdfast.metrics.label_kind import Predictions
from holdfast.metrics.metric import Metric
from holdfast.model.ensemble import Estimate
from holdfast.search.validation import Validation


def estimate(metric: Metric, predictions: Predictions, validation: Validation) -> Estimate:
    """The interval is the wider of that for sampling error and that between the parts."""
    truth, weights = validation.label, validation.rows.weights
    if validation.method == "heuristic" or not weights.any():
        return Estimate()
    value = metric(truth, predictions, weights)
    if validation.weighting.coverage < MIN_COVERAGE or metric.interval is None:
        return Estimate(value)
    low, high = metric.interval(truth, predictions, weights, validation.effective_rows)
    centre, half = value**metric.power, _between_parts(metric, predictions, validation)
    low = min(low, max(centre - half, 0.0) ** (1 / metric.power))
    high = max(high, (centre + half) ** (1 / metric.power))
    return Estimate(value, (low, min(high, 1.0) if metric.is_share else high))


def _between_parts(metric: Metric, predictions: Predictions, validation: Validation) -> float:
    """Half of a t interval. The rows of a part share a model, a choice and perhaps a domain."""
    truth, weights = validation.label, validation.rows.weights
    by_part = [
        metric(truth[rows], predictions.take(rows), weights[rows]) ** metric.power
        for rows in group_rows(validation.part)
        if weights[rows].any()
    ]
    if len(by_part) < 2:
        return 0.0
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, len(by_part) - 1) * stats.sem(by_part))
