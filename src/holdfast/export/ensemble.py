"""What `Ensemble.outputs` computes.

Up to a mean of probabilities, all of it is linear in the predictors' outputs. So each predictor is
added, with one factor, to a *slot*: its member's where probabilities are mixed, and else the only
one.
"""

from collections.abc import Iterator

import numpy as np

from holdfast.base.groups import TWO_LOGITS
from holdfast.export.features import ScaledFeatures
from holdfast.export.graph import Graph
from holdfast.export.inputs import Inputs
from holdfast.export.networks import Network, network_terms
from holdfast.export.trees import Source, Weighted, forest_scores
from holdfast.features.number_column import NumberColumn
from holdfast.model.adjustment import Adjustment
from holdfast.model.ensemble import Ensemble
from holdfast.model.forest import Forest
from holdfast.model.linear_terms import Term, linear_terms
from holdfast.model.predictors import Binned, Predictor


def ensemble_outputs(graph: Graph, ensemble: Ensemble, inputs: Inputs) -> str:
    features, members = ScaledFeatures(graph, inputs), ensemble.members
    mixes = ensemble.mixes_probabilities
    terms, constants = linear_terms(ensemble, by_member=mixes)
    tilt = np.add(ensemble.class_bias or 0.0, ensemble.level or 0.0)
    sums = [*_of_forests(graph, terms, constants.shape, inputs, features)]
    if networks := [*_networks(terms, constants.shape)]:
        sums.append(graph.cast(graph.total([*network_terms(graph, networks, features)])))
    outputs = graph.total([*sums, (constants if mixes else constants + tilt).ravel()])
    if mixes:
        logs = graph("LogSoftmax", graph("Reshape", outputs, [-1, *constants.shape]))
        weighted = graph("Add", logs, np.log([[member.share] for member in members]) + tilt)
        outputs = graph("ReduceLogSumExp", weighted, [1], keepdims=0)
    if ensemble.repair is None:
        return outputs
    return _adjusted(graph, ensemble.repair.adjustment, outputs, features)


def _networks(terms: list[Term], shape: tuple[int, ...]) -> Iterator[Network]:
    slots, outputs = shape
    for predictor, slot, factor in terms:
        mixing = factor * np.eye(outputs, slots * outputs, slot * outputs)
        if isinstance(predictor, Predictor):
            yield Network(predictor, mixing)
        elif isinstance(predictor, Binned):
            yield Network(predictor.classifier, predictor.means[:, None] * mixing, is_binned=True)


def _of_forests(
    graph: Graph,
    terms: list[Term],
    shape: tuple[int, ...],
    inputs: Inputs,
    features: ScaledFeatures,
) -> Iterator[str]:
    slots, outputs = shape
    # LightGBM has one score for two classes.
    width = 1 if outputs == 2 else outputs
    forests = [
        Weighted(forest, range(slot * width, (slot + 1) * width), factor)
        for forest, slot, factor in terms
        if isinstance(forest, Forest)
    ]
    for view in sorted({own.forest.view for own in forests}):
        own = [weighted for weighted in forests if weighted.forest.view == view]
        if view == "raw":
            matrix = inputs.matrix
            sources = [
                Source(n, c if isinstance(c, NumberColumn) else None) for c, n in inputs.parts
            ]
        else:
            single, order = features.matrix(np.arange(max(w.forest.width for w in own)))
            matrix, sources = graph.cast(single), [*map(Source, order.argsort().tolist())]
        scores = forest_scores(graph, own, matrix, sources, slots * width)
        yield (
            graph("MatMul", scores, np.kron(np.eye(slots), TWO_LOGITS)) if outputs == 2 else scores
        )


def _adjusted(graph: Graph, adjustment: Adjustment, outputs: str, features: ScaledFeatures) -> str:
    logits = graph.affine(graph("Unsqueeze", outputs, [2]), adjustment.scale, adjustment.bias)
    if (weights := adjustment.weights) is not None:
        product = features.times(weights, np.arange(len(weights)), np.zeros(weights.shape[1]))
        cells = graph("Reshape", graph.cast(product), [-1, *adjustment.bias.shape])
        logits = graph("Add", logits, cells)
    return graph("ReduceLogSumExp", logits, [2], keepdims=0)
