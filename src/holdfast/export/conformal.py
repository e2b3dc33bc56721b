"""What `Conformal` computes, as operators."""

import numpy as np

from holdfast.export.graph import Graph
from holdfast.export.networks import ScaledFeatures
from holdfast.model.conformal import NOISE_RANGE, STRETCHING, Conformal


def in_set(
    graph: Graph,
    conformal: Conformal,
    coverage: float,
    features: ScaledFeatures,
    outputs: str,
    decisions: str,
) -> str:
    limit = conformal.limit(coverage).astype(float)
    excess = _excess(graph, conformal, features)
    softened = graph("Softmax", graph("Div", outputs, excess))
    plausibility = graph("Mul", excess, graph("Max", graph("Softmax", outputs), softened))

    is_decided = graph("Equal", graph.column(decisions), np.arange(len(limit)))
    return graph("Or", graph("GreaterOrEqual", plausibility, limit), is_decided)


def half_width(
    graph: Graph, conformal: Conformal, coverage: float, features: ScaledFeatures
) -> str:
    stretch = graph("Pow", _excess(graph, conformal, features), STRETCHING)
    found = graph("Mul", stretch, conformal.limit(coverage).astype(float))
    if (noise := conformal.noise) is None:
        return found
    logs = features.times(noise.weights[:, None], np.arange(len(features)), np.array([noise.bias]))
    return graph(
        "Mul", found, graph("Exp", graph("Clip", graph.cast(logs), -NOISE_RANGE, NOISE_RANGE))
    )


def _excess(graph: Graph, conformal: Conformal, features: ScaledFeatures) -> str:
    if (distance := conformal.distance) is None:
        return graph.constant(1.0)
    single, order = features.matrix(distance.columns)
    values, directions = (
        graph.cast(single),
        distance.directions[distance.columns.searchsorted(order)],
    )
    along = graph("MatMul", values, directions.astype(float))
    squares = graph("Pow", graph.beside([along, values]), 2.0)
    factors = np.r_[distance.along, np.full(len(order), distance.overall)]
    return graph("Max", graph("MatMul", squares, factors[:, None]), 1.0)
