"""Accuracy or error under shift, from predictions that took no part in their own selection."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from holdfast.metrics.intervals import CONFIDENCE, rmse_interval, wilson_interval
from holdfast.search.validation import Validation

# Below this, too much of the shifted distribution is unseen for sampling error to be the doubt.
MIN_COVERAGE = 0.9


@dataclass(frozen=True)
class Estimate:
    accuracy: float | None
    interval: tuple[float, float] | None
    # The same with parts of each row hidden, where that is what chose the model.
    masked_accuracy: float | None = None
    # For regression, in place of those: in standard deviations of the label.
    rmse: float | None = None
    rmse_interval: tuple[float, float] | None = None


def estimate(outcomes: np.ndarray, validation: Validation) -> Estimate:
    """From whether each held-out row is right, or else from its squared error."""
    weights = validation.held_out.weights
    if validation.method == "heuristic" or not weights.any():
        return Estimate(None, None)
    mean, half = float(np.average(outcomes, weights=weights)), _between_parts(outcomes, validation)
    covered = validation.coverage >= MIN_COVERAGE
    if validation.held_out.targets is not None:
        low, high = rmse_interval(outcomes, weights)
        wider = min(low, max(mean - half, 0) ** 0.5), max(high, (mean + half) ** 0.5)
        return Estimate(None, None, None, mean**0.5, wider if covered else None)
    low, high = wilson_interval(mean, validation.effective_rows)
    wider = max(min(low, mean - half), 0.0), min(max(high, mean + half), 1.0)
    return Estimate(mean, wider if covered else None)


def _between_parts(outcomes: np.ndarray, validation: Validation) -> float:
    """Half of a t interval. The rows of a part share a model, a choice and perhaps a domain."""
    weights = validation.held_out.weights
    totals, mass = (np.bincount(validation.part, w) for w in (weights * outcomes, weights))
    by_part = totals[mass > 0] / mass[mass > 0]
    if len(by_part) < 2:
        return 0.0
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, len(by_part) - 1) * stats.sem(by_part))
