"""A balancing plan's weights on the rows at hand, whatever kind its attributes are of."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from holdfast.causal.balancing import Balance, untied
from holdfast.causal.graph import CausalGraph
from holdfast.causal.propensity import merge_by_tie, smooth_shares
from holdfast.groups import MISSING, Codes, Floats, combine, count, renumber, sizes

_FEW_VALUES = 20
_VALUES_FOR_A_CLASS = 4
# With more of the balanced distribution than this in cells with data, counting is the more exact.
_FULL_COVERAGE = 0.95
_HEAVIEST = 8.0


class Tie(NamedTuple):
    # Row weights that remove it; 0 where a value is blank.
    weights: Floats
    # The tie as logits, [rows, classes]. None where it runs through a confounder.
    offsets: Floats | None


def weigh(
    plan: Balance, label: str, codes: Mapping[str, Codes], ranks: Mapping[str, Floats]
) -> Tie:
    """An attribute with `ranks` is continuous, and its `codes` are bins."""
    weights = plan.weights(codes)
    offsets = plan.label_offsets(codes, label) if plan.given == (label,) else None
    known, rows = weights > 0, len(weights)
    continuous = [ranks[name][known] for name in plan.attributes if name in ranks]
    stratum = combine([codes[name] for name in plan.given], rows)[known]
    if not continuous or count(stratum) < 2:
        return Tie(weights, offsets)
    discrete = [name for name in (*plan.attributes, *plan.within) if name not in ranks]
    group, dense = combine([codes[name] for name in discrete], rows)[known], renumber(stratum)
    shares = smooth_shares(dense, group, continuous)
    # Where a class is very rare, its few rows would decide everything. So that part of the
    # attribute's range counts for less, in all classes alike, which brings no tie back.
    say = (_HEAVIEST * shares / shares.mean(axis=0)).min(axis=1).clip(max=1)
    smooth = say / shares[np.arange(len(dense)), dense]
    # Bins are balanced exactly, and the smooth estimate spreads their weight over their rows.
    bins = combine([codes[name] for name in (*plan.attributes, *plan.within)], rows)[known]
    cell = plan.cells(codes).cell[known]
    weights[known] *= smooth / _means(smooth, cell) * _means(say, bins) / say.mean()
    if offsets is not None and shares.shape[1] == offsets.shape[1]:
        pool = renumber(combine([codes[name] for name in plan.within], rows)[known])
        offsets[known] = np.log([share / _means(share, pool) for share in shares.T]).T
    return Tie(weights, offsets)


def merge_sparse(graph: CausalGraph, codes: Mapping[str, Codes]) -> dict[str, Codes]:
    """The codes, with fewer values for each tied attribute that has too many to fill its cells."""
    within = () if graph.env is None else (graph.env,)
    pools, free = [codes[name] for name in within], untied(graph, within)
    tied = (name for name in graph.attributes if name not in free)
    return {**codes, **{n: merged_if_sparse(codes[n], codes[graph.label], *pools) for n in tied}}


def merged_if_sparse(value: Codes, y: Codes, *pools: Codes) -> Codes:
    if count(value) <= max(_FEW_VALUES, _VALUES_FOR_A_CLASS * count(y)):
        return value
    joint = combine([value, *pools], len(y))
    coverage = Balance(("value",), ("y",), ()).coverage({"value": joint, "y": y})
    return (
        value if coverage >= _FULL_COVERAGE or (joint == MISSING).all() else merge_by_tie(joint, y)
    )


def _means(values: Floats, codes: Codes) -> Floats:
    """For each row, the mean over those with its code."""
    return np.bincount(codes, values)[codes] / sizes(codes)
