"""A command's table, whole or as a sample, with its image paths made to work from here."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from holdfast.errors import HoldfastError
from holdfast.features.embedded import items_of
from holdfast.tables.inputs import as_names, respell
from holdfast.tables.kinds import declare_types
from holdfast.tables.labelled import split_labels
from holdfast.tables.reading import read_parts, read_table
from holdfast.tables.sampling import Sample, Sampler, Strata

if TYPE_CHECKING:
    from holdfast.api.base import InvariantEstimator


def read_rows(
    path: Path,
    images: Sequence[str] | None,
    encoding: str | None,
    separator: str | None,
    needed: Sequence[str] = (),
) -> pd.DataFrame:
    """`needed` are the columns that the command will ask for."""
    table = read_table(path, encoding, separator, [*needed, *(images or [])])
    return with_image_paths(table, images, path)


def with_image_paths(table: pd.DataFrame, images: Sequence[str] | None, path: Path) -> pd.DataFrame:
    table = respell(table, images or []).copy(deep=False)
    for name in set(images or []) & set(table.columns[~table.columns.duplicated(keep=False)]):
        table[name] = [item and str(path.parent / item) for item in items_of(table[name], "image")]
    return table


def read_labelled(
    path: Path,
    label: str,
    images: Sequence[str] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    needed: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    table = read_rows(path, images, encoding, separator, [label, *needed])
    return labelled(table, path, label, types)


def labelled(
    table: pd.DataFrame, path: Path, label: str, types: Mapping[str, str] | None
) -> tuple[pd.DataFrame, pd.Series]:
    if not len(table):
        raise HoldfastError(f"{path} has no rows of data.")
    of_label = {name: kind for name, kind in (types or {}).items() if name == label}
    return split_labels(declare_types(table, of_label), label)


def read_training(
    path: Path,
    model: "InvariantEstimator",
    label: str,
    weight: str | None,
    most_rows: int | None,
    encoding: str | None,
    separator: str | None,
) -> Sample:
    from holdfast.api.arguments import checked_spec

    # A pipe can be read only once.
    is_pipe = isinstance(model.graph, Path) and not model.graph.is_file()
    arguments = model.get_params() | ({"graph": None} if is_pipe else {})
    spec = checked_spec(arguments, model._label_kind, label, False)
    roles, nuisances = spec.roles, [*spec.graph.nuisances, *spec.roles.causes]
    is_category = spec.types.get(label) == "category"
    strata = Strata(label, nuisances, roles.subject, roles.time, weight, is_category)
    sampler = Sampler(strata, most_rows, spec.seed)
    needed = [label, *nuisances, *roles.names, *spec.types, *as_names(weight)]
    for part in read_parts(path, encoding, separator, needed):
        sampler.add(part)
    sample = sampler.sample()

    return sample._replace(table=with_image_paths(sample.table, roles.image, path))
