"""Predicting a table a part at a time, so that its features are never all in memory."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from holdfast.api.base import InvariantEstimator
from holdfast.base.groups import MISSING
from holdfast.cli.reading import with_image_paths
from holdfast.errors import HoldfastError, HoldfastWarning, noting, warn
from holdfast.tables.cells import factorize, spelling
from holdfast.tables.inputs import (
    as_names,
    as_table,
    loose,
    require,
    respell,
    select,
    without_unused_twins,
)
from holdfast.tables.kinds import declare_types
from holdfast.tables.sampling import Sampler, Strata, joined
from holdfast.tables.writing import prediction_table

if TYPE_CHECKING:
    from holdfast.diagnostics.evaluation import Streamed

Parts = Iterable[pd.DataFrame]

# Past this, a sample's figures are as good, and memory stays bounded.
MOST_SCORED_ROWS = 2_000_000
_ROWS_TO_EXPLAIN = 100_000
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\(and the like[^)]*\)|and \d+ more|[\d\W]""")


def predicted_parts(
    model: InvariantEstimator,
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


def label_types(model: InvariantEstimator) -> Mapping[str, str]:
    """A class such as NA is a label only in a column of categories."""
    label = model._stored.label_column
    has_blank_word = any(spelling(name) is None for name in getattr(model, "classes_", ()))
    is_category = has_blank_word or (model.types or {}).get(label) == "category"
    return {label: "category"} if is_category else {}


def stream_labelled(
    model: InvariantEstimator,
    parts: Parts,
    path: Path,
    strata: Strata,
    required: Mapping[str, Sequence[str]],
    coverage: float | None,
    rival: Any,
) -> tuple[pd.DataFrame, "Streamed", pd.DataFrame | None]:
    """The columns of `strata`, and what the model and the rival predict for the labelled rows.

    `required` has the columns that must be there, by their purpose. `rival` is another model, its
    predictions, or None.
    """
    from holdfast.diagnostics.evaluation import Predicted, Streamed, predict

    trained, label, read = model._model, strata.label, 0
    # A rival's file may have a key to check the order by, and unused weights draw a warning.
    beside = [*strata.names, *getattr(rival, "columns", ()), *as_names(model._stored.weight_column)]
    scored = Sampler(strata, MOST_SCORED_ROWS, 0)
    explained = Sampler(Strata(label, is_as_written=True), _ROWS_TO_EXPLAIN, 0)
    found: list[tuple[pd.DataFrame, Predicted]] = []

    def still_held() -> list[tuple[pd.DataFrame, Predicted]]:
        is_held = np.zeros(read + 1, bool)
        is_held[scored.held] = True
        return [(own[kept := is_held[own.index]], ours.take(kept)) for own, ours in found]

    with each_warning_once(trained.encoder.names) as counted, noting() as notes:
        for part in counted(parts):
            if not len(part):
                raise HoldfastError(f"{path} has no rows of data.")
            part = without_unused_twins(part, [*strata.names, *trained.encoder.names])
            part, read = as_table(respell(part, [label])), read + len(part)
            for purpose, names in {"is the label": [label], **required}.items():
                require(respell(part, names), names, purpose)
            scored.add(part.loc[:, part.columns.map(loose).isin([*map(loose, beside)])])
            cells = declare_types(part[[label]], label_types(model))[label]
            rows = with_image_paths(
                part[factorize(cells)[0] != MISSING], as_names(model.image), path
            )
            explained.add(rows)
            rows = rows.drop(columns=label)
            theirs = (
                rival._as_a_rival(rows, model)
                if isinstance(rival, InvariantEstimator)
                else rows[[]]
            )
            found.append((theirs, predict(trained, model._reader(rows), coverage)))
            if sum(len(own) for own, _ in found) > 1.6 * MOST_SCORED_ROWS:
                found = still_held()
    table, weights, drawn_from, _ = scored.sample()
    if drawn_from:
        notes.append(
            f"The figures and the counts of rows are those of {len(table):,} of the "
            f"{drawn_from:,} rows, weighted to stand for them all."
        )
        warn(notes[-1])
    theirs, predicted = zip(*(still_held() if read > MOST_SCORED_ROWS else found), strict=True)
    if isinstance(rival, InvariantEstimator):
        rival = joined(theirs)
    elif rival is not None and len(rival) == read:
        rival = rival.loc[joined(theirs).index]
    sample = explained.sample().table
    sample = sample[sample.index.isin(table.index)].drop(columns=label)
    return table, Streamed(Predicted.joined([*predicted]), sample, notes, weights), rival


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
