"""Phase I of CACM: the independence constraints that the causal features satisfy."""

from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.causal.separation import open_path, smallest_separator
from holdfast.errors import warn


def derive_constraints(graph: CausalGraph) -> list[Constraint]:
    """One constraint for each attribute, and for the environment, that has a valid one.

    An attribute without one draws a warning. The environment does not: it seldom has one.
    """
    constraints = []
    for node in graph.guides:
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
        "declare that with --same-population (same_population=True in Python)."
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
    return [graph.label, *sorted(set(graph.guides) - {node})]
