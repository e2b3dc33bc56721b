"""One input for each column, and from those the views that `TableEncoder` gives."""

import warnings
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Floats
from holdfast.export.dates import date_parts
from holdfast.export.graph import ML, Graph
from holdfast.features.category_column import CategoryColumn
from holdfast.features.date_column import DateColumn
from holdfast.features.number_column import CLIP, LARGEST, NumberColumn
from holdfast.features.views import View
from holdfast.tables.cells import BLANKS
from holdfast.tables.numerals import TRUTHS

PlainColumn = NumberColumn | CategoryColumn | DateColumn

# A column of more categories is looked up in a network's weights, and not spread into features.
_MOST_SPREAD = 64


class _Number(NamedTuple):
    column: NumberColumn
    values: str


class _Category(NamedTuple):
    column: CategoryColumn
    # MISSING for a value that has no feature.
    codes: str


class _Block(NamedTuple):
    """Neighbouring scaled features: a matrix, or else the codes that they are one-hot for."""

    width: int
    tensor: str
    is_codes: bool = False


class Features:
    def __init__(self, graph: Graph, columns: list[PlainColumn]) -> None:
        self._graph = graph
        self._parts = [part for column in columns for part in _read(graph, column)]

    def matrix(self, view: View) -> str:
        """[rows, features]"""
        return self._raw if view == "raw" else self._scaled

    def times(self, weights: Floats, columns: np.ndarray) -> str:
        """The product of some scaled features and their `weights`."""
        graph, widths = self._graph, [block.width for block in self._blocks]
        padded = np.zeros((sum(widths), weights.shape[1]), weights.dtype)
        padded[columns] = weights
        terms, narrow = [], []
        for block, own in zip(self._blocks, np.split(padded, np.cumsum(widths)), strict=False):
            if _is_wide(block):
                # MISSING picks the last row.
                rows = graph.cast(np.vstack([own, 0 * own[:1]]))
                terms.append(graph("Gather", rows, block.tensor))
            else:
                narrow.append(own)
        if narrow:
            terms.append(graph("MatMul", self._narrow, graph.cast(np.vstack(narrow))))
        return graph.total(terms)

    @cached_property
    def _raw(self) -> str:
        graph = self._graph
        return graph.beside([graph.column(_raw(graph, part)) for part in self._parts])

    @cached_property
    def _scaled(self) -> str:
        return self._joined(self._blocks)

    @cached_property
    def _narrow(self) -> str:
        return self._joined([block for block in self._blocks if not _is_wide(block)])

    @cached_property
    def _blocks(self) -> list[_Block]:
        basics, extras = [], []
        for part in self._parts:
            if isinstance(part, _Category):
                basics.append(_Block(part.column.widths[0], part.codes, is_codes=True))
            else:
                basic, *extra = _scaled_number(self._graph, part)
                basics.append(basic)
                extras += extra
        return [block for block in (*basics, *extras) if block.width]

    def _joined(self, blocks: list[_Block]) -> str:
        graph = self._graph
        matrices = [
            graph.cast(graph("Equal", graph.column(tensor), np.arange(width)))
            if is_codes
            else tensor
            for width, tensor, is_codes in blocks
        ]
        # The encoder rounds to single precision, and older trees cut at such values.
        return graph.cast(graph.cast(graph.beside(matrices), np.float32))


def _is_wide(block: _Block) -> bool:
    return block.is_codes and block.width > _MOST_SPREAD


def _read(graph: Graph, column: PlainColumn) -> list[_Number | _Category]:
    if isinstance(column, DateColumn):
        text = graph.input(column.name, str, "a date like 2024-01-31T09:30:00, or empty")
        return list(map(_Number, column.parts, date_parts(graph, column, text)))
    if isinstance(column, CategoryColumn):
        text = graph.input(column.name, str, "a category, or empty")
        return [_Category(column, _codes(graph, column, text))]
    values = graph.input(column.name, float, "a number, or NaN")
    if column.scale == 0:
        values = graph("Where", graph("IsNaN", values), values, 0.0)
    return [_Number(column, values)]


def _codes(graph: Graph, column: CategoryColumn, text: str) -> str:
    """The column itself reads each likely spelling, so that its rules are not written twice."""
    words = {*column.values, *BLANKS, *TRUTHS, "NaN", "NaT"}
    words |= {f"{word}.0" for word in column.values if word.lstrip("-").isdigit()}
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    spellings = sorted({case(word) for word in words for case in cases})
    with warnings.catch_warnings(action="ignore"):
        codes = column.read(pd.Series(spellings, dtype=object))
    # With no delimiter and no splits, this only trims. One row makes sure that there is a field.
    padded = graph("Concat", ["0"], text, axis=0)
    split = graph("StringSplit", padded, maxsplit=0, outputs=2)
    trimmed = graph("Gather", graph("Slice", split, [1], [np.iinfo(np.int64).max]), 0, axis=1)
    table = {"keys_strings": spellings, "values_int64s": codes.tolist(), "default_int64": MISSING}
    return graph("LabelEncoder", trimmed, domain=ML, **table)


def _raw(graph: Graph, part: _Number | _Category) -> str:
    if isinstance(part, _Category):
        return graph("Where", graph("Equal", part.codes, MISSING), np.nan, graph.cast(part.codes))
    column, values = part
    blank = np.nan if column.flags_blanks else column.centre
    return graph("Where", graph("IsNaN", values), blank, graph("Clip", values, -LARGEST, LARGEST))


def _scaled_number(graph: Graph, part: _Number) -> list[_Block]:
    """The basic feature, then the extra ones."""
    column, values = part.column, graph.column(part.values)
    is_blank, knots = graph("IsNaN", values), np.array(column.knots)
    filled = graph("Where", is_blank, column.centre, values)

    def ramp(start: Floats | float, width: Floats | float, low: float, high: float) -> str:
        return graph("Clip", graph("Div", graph("Sub", filled, start), width), low, high)

    blocks = [_Block(1, ramp(column.centre, column.scale or np.inf, -CLIP, CLIP))]
    if len(knots):
        at_centre = ((column.centre - knots[:-1]) / np.diff(knots)).clip(0, 1)
        pieces = graph("Sub", ramp(knots[:-1], np.diff(knots), 0.0, 1.0), at_centre)
        blocks.append(_Block(len(at_centre), pieces))
    return [*blocks, _Block(1, graph.cast(is_blank))] if column.flags_blanks else blocks
