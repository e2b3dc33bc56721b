"""A balancing plan's weights on the rows at hand, whatever kind its attributes are of."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats, combine, count, renumber, sizes
from holdfast.causal.balancing import BalancingPlan, untied
from holdfast.causal.graph import CausalGraph
from holdfast.data.propensity import merge_by_tie, smooth_shares

_FEW_VALUES = 20
_VALUES_FOR_A_CLASS = 4
# With more of the balanced distribution than this in cells with data, counting is the more exact.
_FULL_COVERAGE = 0.95
_HEAVIEST = 8.0
_MOST_VALUES_BY_LABEL = 50


class Balancing(NamedTuple):
    # Factors on the rows' own weights that remove the tie; 0 where a value is blank.
    weights: Floats
    # The tie as logits, [rows, classes]. None where it runs through a confounder.
    offsets: Floats | None

    @property
    def training_weights(self) -> Floats:
        """A row with a blank attribute still trains the model, and counts once."""
        return np.where(self.weights > 0, self.weights, 1.0)


def weigh(
    plan: BalancingPlan,
    label: str,
    codes: Mapping[str, Codes],
    ranks: Mapping[str, Floats],
    row_weights: Floats,
) -> Balancing:
    """An attribute or a label with `ranks` is continuous, and its `codes` are bins.

    Bins are balanced exactly. A smooth estimate then spreads their weight over their rows.
    """
    weights = plan.weights(codes, row_weights)
    offsets = plan.label_offsets(codes, label, row_weights) if plan.given == (label,) else None
    known = weights > 0
    own = row_weights[known]

    def joint(*names: str) -> Codes:
        return renumber(combine([codes[name] for name in names], len(known))[known])

    if not ranks or count(stratum := joint(*plan.given)) < 2:
        return Balancing(weights, offsets)
    cell, rows = joint(*plan.attributes, *plan.given, *plan.within), np.arange(len(stratum))
    smooth, pool = np.ones(len(rows)), joint(*plan.within)
    if continuous := [ranks[name][known] for name in plan.attributes if name in ranks]:
        group = joint(*(name for name in (*plan.attributes, *plan.within) if name not in ranks))
        shares = smooth_shares(stratum, group, continuous, own)
        # Where a class is very rare, its few rows would decide everything. So that part of the
        # attribute's range counts for less, in all classes alike, which brings no tie back.
        say = (_HEAVIEST * shares / shares.mean(axis=0)).min(axis=1).clip(max=1)
        smooth *= say / shares[rows, stratum]
        weights[known] *= _means(say, joint(*plan.attributes, *plan.within), own) / say.mean()
        if offsets is not None and shares.shape[1] == offsets.shape[1]:
            offsets[known] = np.log([share / _means(share, pool, own) for share in shares.T]).T
    value = joint(*plan.attributes)
    if label in ranks and label in plan.given and count(value) <= _MOST_VALUES_BY_LABEL:
        smooth /= smooth_shares(value, pool, [ranks[label][known]], own)[rows, value]
    weights[known] *= smooth / _means(smooth, cell, own)
    return Balancing(weights, offsets)


def merge_sparse(graph: CausalGraph, codes: Mapping[str, Codes]) -> dict[str, Codes]:
    """The codes, with fewer values for each tied attribute that has too many to fill its cells."""
    within = () if graph.env is None else (graph.env,)
    free, merged = untied(graph, within), dict(codes)
    tied = tuple(name for name in graph.attributes if name not in free)
    plan = BalancingPlan(tied, (graph.label,), within)
    for name in sorted(tied, key=lambda name: -count(codes[name])):
        merged[name] = merged_if_sparse(name, plan, merged)
    return merged


def merged_if_sparse(name: str, plan: BalancingPlan, codes: Mapping[str, Codes]) -> Codes:
    """One of the plan's attributes. They are balanced jointly, so it is their cells that count."""
    value, y = codes[name], codes[plan.given[0]]
    few = count(value) <= max(_FEW_VALUES, _VALUES_FOR_A_CLASS * count(y))
    if few or not 0 < plan.coverage(codes) < _FULL_COVERAGE:
        return value
    return merge_by_tie(value, y, combine([codes[env] for env in plan.within], len(y)))


def _means(values: Floats, codes: Codes, weights: Floats) -> Floats:
    """For each row, the mean over those with its code."""
    return sizes(codes, values * weights) / sizes(codes, weights)
