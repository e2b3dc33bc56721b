"""Where the marks of a line chart and of a causal graph go. The templates draw them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from matplotlib.ticker import MaxNLocator

from holdfast.base.groups import Floats
from holdfast.causal.graph import CausalGraph

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 270, 76, 30, 10, 46

_LETTER, _LONGEST_NAME = 7.6, 22
_NODE_HEIGHT, _ROW, _GAP = 28, 72, 26


class Chart(NamedTuple):
    # For each model, its points.
    lines: list[list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    # The ends of the line on which x equals y, where that is the ideal.
    diagonal: list[tuple[float, float]]
    left: int = _LEFT
    right: int = _WIDTH - _RIGHT
    bottom: int = _HEIGHT - _BOTTOM
    width: int = _WIDTH
    height: int = _HEIGHT


def draw_chart(
    xs: Sequence[Floats],
    ys: Sequence[Floats],
    percent: bool,
    x_names: dict[float, str] | None = None,
) -> Chart:
    """Without `x_names`, both axes have one scale. NaN points are left out."""
    values = np.concatenate([*ys, *([] if x_names else xs)])
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.01 * (abs(high) or 1) if high - low < 0.02 * abs(high) + 1e-12 else 0
    least, most = (0, 1) if percent else (-np.inf, np.inf)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(
        max(low - margin, least), min(high + margin, most)
    )
    decimals = max(math.ceil(-math.log10(ticks[1] - ticks[0]) - 1e-6) - 2 * percent, 0)
    y_names = {float(tick): f"{tick:,.{decimals}{'%' if percent else 'f'}}" for tick in ticks}
    first, *_, last = x_names or y_names

    def across(x: float) -> float:
        return round(_LEFT + (x - first) / (last - first) * (_WIDTH - _LEFT - _RIGHT), 1)

    def up(y: float) -> float:
        share = (y - ticks[0]) / (ticks[-1] - ticks[0])
        return round(_HEIGHT - _BOTTOM - share * (_HEIGHT - _BOTTOM - _TOP), 1)

    return Chart(
        [
            [(across(x), up(y)) for x, y in zip(*line, strict=True) if not np.isnan(y)]
            for line in zip(xs, ys, strict=True)
        ],
        [(across(x), name) for x, name in (x_names or y_names).items()],
        [(up(y), name) for y, name in y_names.items()],
        [] if x_names else [(across(end), up(end)) for end in (first, last)],
    )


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
