"""A command's table, whole or in parts, with its image paths made to work from here."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from holdfast.errors import HoldfastError, HoldfastWarning
from holdfast.features.embedded import items_of
from holdfast.tables.inputs import respell, select
from holdfast.tables.kinds import declare_types
from holdfast.tables.labelled import split_labels
from holdfast.tables.reading import read_table
from holdfast.tables.writing import prediction_table

if TYPE_CHECKING:
    from holdfast.api.base import InvariantEstimator

if TYPE_CHECKING:
    from holdfast.api.base import InvariantEstimator


Parts = Iterable[pd.DataFrame]

_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\(and the like[^)]*\)|and \d+ more|[\d\W]""")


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


def declared_columns(model: "InvariantEstimator", label: str) -> list[str]:
    """Those that the arguments name. A graph file is left unread, since it may be a pipe."""
    from holdfast.api.arguments import checked_spec

    spec = checked_spec(model.get_params() | {"graph": None}, model._label_kind, label, False)
    return [*spec.graph.nuisances, *spec.roles.names, *spec.roles.causes, *spec.types]


def predicted_parts(
    model: "InvariantEstimator",
    parts: Parts,
    path: Path,
    threshold: float | None,
    coverage: float | None,
    copied: Sequence[str],
) -> Iterator[pd.DataFrame]:
    if threshold is not None and coverage is not None:
        raise HoldfastError("Sets are sized for the saved decision rule. Leave out --threshold.")
    for part in parts:
        beside = select(part, copied, "--with names")
        table = with_image_paths(part, model.get_params()["image"], path)
        if coverage is None:
            predictions, sets = model._predictions(table, threshold), pd.DataFrame()
        else:
            predictions, found = model._model.predict_sets(model._reader(table), coverage)
            sets = model._set_table(found.astype(int) if found.dtype == bool else found)
        yield prediction_table(*predictions, getattr(model, "classes_", None), sets, beside)


@contextmanager
def each_warning_once(columns: Sequence[str]) -> Iterator[Callable[[Parts], Parts]]:
    """Shows only the first of a kind about a column. Pass the parts through what this gives."""
    show, seen, place = warnings.showwarning, set(), ""

    def counted(parts: Parts) -> Parts:
        nonlocal place
        for part, following in pairwise(chain(parts, [None])):
            assert part is not None
            if place or following is not None:
                place = f" (Seen in rows {part.index[0]} to {part.index[-1]}; others may be alike.)"
            yield part

    def show_first(message: Any, category: type[Warning], *where: Any, **more: Any) -> None:
        text = str(message)
        kind = _PARTICULARS.sub("", text), *(name for name in columns if repr(name) in text)
        if category is not HoldfastWarning or not place or kind not in seen:
            show(text + place, category, *where, **more)
        seen.add(kind)

    with warnings.catch_warnings():
        warnings.showwarning = show_first
        yield counted
