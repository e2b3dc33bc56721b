"""The scaled features that `TableEncoder` gives, from the matrix of the inputs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.export.graph import Graph
from holdfast.export.inputs import Inputs, Part
from holdfast.features.category_column import CategoryColumn
from holdfast.features.number_column import CLIP, NumberColumn

# A column of more categories is looked up in a network's weights, and not spread into features.
_MOST_SPREAD = 64


class _Ramp(NamedTuple):
    """A number clipped to `low` and `high`, less `zero`, over `unit`. A blank gives 0."""

    place: int
    low: float
    high: float
    zero: float
    unit: float


class _Blank(NamedTuple):
    place: int


class _Code(NamedTuple):
    place: int
    code: int
    codes: int


class ScaledFeatures:
    def __init__(self, graph: Graph, inputs: Inputs) -> None:
        self._graph, self._matrix = graph, inputs.matrix
        basics, extras = ([*map(own, inputs.parts)] for own in (_basic, _extra))
        self._features = [feature for own in (*basics, *extras) for feature in own]

    def __len__(self) -> int:
        return len(self._features)

    def matrix(self, wanted: Codes) -> tuple[str, Codes]:
        """[rows, features] in single precision, and which feature each of its columns is."""
        blocks, order = [], list[int]()
        for kind, block in ((_Ramp, self._ramps), (_Blank, self._blanks), (_Code, self._codes)):
            if own := [number for number in wanted if isinstance(self._features[number], kind)]:
                place, *fields = map(np.array, zip(*(self._features[n] for n in own), strict=True))
                values = self._graph("Gather", self._matrix, place, axis=1)
                blocks.append(self._graph.cast(block(values, fields), np.float32))
                order += own
        return self._graph.beside(blocks), np.array(order)

    def times(self, weights: Floats, columns: Codes, bias: Floats) -> str:
        """The product of some features and their `weights`, plus `bias`, in single precision."""
        graph, padded = self._graph, np.zeros((len(self), weights.shape[1]), np.float32)
        padded[columns] = weights
        spread, terms = [], []
        for number in range(len(self)):
            feature = self._features[number]
            if not isinstance(feature, _Code) or feature.codes <= _MOST_SPREAD:
                spread.append(number)
            elif feature.code == 0:
                terms.append(self._looked_up(feature.place, padded[number:][: feature.codes]))
        if not len(used := np.intersect1d(spread, columns)):
            return graph.total([*terms, bias.astype(np.float32)])
        matrix, order = self.matrix(used)
        return graph.total([graph("Gemm", matrix, padded[order], bias.astype(np.float32)), *terms])

    def _looked_up(self, place: int, weights: Floats) -> str:
        graph = self._graph
        codes = graph("Gather", self._matrix, place, axis=1)
        row = graph.cast(graph("Where", graph("IsNaN", codes), -1.0, codes), int)
        return graph("Gather", np.vstack([weights, 0 * weights[:1]]), row)

    def _ramps(self, values: str, fields: list[Floats]) -> str:
        graph, (low, high, zero, unit) = self._graph, fields
        clipped = graph("Min", graph("Max", values, low), high)
        scaled = graph("Div", graph("Sub", clipped, zero), unit)
        return graph("Where", graph("IsNaN", values), 0.0, scaled)

    def _blanks(self, values: str, _: list[Floats]) -> str:
        return self._graph("IsNaN", values)

    def _codes(self, values: str, fields: list[Floats]) -> str:
        return self._graph("Equal", values, fields[0].astype(float))


def _basic(part: Part) -> Iterator[_Ramp | _Code]:
    column, place = part
    if isinstance(column, CategoryColumn):
        yield from (_Code(place, code, column.widths[0]) for code in range(column.widths[0]))
    else:
        centre, reach = column.centre, CLIP * column.scale
        yield _Ramp(place, centre - reach, centre + reach, centre, column.scale or 1.0)


def _extra(part: Part) -> Iterator[_Ramp | _Blank]:
    column, place = part
    if isinstance(column, NumberColumn):
        for low, high in pairwise(column.knots):
            yield _Ramp(place, low, high, min(max(column.centre, low), high), high - low)
        if column.flags_blanks:
            yield _Blank(place)
