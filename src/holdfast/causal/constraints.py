"""Phase I of CACM: the independence constraints that a graph implies, by d-separation."""

from collections import deque
from collections.abc import Collection, Sequence

import networkx as nx

from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.errors import warn


def smallest_separator(
    dag: nx.DiGraph, left: str, right: str, always: Collection[str], candidates: Sequence[str]
) -> list[str] | None:
    """The fewest candidates that, with `always`, d-separate `left` from `right`.

    Earlier candidates win ties. networkx finds a minimal set, which need not be the smallest, so
    this takes a minimum vertex cut of the moralised ancestral graph (Acid and de Campos, 1996).
    """
    moral = nx.moral_graph(dag.subgraph(_with_ancestors(dag, {left, right, *always})))
    moral.remove_nodes_from(always)
    # One more node outweighs every discount, and each discount outweighs all later ones.
    unit = 2 ** (len(candidates) + 1)
    cost = {node: unit - 2 ** (len(candidates) - rank) for rank, node in enumerate(candidates)}
    flow = nx.DiGraph()
    for node in moral:
        flow.add_edge((node, "in"), (node, "out"), capacity=cost.get(node, unit * unit))
        for neighbour in moral[node]:
            flow.add_edge((node, "out"), (neighbour, "in"), capacity=unit * unit)
    total, (near, far) = nx.minimum_cut(flow, (left, "out"), (right, "in"))
    if total >= unit * unit:
        return None
    return [node for node in candidates if (node, "in") in near and (node, "out") in far]


def open_path(
    dag: nx.DiGraph, left: str, right: str, always: Collection[str], candidates: Collection[str]
) -> str:
    """A shortest path that stays open under the best attempt to block it, as `A -> B <- C`.

    If any set separates the nodes, the candidates among their ancestors do (Tian, Paz and Pearl,
    1998), so that is the attempt.
    """
    given = {*always, *(_with_ancestors(dag, {left, right, *always}) & set(candidates))}
    open_colliders = _with_ancestors(dag, given)
    queue = deque([(left, False, left)])
    seen = {(left, False), (left, True)}
    while queue:
        node, by_arrowhead, path = queue.popleft()
        if node == right:
            return path
        steps = [] if node in given else [(child, True) for child in dag.successors(node)]
        if node in open_colliders if by_arrowhead else node not in given:
            steps += [(parent, False) for parent in dag.predecessors(node)]
        for step, forward in sorted(set(steps) - seen):
            seen.add((step, forward))
            queue.append((step, forward, f"{path} {'->' if forward else '<-'} {step}"))
    raise ValueError(f"{left} and {right} can be separated")


def _with_ancestors(dag: nx.DiGraph, nodes: set[str]) -> set[str]:
    return nodes.union(*(nx.ancestors(dag, node) for node in nodes))


def derive_constraints(graph: CausalGraph) -> list[Constraint]:
    """One constraint for each attribute, and for the environment, that has a valid one.

    An attribute without one draws a warning. The environment does not: it seldom has one.
    """
    constraints, graph = [], graph.without_raters
    for node in graph.nuisances:
        constraint = _constrain(graph, node)
        if constraint is not None:
            constraints.append(constraint)
        elif node != graph.env:
            warn(why_unconstrained(graph, node))
    return constraints


def why_unconstrained(graph: CausalGraph, node: str) -> str:
    path = open_path(graph.dag, graph.features, node, graph.selection, _candidates(graph, node))
    return f"No valid constraint exists for {node!r}: the path {path} stays open."


def why_no_constraint(graph: CausalGraph) -> str:
    """For a graph that gives nothing to enforce."""
    if graph.attributes:
        return "No attribute has a valid constraint that compares anything."
    if graph.env is None:
        return "No attribute or environment is declared. Name them with --shift and --env."
    if _constrain(graph, graph.env):
        return f"{graph.env!r} has nothing to compare."
    return (
        f"{why_unconstrained(graph, graph.env)} If all environments draw on the same objects, "
        "declare that with --same-population."
    )


def _constrain(graph: CausalGraph, node: str) -> Constraint | None:
    """Condition on the environment if that is valid, then on as little else as possible."""
    candidates = _candidates(graph, node)
    attempts: list[list[str]] = [[]] if graph.env in (None, node) else [[str(graph.env)], []]
    for required in attempts:
        optional = [name for name in candidates if name not in required]
        always = [*graph.selection, *required]
        found = smallest_separator(graph.dag, graph.features, node, always, optional)
        if found is not None:
            return Constraint(node, (*found, *required))
    return None


def _candidates(graph: CausalGraph, node: str) -> list[str]:
    return [graph.label, *sorted(set(graph.nuisances) - {node})]
