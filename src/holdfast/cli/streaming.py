"""Predicting a file part by part, so that memory does not grow with it."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from holdfast.cli.reading import with_image_paths
from holdfast.errors import HoldfastWarning
from holdfast.tables.inputs import select
from holdfast.tables.writing import prediction_table

if TYPE_CHECKING:
    from holdfast.api.base import InvariantEstimator

Parts = Iterable[pd.DataFrame]

_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\(and the like[^)]*\)|and \d+ more|[\d\W]""")


def predicted_parts(
    model: "InvariantEstimator",
    parts: Parts,
    path: Path,
    threshold: float | None,
    copied: Sequence[str],
) -> Iterator[pd.DataFrame]:
    for part in parts:
        beside = select(part, copied, "--with names")
        table = with_image_paths(part, model.get_params()["image"], path)
        scores, decisions = model._predictions(table, threshold)
        yield prediction_table(scores, decisions, getattr(model, "classes_", None), beside)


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
