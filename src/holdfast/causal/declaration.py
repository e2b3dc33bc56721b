"""The two ways to declare a graph, as the estimator, the penalty and the command all take them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import networkx as nx

from holdfast.causal.dot import parse_dot, read_dot
from holdfast.causal.graph import DEFAULT_LABEL, CausalGraph, from_networkx, from_shifts
from holdfast.errors import HoldfastError

GraphSource: TypeAlias = nx.DiGraph | str | os.PathLike[str]


def declare(
    shifts: Mapping[str, str] | None,
    graph: GraphSource | None,
    *,
    label: str = DEFAULT_LABEL,
    env: str | None = None,
    anti_causal: bool = False,
    same_population: bool = False,
) -> CausalGraph:
    if graph is not None:
        if shifts or anti_causal or same_population:
            raise HoldfastError(
                "A graph already says how everything relates. Give either the graph, or shifts "
                "with the anti-causal and same-population options."
            )
        return from_networkx(_drawing(graph), label=label, env=env)
    if shifts is not None and not isinstance(shifts, Mapping):
        raise HoldfastError(
            f"shifts must map each attribute to its type, as in {{'sex': 'selected'}}, not be a "
            f"{type(shifts).__name__}. Pass a causal graph as graph=."
        )
    if same_population and env is None:
        raise HoldfastError(
            "The same-population option speaks of environments, and there are none. "
            "Name their column with --env."
        )
    return from_shifts(
        {str(name): shift for name, shift in (shifts or {}).items()},
        label=label,
        env=env,
        anti_causal=anti_causal,
        same_population=same_population,
    )


def _drawing(graph: GraphSource) -> nx.DiGraph:
    """A networkx graph from itself, from DOT text or from the path of a DOT file."""
    if isinstance(graph, nx.Graph):
        return graph
    if isinstance(graph, str) and "{" in graph:
        return parse_dot(graph)
    if isinstance(graph, str | os.PathLike):
        return read_dot(Path(graph))
    raise HoldfastError(
        f"graph must be a networkx.DiGraph, DOT text or a path, not a {type(graph).__name__}."
    )
