"""One row from a dict as features, with all its numbers encoded at once.

This only saves time. It gives up on any row that could draw a warning or an error, or be read in
more than one way, and `TableEncoder` then reads that row.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError, quietly
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import Column
from holdfast.features.encoding import TableEncoder
from holdfast.features.number_column import CLIP, NumberColumn
from holdfast.features.views import View

_NUMBERS = frozenset({bool, int, float, np.int32, np.int64, np.float32, np.float64, type(None)})
_MOST_REMEMBERED = 20_000


class _Entries(NamedTuple):
    """What a cell puts into the row, which holds the scaled view and then the raw one."""

    places: list[int]
    values: list[float]


class RecordEncoder:
    def __init__(self, encoder: TableEncoder) -> None:
        self._encoder, (basic, self._scaled_width) = encoder, encoder.widths("scaled")
        self._width = self._scaled_width + encoder.widths("raw")[1]
        starts, self._places = np.array([0, basic, self._scaled_width]), dict[str, Codes]()
        for column in encoder.columns:
            widths = [*column.widths, replace(encoder, columns=[column]).widths("raw")[1]]
            self._places[column.name] = np.concatenate([*map(np.arange, starts, starts + widths)])
            starts = starts + widths
        self._numbers = _Numbers([*filter(_is_plain, encoder.columns)], self._places, encoder)
        self._others = [column for column in encoder.columns if not _is_plain(column)]
        self._remembered: dict[tuple[str, type, Any], _Entries | None] = {}
        self._known: dict[tuple[str, type, Any], _Entries] = {
            (column.name, str, value): _Entries(places, [1, code])
            for column in self._others
            if isinstance(column, CategoryColumn)
            for code, value in enumerate(column.values)
            for places in [self._places[column.name][[code, -1]].tolist()]
        }

    @staticmethod
    def suits(encoder: TableEncoder) -> bool:
        return set(encoder.kinds.values()) <= {"number", "category", "date"}

    def encode(self, record: Mapping[str, Any]) -> dict[View, Floats] | None:
        row, places, values = np.zeros(self._width), list[int](), list[float]()
        try:
            if not self._numbers.fill(row, record):
                return None
            for column in self._others:
                if (entries := self._entries(column, record[column.name])) is None:
                    return None
                places += entries.places
                values += entries.values
        except (KeyError, OverflowError):
            return None
        row[places] = values
        # Networks were trained on single precision.
        scaled = row[: self._scaled_width].astype(np.float32).astype(float)
        return {"scaled": scaled, "raw": row[self._scaled_width :]}

    def _entries(self, column: Column, cell: Any) -> _Entries | None:
        if not (isinstance(cell, str) or type(cell) in _NUMBERS):
            # Times in different zones can be equal, and a list is no key.
            return self._read(column, cell) if pd.api.types.is_scalar(cell) else None
        key = column.name, type(cell), cell if cell == cell else None
        if (found := self._known.get(key) or self._remembered.get(key)) or key in self._remembered:
            return found
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._remembered.clear()
        found = self._remembered[key] = self._read(column, cell)
        return found

    def _read(self, column: Column, cell: Any) -> _Entries | None:
        alone = replace(self._encoder, columns=[column])
        try:
            with quietly() as notes:
                (views,) = alone.stream(pd.DataFrame([{column.name: cell}]))
        except HoldfastError:
            return None
        scaled, raw = views["scaled"].matrix, views["raw"].matrix
        values = np.append(scaled.toarray() if hasattr(scaled, "toarray") else scaled, raw)
        filled = np.flatnonzero(values)
        places = self._places[column.name][filled]
        return None if notes else _Entries(places.tolist(), values[filled].tolist())


def _is_plain(column: Column) -> TypeGuard[NumberColumn]:
    return isinstance(column, NumberColumn) and not (column.notation and column.notation.unit)


class _Numbers:
    """`NumberColumn`'s `encode` and `raw`, across columns in place of rows."""

    def __init__(
        self, columns: list[NumberColumn], places: Mapping[str, Codes], encoder: TableEncoder
    ) -> None:
        self._names = [column.name for column in columns]
        self._low, self._high = np.reshape([column.undoubted for column in columns], (-1, 2)).T
        self._is_odd = np.array([encoder.are_blanks_odd(name, 1) for name in self._names], bool)
        self._centre = np.array([column.centre for column in columns])
        self._scale = np.array([column.scale or np.inf for column in columns])
        self._varies = np.isfinite(self._scale)
        self._flags = np.array([column.flags_blanks for column in columns], bool)
        self._raw_blank = np.where(self._flags, np.nan, self._centre)
        pieces = [max(len(column.knots) - 1, 0) for column in columns]
        self._of_piece = np.repeat(np.arange(len(columns)), pieces)
        self._starts = np.array([knot for column in columns for knot in column.knots[:-1]])
        self._lengths = np.array([size for column in columns for size in np.diff(column.knots)])
        self._at_centre = self._pieces(self._centre)
        own = [places[name] for name in self._names]
        self._places = np.array(
            [
                *(found[0] for found in own),
                *(
                    place
                    for found, n in zip(own, pieces, strict=True)
                    for place in found[1 : 1 + n]
                ),
                *(found[-2] for found, flags in zip(own, self._flags, strict=True) if flags),
                *(found[-1] for found in own),
            ],
            int,
        )

    def fill(self, row: Floats, record: Mapping[str, Any]) -> bool:
        cells = [record[name] for name in self._names]
        if not _NUMBERS.issuperset(map(type, cells)):
            return False
        numbers = np.array(cells, float)
        blank = np.isnan(numbers)
        if ((numbers < self._low) | (numbers > self._high) | (blank & self._is_odd)).any():
            return False
        filled = np.where(blank, self._centre, numbers * self._varies)
        basic = ((filled - self._centre) / self._scale).clip(-CLIP, CLIP)
        raw, pieces = np.where(blank, self._raw_blank, filled), self._pieces(filled)
        row[self._places] = np.concatenate(
            [basic, pieces - self._at_centre, blank[self._flags], raw]
        )
        return True

    def _pieces(self, numbers: Floats) -> Floats:
        return ((numbers[self._of_piece] - self._starts) / self._lengths).clip(0, 1)
