"""From the user's inputs and their metadata to checked `Data`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from scipy import sparse

from holdfast.base.groups import Codes
from holdfast.data.checks import checked_rows
from holdfast.data.data import Data
from holdfast.data.metadata import Metadata
from holdfast.data.roles import Roles
from holdfast.data.spec import Spec
from holdfast.data.suspects import find_suspects
from holdfast.errors import HoldfastError, listing, suggestion, warn
from holdfast.features.embedded import EmbeddedColumn, find_encoders
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.module_inputs import ModuleInputs, ModuleRows
from holdfast.features.pretrained.embedding import Runner
from holdfast.tables.inputs import Table, array_names


def prepare(spec: Spec, metadata: Metadata, inputs: Any, needs_masks: bool = False) -> Data:
    """`inputs` is a table or a module's rows. `needs_masks` says that parts will be hidden."""
    graph, roles = spec.graph, spec.roles
    if (domain := spec.domain) is not None and domain not in graph.guides:
        raise HoldfastError(
            f"The domain {domain!r} is not a declared attribute or environment. Declare it with "
            f"--shift or --env. {suggestion(domain, graph.guides) if graph.guides else ''}".strip()
        )
    coded = checked_rows(metadata)
    if metadata.causes is not None:
        _check_causes(metadata.causes, roles.causes, needs_masks)
    if spec.module is not None:
        if isinstance(inputs, ModuleRows):
            return Data(spec, metadata, coded, inputs, ModuleInputs([]))
        reader = ModuleInputs(roles.features(inputs, graph))
        return Data(spec, metadata, coded, reader.rows_of(inputs), reader)
    encoder, has_causes = fit_encoder(inputs, spec), bool(roles.causes) or needs_masks
    _warn_of_suspects(inputs, encoder, roles, coded.y, has_causes)
    data = Data(spec, metadata, coded, inputs, encoder, has_causes and not spec.finetune)
    matrix, basic_width = data.views["scaled"]
    if basic_width == 0 or matrix.min() == matrix.max() == 0:
        raise HoldfastError(
            f"No feature is of any use: each of {listing(encoder.names) or 'the columns'} has one "
            "value, or no value twice. Name a column of prose with --text, or of paths with "
            "--image."
        )
    return data


def fit_encoder(table: Table, spec: Spec) -> TableEncoder | SparseEncoder:
    roles = spec.roles
    if sparse.issparse(table) and roles.names:
        raise HoldfastError(
            f"A sparse matrix has no column {listing(roles.names)}. text, image, drop and keep "
            "need a DataFrame."
        )
    names = [] if sparse.issparse(table) else roles.features(table, spec.graph)
    sources = find_encoders(spec.encoders, roles.text, roles.image)
    if spec.finetune and not sources:
        raise HoldfastError(
            "There is no encoder to fine-tune. Name a column with --image, or with --text and an "
            "--encoder."
        )
    if sparse.issparse(table):
        return SparseEncoder.fit(table)
    runner = Runner(spec.device, spec.verbose)
    embedded = {
        name: partial(EmbeddedColumn.fit, medium=medium, source=source, runner=runner)
        for medium, source in sources.items()
        for name in getattr(roles, medium)
    }
    if twice := [name for name in (*roles.text, *roles.image) if name in spec.types]:
        raise HoldfastError(f"{listing(twice)} has a type, and is text or an image. Give it one.")
    return TableEncoder.fit(table[names], roles.text, embedded, spec.types)


def _warn_of_suspects(
    table: Table, encoder: TableEncoder | SparseEncoder, roles: Roles, y: Codes, has_causes: bool
) -> None:
    # Unnamed columns come out of a pipeline, and are nothing that a user could drop.
    if not encoder.names or list(table.columns) == array_names(table.shape[1]):
        return
    for suspect in find_suspects(
        table, [n for n in encoder.names if n not in roles.names], y, roles
    ):
        # A cause is meant to determine the label.
        if suspect.kind != "leak" or not has_causes:
            warn(str(suspect))


def _check_causes(causes: Codes, names: Sequence[str], needs_masks: bool) -> None:
    if (causes != 1).all():
        raise HoldfastError(
            f"No row has any of the causes {listing(names)}. Write 1 or yes where a row has one, "
            "or do not name them."
        )
    if not needs_masks:
        _warn_if_never_alone(causes, names)


def _warn_if_never_alone(causes: Codes, names: Sequence[str]) -> None:
    alone = causes[(causes == 0).sum(axis=1) == len(names) - 1]
    if never := [name for name, has in zip(names, alone.T == 1, strict=True) if not has.any()]:
        warn(
            f"No training row has {listing(never)} as its only cause, so weights cannot teach it "
            "or show whether it was learned. --algorithm multicause needs no such rows."
        )
