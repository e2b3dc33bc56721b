"""Where the nodes and edges of a causal graph go on the page."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np

from holdfast.causal.graph import CausalGraph

_LETTER, _LONGEST_NAME = 7.6, 22
_NODE_HEIGHT, _ROW, _GAP = 28, 72, 26


class Node(NamedTuple):
    name: str
    shown: str
    role: str
    x: float
    y: float
    width: float


class Drawing(NamedTuple):
    nodes: list[Node]
    # As SVG paths.
    edges: list[str]
    width: float
    height: float


def draw_graph(graph: CausalGraph) -> Drawing:
    """Causes above effects. An edge that skips rows gets a place in each, so it crosses no node."""
    dag = graph.dag
    row = {n: number for number, layer in enumerate(nx.topological_generations(dag)) for n in layer}
    routes = [[a, *((a, b, r) for r in range(row[a] + 1, row[b])), b] for a, b in graph.edges]
    layered = nx.Graph()
    layered.add_nodes_from((name, {"row": number}) for name, number in row.items())
    for route in routes:
        layered.add_nodes_from((stop, {"row": stop[2]}) for stop in route[1:-1])
        nx.add_path(layered, route)
    shown = {n: n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 1] + "…" for n in dag}
    width = {n: _LETTER * len(shown[n]) + 22 if n in shown else 0.0 for n in layered}
    layers = [
        [n for n, r in layered.nodes(data="row") if r == k] for k in range(max(row.values()) + 1)
    ]
    x = dict.fromkeys(layered, 0.0)
    # Each node moves towards its neighbours, which untangles the edges.
    for layer in (layers + layers[::-1]) * 3:
        layer.sort(key=lambda node: np.mean([x[other] for other in layered[node]] or [0]))
        ends = np.cumsum([width[node] + _GAP for node in layer])
        x |= {n: end - (width[n] + _GAP + ends[-1]) / 2 for n, end in zip(layer, ends, strict=True)}
    half = max(abs(x[node]) + width[node] / 2 for node in layered) + 4

    def edge(route: Sequence[object]) -> str:
        path, top = "", _ROW * row[str(route[0])] + _NODE_HEIGHT + 2
        for number, (start, end) in enumerate(pairwise(route)):
            y, x0, x1 = top + _ROW * number, half + x[start], half + x[end]
            x1 += np.clip((x0 - x1) / 6, -width[end] / 4, width[end] / 4)
            bend = (_ROW - _NODE_HEIGHT) / 2
            path += f"{'L' if path else 'M'}{x0:.0f},{y} C{x0:.0f},{y + bend} "
            path += f"{x1:.0f},{y + bend / 2} {x1:.0f},{y + 2 * bend - 2} "
        return path.strip()

    roles: dict[str | None, str] = {graph.env: "observed"}
    roles |= {graph.label: "label", graph.features: "features"}
    roles |= dict.fromkeys(graph.attributes, "attribute")
    roles |= dict.fromkeys(graph.selection, "selected")
    nodes = [
        Node(
            n,
            shown[n],
            roles.get(n, "observed" if n.rstrip("'") == "X" else "hidden"),
            half + x[n],
            _ROW * row[n] + 2,
            width[n],
        )
        for n in dag
    ]
    return Drawing(
        nodes, [edge(r) for r in routes], 2 * half, _ROW * (len(layers) - 1) + _NODE_HEIGHT + 4
    )
