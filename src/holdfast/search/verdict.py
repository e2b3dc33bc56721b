"""The chosen model beside its baselines and no model at all, on the same held-out rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from holdfast.base.groups import count, renumber
from holdfast.metrics.differences import half_width
from holdfast.metrics.goal import WORST_GROUP, Goal
from holdfast.metrics.groups import by_group
from holdfast.metrics.held_out import HeldOut, decision_bias
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.metric import ACCURACY
from holdfast.metrics.verdict import Comparison, flaws, verdict
from holdfast.search.validation import Validation

_CHUNKS = 10
# More would take time, and hardly narrow the interval.
_MOST_ROWS = 30_000


def of_a_constant(validation: Validation) -> HeldOut:
    """Training's own shares of the classes, or its mean, under the decision rule of the goal."""
    goal, kind, prior = validation.goal, validation.label_kind, validation.prior
    rows = validation.held_out(np.tile(prior, (len(validation.label), 1)))
    is_median = goal.aim(kind) == "mae"
    bias = decision_bias(rows, goal, prior) if is_median else 0 * prior + goal.cost_bias(kind)
    return validation.held_out(rows.outputs, bias)


def held_out_verdict(goal: Goal, ours: HeldOut, rivals: Mapping[str, HeldOut]) -> str:
    kind, rng = ours.label_kind, np.random.default_rng(0)
    aim, metrics = goal.aim(kind), {metric.name: metric for metric in goal.metrics(kind)}
    if not ours.weights.any():
        return verdict(aim, {}, flaws(kind, goal, ours.truth, ours.predictions, ours.row_weights))

    def figure(rows: HeldOut) -> float:
        if aim != WORST_GROUP:
            return rows.figure(metrics[aim])
        assert rows.groups is not None
        return ACCURACY.worst(
            by_group(ACCURACY, rows.truth, rows.predictions, rows.groups, rows.row_weights)
        )

    # The jackknife leaves out whole sites or subjects where there are enough of them.
    has_sites = ours.site is not None and count(ours.site) >= _CHUNKS
    unit = (
        renumber(ours.site) if ours.site is not None and has_sites else np.arange(len(ours.truth))
    )
    chunk = rng.permutation(count(unit))[unit] % _CHUNKS
    is_used = rng.random(len(unit)) * len(unit) < _MOST_ROWS
    samples = [np.flatnonzero(is_used & (chunk != number)) for number in range(_CHUNKS)]

    def figures(rows: HeldOut) -> np.ndarray:
        return np.array([figure(rows), *(figure(rows.take(some)) for some in samples)])

    own, found = figures(ours), {}
    for name, rows in rivals.items():
        gap, *gaps = own - figures(
            replace(ours, outputs=rows.outputs, decision_bias=rows.decision_bias)
        )
        half = half_width(np.array(gaps), is_jackknife=True)
        is_known = len(unit) >= ENOUGH_FOR_A_GROUP and not np.isnan(half)
        if not np.isnan(gap):
            found[name] = Comparison(
                own[0], own[0] - gap, (gap - half, gap + half) if is_known else None
            )
    return verdict(aim, found, flaws(kind, goal, ours.truth, ours.predictions, ours.weights))
