"""Predicting a file part by part, so that memory does not grow with it."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from holdfast.cli.reading import with_image_paths
from holdfast.errors import HoldfastError, HoldfastWarning, listing, quietly
from holdfast.tables.inputs import select
from holdfast.tables.writing import prediction_table

if TYPE_CHECKING:
    from holdfast.api.base import InvariantEstimator

Parts = Iterable[pd.DataFrame]

_WITNESSES = 200
_TOLERANCE = 1e-4
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\(and the like[^)]*\)|and \d+ more|[\d\W]""")


def predicted_parts(
    model: "InvariantEstimator",
    parts: Parts,
    path: Path,
    threshold: float | None,
    copied: Sequence[str],
) -> Iterator[pd.DataFrame]:
    """One value can settle what the others in its column mean, as 13/02 does for 01/02.

    So some earlier rows are read again with each part, and must keep their predictions.
    """
    witnesses: pd.DataFrame | None = None
    expected: np.ndarray = np.empty(0)
    for part in parts:
        beside = select(part, copied, "--with names")
        table = with_image_paths(part, model.get_params()["image"], path)
        rows = table if witnesses is None else _together(witnesses, table)
        scores, decisions = model._predictions(rows, threshold)
        own = slice(len(expected), None)
        if witnesses is not None and not np.allclose(
            scores[: own.start], expected, _TOLERANCE, _TOLERANCE
        ):
            raise _misread(model, witnesses, table, path)
        yield prediction_table(
            scores[own], decisions[own], getattr(model, "classes_", None), beside
        )
        kept = np.union1d(np.arange(min(len(rows), _WITNESSES // 2)), _spread(len(rows)))
        witnesses, expected = rows.iloc[kept], scores[kept]


def _spread(rows: int) -> np.ndarray:
    return np.arange(0, rows, 2 * rows // _WITNESSES + 1)


def _together(witnesses: pd.DataFrame, part: pd.DataFrame) -> pd.DataFrame:
    rows = pd.concat([witnesses, part])
    rows.attrs = part.attrs
    return rows


def _misread(
    model: "InvariantEstimator", witnesses: pd.DataFrame, part: pd.DataFrame, path: Path
) -> HoldfastError:
    encoder: Any = model._model.encoder
    with quietly():
        alone, together = map(encoder.read, (witnesses, _together(witnesses, part)))
    names = [
        name
        for name, before, after in zip(encoder.names, alone, together, strict=True)
        if not pd.DataFrame(before).equals(pd.DataFrame(after[: len(before)]))
    ]
    return HoldfastError(
        f"From data row {part.index[0]} of {path}, the values of {listing(names) or 'a column'} "
        "call for another reading than those before. Write all numbers like 1234.5, and all dates "
        "like 2024-01-31."
    )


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
