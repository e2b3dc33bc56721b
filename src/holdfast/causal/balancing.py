"""Weights that remove the attributes' ties to the label, where the graph says that they can.

Reweighted validation is due to Makar et al. (AISTATS 2022) and Puli et al. (ICLR 2022).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import networkx as nx
import numpy as np

from holdfast.base.groups import MISSING, Cells, Codes, Floats, combine, sizes
from holdfast.causal.constraints import smallest_separator
from holdfast.causal.graph import CausalGraph


@dataclass(frozen=True)
class BalancingPlan:
    """Make `attributes`, jointly, independent of `given` within each value of `within`."""

    attributes: tuple[str, ...]
    given: tuple[str, ...]
    within: tuple[str, ...]
    # Attributes whose tie to the label no weighting removes.
    unresolved: tuple[str, ...] = ()

    def cells(self, codes: Mapping[str, Codes]) -> Cells:
        joint = _joint(codes, self.attributes)
        return Cells.of(joint, [codes[name] for name in (*self.given, *self.within)])

    def weights(self, codes: Mapping[str, Codes], row_weights: Floats | None = None) -> Floats:
        """P(a | within) / P(a | given, within) for each row, and 0 where a value is missing.

        Their mean over the complete rows is the share of the balanced distribution that falls in
        cells with data.
        """
        stratum, cell = self.cells(codes)
        known = cell != MISSING
        pool = _joint(codes, self.within)[known]
        value = _joint(codes, (*self.attributes, *self.within))[known]
        weights = np.zeros(len(cell))
        mass = partial(sizes, weights=None if row_weights is None else row_weights[known])
        weights[known] = mass(value) / mass(pool) * mass(stratum[known]) / mass(cell[known])
        return weights

    def coverage(self, codes: Mapping[str, Codes]) -> float:
        weights = self.weights(codes)
        return float(weights.sum() / max(np.count_nonzero(weights), 1))

    def label_offsets(self, codes: Mapping[str, Codes], label: str, row_weights: Floats) -> Floats:
        """log P(y | a, within) - log P(y | within) for each row and class: the tie as logits."""
        y = codes[label]
        value = _joint(codes, (*self.attributes, *self.within))
        pool = _joint(codes, self.within)
        prior = _class_shares(pool, y, row_weights, np.bincount(y, row_weights) / row_weights.sum())
        offsets = np.log(_class_shares(value, y, row_weights, prior) / prior)
        return np.where((value != MISSING)[:, None], offsets, 0.0)


def plan_balancing(graph: CausalGraph, codes: Mapping[str, Codes]) -> BalancingPlan:
    """Balance within environments, or across them where that is valid and the data need it."""
    pooled = _plan(graph, ())
    if graph.env is None:
        return pooled
    plan = _plan(graph, (graph.env,))
    if len(pooled.unresolved) < len(plan.unresolved):
        return pooled
    merged = replace(plan, within=())
    if plan.attributes and _valid(graph, merged):
        fills_cells = merged.coverage(codes) > plan.coverage(codes) + 0.01
        if fills_cells or plan.cells(codes).vacuous:
            return merged
    return plan


def untied(graph: CausalGraph, within: tuple[str, ...]) -> list[str]:
    """The attributes that the graph makes independent of the label."""
    return [a for a in graph.attributes if graph.separated([a], [graph.label], within)]


def _plan(graph: CausalGraph, within: tuple[str, ...]) -> BalancingPlan:
    label = graph.label
    free = untied(graph, within)
    tied = [a for a in graph.attributes if a not in free]
    direct = [a for a in tied if _valid(graph, BalancingPlan((a,), (label,), within))]
    # An observed cause of the label keeps its effect on it; it can stand in for the label.
    causes = [a for a in tied if a not in direct and _only_causes(graph, a, within)]
    plan = BalancingPlan(tuple(direct), (label,) if direct else (), within)
    for attribute in (a for a in tied if a not in direct + causes):
        confounders = [c for c in causes if c in nx.ancestors(graph.dag, attribute)]
        given = tuple(dict.fromkeys([*plan.given, *confounders]))
        wider = replace(plan, attributes=(*plan.attributes, attribute), given=given)
        if _valid(graph, wider):
            plan = wider
        else:
            plan = replace(plan, unresolved=(*plan.unresolved, attribute))
    return plan


def _only_causes(graph: CausalGraph, attribute: str, within: tuple[str, ...]) -> bool:
    """Whether an attribute causes the label, with no hidden tie to it besides."""
    dag = graph.dag
    upstream = {graph.label, *nx.ancestors(dag, graph.label)}
    dag.remove_edges_from([(attribute, node) for node in upstream])
    others = [name for name in graph.attributes if name != attribute]
    always = (*graph.selection, *within)
    return (
        attribute in upstream
        and smallest_separator(dag, attribute, graph.label, always, others) is not None
    )


def _valid(graph: CausalGraph, plan: BalancingPlan) -> bool:
    """Whether the weights leave the causal features and the label as they were."""
    kept = {graph.features, graph.label} - set(plan.given)
    return graph.separated(plan.attributes, kept, (*plan.given, *plan.within))


def _joint(codes: Mapping[str, Codes], names: tuple[str, ...]) -> Codes:
    rows = len(next(iter(codes.values())))
    return combine([codes[name] for name in names], rows)


def _class_shares(group: Codes, y: Codes, weights: Floats, prior: Floats) -> Floats:
    """P(class | the row's group), with one row's worth of `prior` so that none is 0."""
    counts = np.zeros((group.max() + 2, y.max() + 1))
    np.add.at(counts, (group, y), weights)
    return (counts[group] + prior) / (counts.sum(axis=1)[group, None] + 1)
