"""Metrics under shift, from predictions that took no part in their own selection."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from holdfast.base.groups import Codes, Floats, group_rows, sizes
from holdfast.metrics.goal import WORST_GROUP
from holdfast.metrics.intervals import CONFIDENCE, MIN_COVERAGE, effective_rows
from holdfast.metrics.label_kind import Predictions
from holdfast.metrics.metric import ACCURACY, Metric
from holdfast.model.ensemble import Estimate
from holdfast.search.validation import Validation

_CHUNKS, _MOST_SITES = 20, 60
# The figure at a smaller site than this is mostly chance, which the interval does not cover.
_ROWS_OF_A_SITE = 200
# A few sites may be alike by luck, or unlike. So their spread is pooled with a usual one, which is
# this share of the model's error and counts as so many more sites.
_USUAL_SPREAD, _USUAL_SITES = 0.1, 3


class _Rows(NamedTuple):
    truth: np.ndarray
    predictions: Predictions
    weights: Floats

    def figures(self, metric: Metric, code: Codes) -> tuple[Floats, Floats]:
        """For each code that has one: the metric, as a mean over rows, and the rows' weight."""
        found = [
            (
                metric(self.truth[r], self.predictions.take(r), self.weights[r]),
                self.weights[r].sum(),
            )
            for r in group_rows(code)
        ]
        figures, mass = np.array(found).T
        return figures[~np.isnan(figures)] ** metric.power, mass[~np.isnan(figures)]


def estimates(predictions: Predictions, validation: Validation) -> dict[str, Estimate]:
    """By the metric's JSON key."""
    weights, goal = validation.rows.weights, validation.goal
    metrics = goal.metrics(validation.label_kind)
    if validation.method == "heuristic" or not weights.any():
        return {metric.name: Estimate() for metric in metrics}
    rows = _Rows(validation.label, predictions, weights)
    found = {metric.name: _estimate(metric, rows, validation) for metric in metrics}
    if (group := validation.rows.groups) is not None:
        found[WORST_GROUP] = _worst_group(rows, group, validation)
    return found


def _estimate(metric: Metric, rows: _Rows, validation: Validation) -> Estimate:
    value = metric(*rows)
    if np.isnan(value):
        return Estimate()
    if validation.weighting.coverage < MIN_COVERAGE:
        return Estimate(value)
    # Copies of a row count once.
    worth = validation.effective_rows / effective_rows(validation.rows.weights)
    centre, independent = value**metric.power, worth * effective_rows(rows.weights)
    noise = _sampling_variance(metric, rows) / worth
    half = max(_t(_CHUNKS - 1) * noise**0.5, _between_parts(metric, rows, validation.part))
    if validation.site is not None:
        half = max(half, _for_a_new_site(metric, rows, validation.site, centre, noise))
    low, high = (max(end, 0.0) ** (1 / metric.power) for end in (centre - half, centre + half))
    if metric.interval is not None:
        least = metric.interval(*rows, independent)
        low, high = min(low, least[0]), max(high, least[1])
    return Estimate(value, (low, min(high, metric.ceiling)))


def _worst_group(rows: _Rows, group: Codes, validation: Validation) -> Estimate:
    each = [
        _estimate(ACCURACY, rows._replace(weights=1.0 * (group == code)), validation)
        for code in np.unique(group)
    ]
    value = min(found.value for found in each if found.value is not None)
    if not (intervals := [found.interval for found in each if found.interval]):
        return Estimate(value)
    low, high = np.min(intervals, axis=0).tolist()
    return Estimate(value, (low, high))


def _sampling_variance(metric: Metric, rows: _Rows) -> float:
    """Of the figure on all the rows, from its spread between random chunks of them."""
    chunk = np.random.default_rng(0).permutation(len(rows.truth)) % _CHUNKS
    figures, _ = rows.figures(metric, chunk)
    return float(figures.var(ddof=1) / len(figures)) if len(figures) > 1 else 0.0


def _between_parts(metric: Metric, rows: _Rows, part: Codes) -> float:
    """Half of a t interval for the mean. The rows of a part share a model and a choice."""
    figures, _ = rows.figures(metric, part)
    return _t(len(figures) - 1) * float(stats.sem(figures)) if len(figures) > 2 else 0.0


def _for_a_new_site(metric: Metric, rows: _Rows, site: Codes, centre: float, noise: float) -> float:
    """Half of a prediction interval: where one more site, period or set of subjects would fall."""
    # The largest sites tell the spread, and the others would only take time.
    rank = np.unique(-sizes(site) * (site.max() + 1) + site, return_inverse=True)[1]
    rows = rows._replace(weights=rows.weights * (rank < _MOST_SITES))
    figures, mass = rows.figures(metric, rank.clip(max=_MOST_SITES))
    sites, spread = max(effective_rows(mass), 1.0), 0.0
    if len(figures) > 1:
        deviations = figures - np.average(figures, weights=mass)
        spread = np.average(deviations**2, weights=mass) * sites / max(sites - 1, 1e-9)
    # What chance adds to a site's figure, at the size that these have and at the least that counts.
    size = np.count_nonzero(rank < _MOST_SITES) / max(len(figures), 1)
    seen, kept = (noise * len(site) / n for n in (size, max(size, _ROWS_OF_A_SITE)))
    error = metric.ceiling - centre if metric.higher_is_better else centre
    usual, freedom = (_USUAL_SPREAD * metric.power * error) ** 2, sites - 1 + _USUAL_SITES
    pooled = ((sites - 1) * max(spread - seen, 0) + _USUAL_SITES * usual) / freedom
    return _t(freedom) * (pooled * (1 + 1 / sites) + kept + noise) ** 0.5


def _t(freedom: float) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom))
