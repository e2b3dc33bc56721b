"""Whether the parts of a saved model fit together, for one that has no checksum to go by."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from holdfast.features.module_inputs import ModuleInputs
from holdfast.metrics.classes import Classes
from holdfast.model.forest import Forest
from holdfast.model.model import Model
from holdfast.model.predictors import Binned, Predictor
from holdfast.tables.inputs import loose

# Only a network with a hidden layer chooses among features, and only among very many.
_FEWEST_CHOSEN = 256


def misfits(model: Model, input_names: list[str] | None, input_width: int) -> Iterator[str]:
    """Each completes "The model is damaged: ..."."""
    kind, names = model.label_kind, model.encoder.names
    if isinstance(kind, Classes) and not _are_classes(kind):
        yield "its classes are not of their type, or not in order"
    if input_names is not None:
        strange = set(map(loose, names)) - set(map(loose, input_names))
        if strange or len(input_names) != input_width:
            yield "its features are not among its columns"
    outputs = len(kind.labels) if isinstance(kind, Classes) else 1
    for ensemble in model.ensembles:
        parts = list(_records(ensemble))
        # A classifier of bins has an output for each.
        of_bins = {id(part.classifier) for part in parts if isinstance(part, Binned)}
        networks = [p for p in parts if isinstance(p, Predictor) and id(p) not in of_bins]
        found = {len(ensemble.prior), *map(_outputs, networks)}
        if found | {len(part.start) for part in parts if isinstance(part, Forest)} != {outputs}:
            yield "its weights are for another number of classes"
        if not ensemble.members or not all(member.predictors for member in ensemble.members):
            yield "an ensemble lacks its members"
        if not all(_reads_features(part, model) for part in parts):
            yield "its weights are for another number of features"


def _outputs(network: Predictor) -> int:
    """With no layers, it passes on the outputs of a user's module."""
    return network.biases[-1].size if network.biases else len(network.columns)


def _are_classes(kind: Classes) -> bool:
    try:
        array = kind.array
        return array.tolist() == kind.labels and np.array_equal(np.unique(array), array)
    except (TypeError, ValueError, OverflowError):
        return False


def _reads_features(part: Any, model: Model) -> bool:
    """A predictor reads the basic features, or all; of a sparse matrix perhaps only some."""
    if isinstance(model.encoder, ModuleInputs):
        return True
    if isinstance(part, Forest):
        return part.width in model.encoder.widths(part.view)
    if not isinstance(part, Predictor):
        return True
    widths, read = model.encoder.widths("scaled"), len(part.columns)
    is_choice = (
        len(part.weights) > 1 and read >= _FEWEST_CHOSEN and (part.columns < widths[1]).all()
    )
    return read == len(part.weights[0]) and (read in widths or bool(is_choice))


def _records(value: Any) -> Iterator[Any]:
    if is_dataclass(value):
        yield value
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, list | tuple):
        for inner in value:
            yield from _records(inner)
