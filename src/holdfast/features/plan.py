"""Where each feature lies, and how those of numbers, categories and dates are computed.

Such columns are read into *parts*: a number, a category's code, or one of a date's five numbers,
with NaN for a blank. Each feature is one step from one part. NumPy takes those steps for a batch or
for one row, and `export` translates them to ONNX, so a transform is written once.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import Column, PlainColumn
from holdfast.features.date_column import DateColumn
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.number_column import CLIP, LARGEST, NumberColumn
from holdfast.features.views import View


class Ramp(NamedTuple):
    """The part clipped to `low` and `high`, less `zero`, over `unit`. A blank gives 0."""

    place: int
    part: int
    low: float
    high: float
    zero: float
    unit: float


class BlankFlag(NamedTuple):
    place: int
    part: int


class OneHot(NamedTuple):
    """A feature for each code, from `place` on."""

    place: int
    part: int
    codes: int


class Raw(NamedTuple):
    """The part itself, within ±LARGEST, and with `filling` for a blank. That may be NaN."""

    place: int
    part: int
    filling: float


def parts_of(column: Column) -> Sequence[NumberColumn | CategoryColumn]:
    if isinstance(column, DateColumn):
        return column.parts
    return [column] if isinstance(column, PlainColumn) else []


def as_parts(column: PlainColumn, read: Any) -> Floats:
    """What a column read, as [rows, its parts]."""
    if isinstance(column, CategoryColumn):
        read = np.where(read == MISSING, np.nan, read)
    return read.reshape(len(read), len(parts_of(column)))


class FeaturePlan:
    """The scaled view has every column's basic features, and then their extra ones."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.ramps: list[Ramp] = []
        self.flags: list[BlankFlag] = []
        self.one_hots: list[OneHot] = []
        self.raws: list[Raw] = []
        # For each view and column, the places of its features.
        self.places: dict[View, list[Codes]] = {"scaled": [], "raw": []}
        self.basic_width = sum(column.widths[0] for column in columns)
        basic, extra, raw = 0, self.basic_width, 0
        for column in columns:
            widths, raw_width = column.widths, len(parts_of(column)) or column.widths[0]
            self._add_steps(column, basic, extra, raw)
            self.places["scaled"].append(
                np.r_[basic : basic + widths[0], extra : extra + widths[1]]
            )
            self.places["raw"].append(np.arange(raw, raw + raw_width))
            basic, extra, raw = basic + widths[0], extra + widths[1], raw + raw_width
        self.widths: dict[View, int] = {"scaled": extra, "raw": raw}
        seconds = [c.second_width if isinstance(c, EmbeddedColumn) else 0 for c in columns]
        self.widths["second"] = sum(seconds)
        self.places["second"] = np.split(
            np.arange(sum(seconds)), np.cumsum(seconds, dtype=int)[:-1]
        )
        self._ramps, self._flags = _fields(self.ramps, Ramp), _fields(self.flags, BlankFlag)
        self._one_hots, self._raws = _fields(self.one_hots, OneHot), _fields(self.raws, Raw)
        self.number_places = np.concatenate([self._ramps[0], self._flags[0]])
        self.raw_places = self._raws[0]

    def _add_steps(self, column: Column, basic: int, extra: int, raw: int) -> None:
        for number, own in enumerate(parts_of(column)):
            part = len(self.raws)
            if isinstance(own, CategoryColumn):
                self.one_hots.append(OneHot(basic, part, own.widths[0]))
                self.raws.append(Raw(raw, part, np.nan))
                continue
            centre, reach = own.centre, CLIP * own.scale
            ends = centre - reach, centre + reach
            self.ramps.append(Ramp(basic + number, part, *ends, centre, own.scale or 1.0))
            for place, (low, high) in enumerate(pairwise(own.knots), extra):
                zero = min(max(centre, low), high)
                self.ramps.append(Ramp(place, part, low, high, zero, high - low))
            extra += own.widths[1]
            if own.flags_blanks:
                self.flags.append(BlankFlag(extra - 1, part))
            self.raws.append(Raw(raw + number, part, np.nan if own.flags_blanks else own.filling))

    def owners(self, view: View) -> Codes:
        """For each feature, the position of the column that it comes from."""
        owners = np.empty(self.widths[view], int)
        for position, places in enumerate(self.places[view]):
            owners[places] = position
        return owners

    def numbers(self, parts: Floats) -> Floats:
        """The scaled features at `number_places`."""
        _, part, low, high, zero, unit = self._ramps
        ramps = (np.minimum(np.maximum(parts[:, part], low), high) - zero) / unit
        ramps[np.isnan(ramps)] = 0
        flags = np.isnan(parts[:, self._flags[1]])
        return np.concatenate([ramps, flags], axis=1, dtype=np.float32)

    def ones(self, parts: Floats) -> tuple[Codes, Codes]:
        """The rows and the places at which the features of categories are 1."""
        first, part, _ = self._one_hots
        codes = parts[:, part]
        rows, columns = (codes >= 0).nonzero()
        return rows, first[columns] + codes[rows, columns].astype(int)

    def raw(self, parts: Floats) -> Floats:
        """The raw features at `raw_places`."""
        return np.where(np.isnan(parts), self._raws[2], parts.clip(-LARGEST, LARGEST))

    def matrix(self, view: View, parts: Floats, is_sparse: bool = False) -> Any:
        """[rows, all features], with 0 for those of text and images."""
        shape, is_raw = (len(parts), self.widths[view]), view == "raw"
        places = self.raw_places if is_raw else self.number_places
        values = self.raw(parts) if is_raw else self.numbers(parts)
        ones = (places[:0], places[:0]) if is_raw else self.ones(parts)
        if is_sparse:
            hot = sparse.csr_array((np.ones(len(ones[0]), values.dtype), ones), shape)
            return spread(values, places, shape[1]) + hot
        matrix = np.zeros(shape, values.dtype)
        matrix[:, places], matrix[ones] = values, 1
        return matrix


def spread(block: Any, places: Codes, width: int) -> sparse.csr_array:
    """A sparse matrix with the block's columns at these places."""
    block = sparse.csr_array(block)
    columns = places.astype(np.int32)[block.indices]
    return sparse.csr_array((block.data, columns, block.indptr), (block.shape[0], width))


def _fields(steps: Sequence[Any], kind: Any) -> list[np.ndarray]:
    """Each field of some steps as an array."""
    types = kind.__annotations__.values()
    return [np.array([step[n] for step in steps], own) for n, own in enumerate(types)]
