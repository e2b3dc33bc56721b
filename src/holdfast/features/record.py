"""One row from a dict as features, without the cost of a DataFrame.

This only saves time. It gives up on any row that could draw a warning or an error, and
`TableEncoder` then reads that row.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError, quietly
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import Column, PlainColumn
from holdfast.features.encoding import TableEncoder
from holdfast.features.number_column import NumberColumn
from holdfast.features.plan import as_parts, parts_of
from holdfast.features.views import View

_NUMBERS = frozenset({bool, int, float, np.int32, np.int64, np.float32, np.float64, type(None)})
_MOST_REMEMBERED = 20_000


class RecordEncoder:
    def __init__(self, encoder: TableEncoder) -> None:
        self._encoder, numbers = encoder, [*filter(_takes_any_number, encoder.columns)]
        self._numbers = [column.name for column in numbers]
        self._low, self._high = np.reshape([column.undoubted for column in numbers], (-1, 2)).T
        self._is_odd = np.array([encoder.are_blanks_odd(name, 1) for name in self._numbers], bool)
        self._others = [column for column in encoder.columns if not _takes_any_number(column)]
        # From the parts of the numbers and then of the others, to the order of the plan.
        is_other = [not _takes_any_number(c) for c in encoder.columns for _ in parts_of(c)]
        self._order = np.argsort(np.argsort(is_other, kind="stable"))
        self._remembered: dict[tuple[str, type, Any], list[float] | None] = {}
        self._known: dict[tuple[str, type, Any], list[float]] = {
            (column.name, str, value): [code]
            for column in self._others
            if isinstance(column, CategoryColumn)
            for code, value in enumerate(column.values)
        }

    @staticmethod
    def suits(encoder: TableEncoder) -> bool:
        return all(isinstance(column, PlainColumn) for column in encoder.columns)

    def encode(self, record: Mapping[str, Any]) -> dict[View, Floats] | None:
        try:
            cells = [record[name] for name in self._numbers]
            if not _NUMBERS.issuperset(map(type, cells)):
                return None
            for column in self._others:
                if (own := self._parts(column, record[column.name])) is None:
                    return None
                cells += own
            parts = np.array(cells, float)
        except (KeyError, OverflowError):
            return None
        numbers, plan = parts[: len(self._numbers)], self._encoder.plan
        is_doubted = (numbers < self._low) | (numbers > self._high)
        if (is_doubted | (np.isnan(numbers) & self._is_odd)).any():
            return None
        row = parts[None, self._order]
        return {"scaled": plan.matrix("scaled", row)[0].astype(float), "raw": plan.raw(row)[0]}

    def _parts(self, column: Column, cell: Any) -> list[float] | None:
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

    def _read(self, column: Column, cell: Any) -> list[float] | None:
        assert isinstance(column, PlainColumn)
        alone = replace(self._encoder, columns=[column])
        try:
            with quietly() as notes:
                [read] = alone.read_new(pd.DataFrame([{column.name: cell}]))
        except HoldfastError:
            return None
        return None if notes else as_parts(column, read)[0].tolist()


def _takes_any_number(column: Column) -> TypeGuard[NumberColumn]:
    """As it is. A column with a unit, or that never varied, reads a number in its own way."""
    if not isinstance(column, NumberColumn):
        return False
    return bool(column.scale) and not (column.notation and column.notation.unit)
