"""An ensemble's outputs, step for step as `Ensemble.outputs` computes them."""

from typing import assert_never

import numpy as np

from holdfast.export.features import Features
from holdfast.export.graph import Graph
from holdfast.export.trees import forest_outputs
from holdfast.model.adjustment import Adjustment
from holdfast.model.ensemble import Ensemble
from holdfast.model.forest import Forest
from holdfast.model.predictors import AnyPredictor, Binned, Predictor, Rescaled, Tuned


def ensemble_outputs(graph: Graph, ensemble: Ensemble, features: Features) -> str:
    prior, terms = np.array(ensemble.prior), []
    for member in ensemble.members:
        total = graph.total([_outputs(graph, p, features) for p in member.predictors])
        own = graph.affine(total, member.scale / len(member.predictors), (1 - member.scale) * prior)
        if ensemble.mixes_probabilities:
            weighted = graph("Add", graph("LogSoftmax", own), np.log(member.share))
            terms.append(graph("Unsqueeze", weighted, [2]))
        else:
            terms.append(graph.affine(own, member.share, -member.share * prior))
    if ensemble.mixes_probabilities:
        total = _log_sum_exp(graph, graph("Concat", *terms, axis=2))
    else:
        total = graph.total([*terms, prior])
    outputs = graph("Add", total, np.add(ensemble.class_bias or 0.0, ensemble.level or 0.0))
    if ensemble.repair is None:
        return outputs
    return _adjusted(graph, ensemble.repair.adjustment, outputs, features)


def _outputs(graph: Graph, predictor: AnyPredictor, features: Features) -> str:
    match predictor:
        case Predictor():
            return _network(graph, predictor, features)
        case Forest():
            return forest_outputs(graph, predictor, features.matrix(predictor.view))
        case Binned(classifier, means):
            shares = graph("Softmax", _network(graph, classifier, features))
            return graph("MatMul", shares, means[:, None].astype(float))
        case Rescaled(inner, factor, shift):
            return graph.affine(_outputs(graph, inner, features), factor, shift)
        case Tuned():
            raise AssertionError("Only text, images and modules have these, and they are refused.")
    assert_never(predictor)


def _network(graph: Graph, network: Predictor, features: Features) -> str:
    values = features.times(network.weights[0], network.columns)
    for layer, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
        if layer:
            squash = network.bounded and layer == len(network.weights) - 1
            values = graph(
                "MatMul", graph("Tanh" if squash else "Relu", values), graph.cast(weight)
            )
        values = graph("Add", values, bias.astype(float))
    return values


def _adjusted(graph: Graph, adjustment: Adjustment, outputs: str, features: Features) -> str:
    logits = graph.affine(graph("Unsqueeze", outputs, [2]), adjustment.scale, adjustment.bias)
    if (weights := adjustment.weights) is not None:
        product = features.times(weights, np.arange(len(weights)))
        logits = graph("Add", logits, graph("Reshape", product, [0, *adjustment.bias.shape]))
    return _log_sum_exp(graph, logits)


def _log_sum_exp(graph: Graph, tensor: str) -> str:
    return graph("ReduceLogSumExp", tensor, [2], keepdims=0)
