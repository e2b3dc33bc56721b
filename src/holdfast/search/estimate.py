"""Metrics under shift, from predictions that took no part in their own selection."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from holdfast.base.groups import Codes
from holdfast.metrics.goal import WORST_GROUP, Goal
from holdfast.metrics.held_out import MOST_SITES, HeldOut, by_size
from holdfast.metrics.intervals import CONFIDENCE, MIN_COVERAGE, effective_rows
from holdfast.metrics.metric import ACCURACY, Metric
from holdfast.model.ensemble import Estimate

_CHUNKS = 20
# The figure at a smaller site than this is mostly chance, which the interval does not cover.
_ROWS_OF_A_SITE = 200
# A few sites may be alike by luck, or unlike. So their spread is pooled with a usual one, which is
# this share of the model's error and counts as so many more sites.
_USUAL_SPREAD, _USUAL_SITES = 0.25, 3
# A model that hardly errs at the sites it has seen may fall as far as one with this error rate.
_LEAST_ERROR = 0.06


def estimates(
    held_out: HeldOut, goal: Goal, coverage: float, independent_rows: float
) -> dict[str, Estimate]:
    """By the metric's JSON key. `independent_rows` is what the rows are worth, copies aside."""
    metrics = goal.metrics(held_out.label_kind)
    if not held_out.weights.any():
        return {metric.name: Estimate() for metric in metrics}
    worth = independent_rows / effective_rows(held_out.weights)
    estimate = partial(_estimate, worth=worth if coverage >= MIN_COVERAGE else None)
    found = {metric.name: estimate(metric, held_out) for metric in metrics}
    if (group := held_out.groups) is not None:
        own = (held_out.row_weights * (group == code) for code in np.unique(group))
        found[WORST_GROUP] = _worst([estimate(ACCURACY, replace(held_out, weights=w)) for w in own])
    return found


def _estimate(metric: Metric, rows: HeldOut, worth: float | None) -> Estimate:
    """`worth` is that of a row, where copies count once. With none there is no interval."""
    value = rows.figure(metric)
    if np.isnan(value):
        return Estimate()
    if worth is None:
        return Estimate(value)
    centre, independent = value**metric.power, worth * effective_rows(rows.weights)
    noise = _sampling_variance(metric, rows) / worth
    half = max(_t(_CHUNKS - 1) * noise**0.5, _between_parts(metric, rows, rows.part))
    if rows.site is not None:
        half = max(half, _for_a_new_site(metric, rows, rows.site, centre, noise))
    low, high = (max(end, 0.0) ** (1 / metric.power) for end in (centre - half, centre + half))
    if metric.interval is not None:
        least = metric.interval(rows.truth, rows.predictions, rows.weights, independent)
        low, high = min(low, least[0]), max(high, least[1])
    return Estimate(value, (low, min(high, metric.ceiling)))


def _worst(each: list[Estimate]) -> Estimate:
    value = min(found.value for found in each if found.value is not None)
    if not (intervals := [found.interval for found in each if found.interval]):
        return Estimate(value)
    low, high = np.min(intervals, axis=0).tolist()
    return Estimate(value, (low, high))


def _sampling_variance(metric: Metric, rows: HeldOut) -> float:
    """Of the figure on all the rows, from its spread between random chunks of them."""
    chunk = np.random.default_rng(0).permutation(len(rows.truth)) % _CHUNKS
    figures, _ = rows.figures(metric, chunk)
    return float(figures.var(ddof=1) / len(figures)) if len(figures) > 1 else 0.0


def _between_parts(metric: Metric, rows: HeldOut, part: Codes) -> float:
    """Half of a t interval for the mean. The rows of a part share a model and a choice."""
    figures, _ = rows.figures(metric, part)
    return _t(len(figures) - 1) * float(stats.sem(figures)) if len(figures) > 2 else 0.0


def _for_a_new_site(
    metric: Metric, rows: HeldOut, site: Codes, centre: float, noise: float
) -> float:
    """Half of a prediction interval: where one more site, period or set of subjects would fall."""
    # The largest sites tell the spread, and the others would only take time.
    rank = by_size(site)
    rows = replace(rows, weights=rows.weights * (rank < MOST_SITES))
    figures, mass = rows.figures(metric, rank.clip(max=MOST_SITES))
    sites, spread = max(effective_rows(mass), 1.0), 0.0
    if len(figures) > 1:
        deviations = figures - np.average(figures, weights=mass)
        spread = np.average(deviations**2, weights=mass) * sites / max(sites - 1, 1e-9)
    # What chance adds to a site's figure, at the size that these have and at the least that counts.
    size = np.count_nonzero(rank < MOST_SITES) / max(len(figures), 1)
    seen, kept = (noise * len(site) / n for n in (size, max(size, _ROWS_OF_A_SITE)))
    error = max(metric.ceiling - centre, _LEAST_ERROR) if metric.higher_is_better else centre
    usual, freedom = metric.power * (_USUAL_SPREAD * error) ** 2, sites - 1 + _USUAL_SITES
    pooled = ((sites - 1) * max(spread - seen, 0) + _USUAL_SITES * usual) / freedom
    return _t(freedom) * (pooled * (1 + 1 / sites) + kept + noise) ** 0.5


def _t(freedom: float) -> float:
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom))
