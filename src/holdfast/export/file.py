"""The whole path from typed columns to the decision, as one file."""

import json
from pathlib import Path

import numpy as np
from onnx import ModelProto

from holdfast.base.files import replace_file
from holdfast.errors import HoldfastError, listing
from holdfast.export.ensemble import ensemble_outputs
from holdfast.export.features import ScaledFeatures
from holdfast.export.graph import Graph
from holdfast.export.inputs import read_inputs
from holdfast.features.columns import PlainColumn
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.plan import FeaturePlan
from holdfast.metrics.classes import Classes
from holdfast.model.model import Model

_TAKEN_NAMES = {"prediction", "probabilities", ""}
_LABEL_TYPES = {"b": bool, "i": np.int64, "u": np.int64, "f": float}


def write_onnx(model: Model, path: Path) -> dict[str, str]:
    """Returns the type of each input, by its name."""
    # The suffix also keeps a slip from overwriting a table or a model.
    if path.suffix.lower() != ".onnx":
        raise HoldfastError(f"The name of an ONNX file must end in .onnx, unlike {path}.")
    content = _as_onnx(model).SerializeToString()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        raise HoldfastError(f"Cannot write {path}: {error.strerror}.") from error
    kinds = model.encoder.kinds
    return {name: "double" if kind == "number" else "string" for name, kind in kinds.items()}


def _as_onnx(model: Model) -> ModelProto:
    graph, kind, chosen = Graph(), model.label_kind, model.outcome.chosen
    columns = _columns(model)
    features = ScaledFeatures(graph, FeaturePlan(columns), read_inputs(graph, columns))
    outputs = ensemble_outputs(graph, chosen, features)
    deciding = graph("Add", outputs, chosen.decision_bias) if any(chosen.decision_bias) else outputs
    properties = {"label": model.graph.label, "column_types": json.dumps(model.encoder.kinds)}
    if isinstance(kind, Classes):
        dtype = _LABEL_TYPES.get(kind.array.dtype.kind, object)
        codes = graph("ArgMax", deciding, axis=1, keepdims=0)
        graph.output("prediction", graph("Gather", kind.array.astype(dtype), codes), dtype)
        graph.output("probabilities", graph("Softmax", outputs), float, len(kind.labels))
        properties["classes"] = json.dumps(kind.labels)
    else:
        standard = graph("Squeeze", deciding, [1])
        numbers = graph.affine(standard, kind.spread, kind.centre)
        floored = numbers if kind.floor is None else graph("Max", numbers, float(kind.floor))
        graph.output("prediction", floored, float)
    return graph.model("holdfast", properties)


def _columns(model: Model) -> list[PlainColumn]:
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
    if taken := _TAKEN_NAMES.intersection(encoder.names):
        raise HoldfastError(
            f"An input of the ONNX file cannot be called {listing(taken)}. Rename that column, "
            "and fit again."
        )
    return [column for column in encoder.columns if isinstance(column, PlainColumn)]
