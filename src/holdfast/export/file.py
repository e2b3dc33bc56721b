"""The whole path from typed columns, through the ensemble, to the decision, as one file.

Up to a mean of probabilities, all of it is linear in the predictors' outputs. So each predictor is
added, with one factor, to a *slot*: its member's where probabilities are mixed, and else the only
one.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import ModelProto

from holdfast.base.files import replace_file
from holdfast.base.groups import TWO_LOGITS
from holdfast.errors import HoldfastError, listing
from holdfast.export.conformal import half_width, in_set
from holdfast.export.graph import Graph
from holdfast.export.inputs import read_inputs
from holdfast.export.networks import MixedNetwork, ScaledFeatures, network_terms
from holdfast.export.trees import FeaturePlace, Weighted, forest_scores
from holdfast.features.columns import PlainColumn
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.plan import FeaturePlan
from holdfast.metrics.labels import Classes, Quantity
from holdfast.model.ensemble import Adjustment, Ensemble
from holdfast.model.folded import Term, linear_terms
from holdfast.model.model import Model
from holdfast.model.predictors import Binned, DenseNetwork, Exponential, Forest

_TAKEN_NAMES = {"prediction", "probabilities", ""}
_LABEL_TYPES = {"b": bool, "i": np.int64, "u": np.int64, "f": float}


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
    return outputs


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


def _networks(terms: list[Term], shape: tuple[int, ...]) -> Iterator[MixedNetwork]:
    slots, outputs = shape
    for predictor, slot, factor in terms:
        mixing = factor * np.eye(outputs, slots * outputs, slot * outputs)
        if isinstance(predictor, DenseNetwork):
            yield MixedNetwork(predictor, mixing)
        elif isinstance(predictor, Binned):
            yield MixedNetwork(
                predictor.classifier, predictor.means[:, None] * mixing, is_binned=True
            )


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
            sources = [FeaturePlace(int(places[s.part]), s.filling) for s in features.plan.raws]
        else:
            single, order = features.matrix(np.arange(max(w.forest.columns.max() for w in own) + 1))
            matrix, sources = graph.cast(single), [*map(FeaturePlace, order.argsort().tolist())]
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


def write_onnx(model: Model, path: Path, coverage: float | None) -> dict[str, str]:
    """Returns the type of each input, by its name."""
    # The suffix also keeps a slip from overwriting a table or a model.
    if path.suffix.lower() != ".onnx":
        raise HoldfastError(f"The name of an ONNX file must end in .onnx, unlike {path}.")
    content = _as_onnx(model, coverage).SerializeToString()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        raise HoldfastError(f"Cannot write {path}: {error.strerror}.") from error
    kinds = model.encoder.kinds
    return {name: "double" if kind == "number" else "string" for name, kind in kinds.items()}


def _as_onnx(model: Model, coverage: float | None) -> ModelProto:
    graph, kind, chosen = Graph(), model.label_kind, model.outcome.chosen
    added = [] if coverage is None else ["in_set"] if isinstance(kind, Classes) else ["low", "high"]
    columns = _columns(model, added)
    features = ScaledFeatures(graph, FeaturePlan(columns), read_inputs(graph, columns))
    outputs = unadapted = ensemble_outputs(graph, chosen, features)
    if chosen.repair is not None:
        outputs = _adjusted(graph, chosen.repair.adjustment, outputs, features)
    deciding = graph("Add", outputs, chosen.decision_bias) if any(chosen.decision_bias) else outputs
    properties = {"label": model.graph.label, "column_types": json.dumps(model.encoder.kinds)}
    if isinstance(kind, Classes):
        dtype = _LABEL_TYPES.get(kind.array.dtype.kind, object)
        codes = graph("ArgMax", deciding, axis=1, keepdims=0)
        graph.output("prediction", graph("Gather", kind.array.astype(dtype), codes), dtype)
        graph.output("probabilities", graph("Softmax", outputs), float, len(kind.labels))
        properties["classes"] = json.dumps(kind.labels)
    else:
        graph.output("prediction", _in_units(graph, kind, deciding), float)
    if coverage is not None:
        conformal, properties["coverage"] = model.conformal, str(coverage)
        if isinstance(kind, Classes):
            read = outputs if conformal.follows_repair else unadapted
            sets = in_set(graph, conformal, coverage, features, read, codes)
            graph.output("in_set", sets, bool, len(kind.labels))
        else:
            half = half_width(graph, conformal, coverage, features)
            for name, operator in zip(added, ("Sub", "Add"), strict=True):
                graph.output(name, _in_units(graph, kind, graph(operator, deciding, half)), float)

    return graph.model("holdfast", properties)


def _in_units(graph: Graph, kind: Quantity, outputs: str) -> str:
    numbers = graph.affine(graph("Squeeze", outputs, [1]), kind.spread, kind.centre)
    return numbers if kind.floor is None else graph("Max", numbers, float(kind.floor))


def _columns(model: Model, added: list[str]) -> list[PlainColumn]:
    encoder, scope = model.encoder, "An ONNX file covers columns of numbers, categories and dates"
    if isinstance(encoder, SparseEncoder):
        raise HoldfastError(f"{scope}, and this model reads a sparse matrix. Fit it on a table.")
    if not isinstance(encoder, TableEncoder):
        raise HoldfastError(f"{scope}, and this model is your module. Export that with torch.onnx.")
    if others := [c.name for c in encoder.columns if not isinstance(c, PlainColumn)]:
        raise HoldfastError(
            f"{scope}, and this model reads text or images from {listing(others)}. Serve it with "
            "holdfast.load, or fit it again with --drop for those columns."
        )
    if taken := _TAKEN_NAMES.union(added).intersection(encoder.names):
        raise HoldfastError(
            f"An input of the ONNX file cannot be called {listing(taken)}. Rename that column, "
            "and fit again."
        )
    return [column for column in encoder.columns if isinstance(column, PlainColumn)]
