"""Accuracy under shift, from predictions that took no part in their own selection."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from holdfast.metrics.weighted import CONFIDENCE, wilson_interval
from holdfast.search.validation import Validation

# Below this, too much of the shifted distribution is unseen for sampling error to be the doubt.
MIN_COVERAGE = 0.9


@dataclass(frozen=True)
class Estimate:
    accuracy: float | None
    interval: tuple[float, float] | None
    # The same with parts of each row hidden, where that is what chose the model.
    masked_accuracy: float | None = None


def estimate(correct: np.ndarray, validation: Validation) -> Estimate:
    weights = validation.held_out.weights
    if validation.method == "heuristic" or not weights.any():
        return Estimate(None, None)
    accuracy = float(np.average(correct, weights=weights))
    if validation.coverage < MIN_COVERAGE:
        return Estimate(accuracy, None)
    low, high = wilson_interval(accuracy, validation.effective_rows)
    # The rows of a part share a model, a choice and perhaps a domain, so they err together.
    right, mass = (np.bincount(validation.part, w) for w in (weights * correct, weights))
    by_part = right[mass > 0] / mass[mass > 0]
    if len(by_part) > 1:
        half = stats.t.ppf((1 + CONFIDENCE) / 2, len(by_part) - 1) * stats.sem(by_part)
        low, high = max(min(low, accuracy - half), 0), min(max(high, accuracy + half), 1)
    return Estimate(accuracy, (float(low), float(high)))
