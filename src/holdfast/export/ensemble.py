"""What `Ensemble.outputs` computes.

Up to a mean of probabilities, all of it is linear in the predictors' outputs. So each predictor is
added, with one factor, to a *slot*: its member's where probabilities are mixed, and else the only
one.
"""

from collections.abc import Iterator

import numpy as np

from holdfast.base.groups import TWO_LOGITS
from holdfast.errors import HoldfastError
from holdfast.export.features import ScaledFeatures
from holdfast.export.graph import Graph
from holdfast.export.networks import Network, network_terms
from holdfast.export.trees import Source, Weighted, forest_scores
from holdfast.model.adjustment import Adjustment
from holdfast.model.ensemble import Ensemble
from holdfast.model.forest import Forest
from holdfast.model.linear_terms import Term, linear_terms
from holdfast.model.predictors import Binned, DenseNetwork, Exponential


def ensemble_outputs(graph: Graph, ensemble: Ensemble, features: ScaledFeatures) -> str:
    members, mixes = ensemble.members, ensemble.mixes_probabilities
    terms, constants = linear_terms(ensemble, by_member=mixes)
    _refuse_unknown_kinds(terms)
    bias = np.array(ensemble.class_bias or 0.0)
    sums = [*_of_forests(graph, terms, constants.shape, features)]
    sums += _of_exponentials(graph, terms, features)
    if networks := [*_networks(terms, constants.shape)]:
        sums.append(graph.cast(graph.total([*network_terms(graph, networks, features)])))
    outputs = graph.total([*sums, (constants if mixes else constants + bias).ravel()])
    if mixes:
        logs = graph("LogSoftmax", graph("Reshape", outputs, [-1, *constants.shape]))
        weighted = graph("Add", logs, np.log([[member.share] for member in members]) + bias)
        outputs = graph("ReduceLogSumExp", weighted, [1], keepdims=0)
    if ensemble.repair is None:
        return outputs
    return _adjusted(graph, ensemble.repair.adjustment, outputs, features)


def _refuse_unknown_kinds(terms: list[Term]) -> None:
    for predictor, _, _ in terms:
        if not isinstance(predictor, DenseNetwork | Binned | Forest | Exponential):
            raise HoldfastError(
                "An ONNX file covers holdfast's own models and LightGBM's, and this model has a "
                f"predictor of the kind {predictor.kind!r}. Serve it with holdfast.load."
            )


def _of_exponentials(graph: Graph, terms: list[Term], features: ScaledFeatures) -> Iterator[str]:
    for predictor, _, factor in terms:
        if isinstance(predictor, Exponential):
            [scores] = _of_forests(graph, [Term(predictor.inner, 0, 1.0)], (1, 1), features)
            yield graph("Mul", graph("Exp", scores), factor)


def _networks(terms: list[Term], shape: tuple[int, ...]) -> Iterator[Network]:
    slots, outputs = shape
    for predictor, slot, factor in terms:
        mixing = factor * np.eye(outputs, slots * outputs, slot * outputs)
        if isinstance(predictor, DenseNetwork):
            yield Network(predictor, mixing)
        elif isinstance(predictor, Binned):
            yield Network(predictor.classifier, predictor.means[:, None] * mixing, is_binned=True)


def _of_forests(
    graph: Graph,
    terms: list[Term],
    shape: tuple[int, ...],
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
            matrix, places = features.inputs
            sources = [Source(int(places[s.part]), s.filling) for s in features.plan.raws]
        else:
            single, order = features.matrix(np.arange(max(w.forest.columns.max() for w in own) + 1))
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
