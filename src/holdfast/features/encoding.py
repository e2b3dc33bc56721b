"""A whole table as one feature matrix in each view, with the basic features first."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError, listing, warn
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import Column, PlainColumn, fit_column
from holdfast.features.embedded import Embedded, EmbeddedColumn
from holdfast.features.number_column import NumberColumn
from holdfast.features.plan import FeaturePlan, as_parts, spread
from holdfast.features.pretrained.embedding import Runner
from holdfast.features.text import TextColumn
from holdfast.features.views import Features, Parts, View, Views
from holdfast.tables.cells import text_of
from holdfast.tables.inputs import require, respell

ROWS_PER_CHUNK = 8192

# Past this many columns (pixels, embeddings), curves for each cost more than they bring.
_MOST_CURVED_COLUMNS = 64
_SPARSE_FROM_WIDTH = 512
_SPARSE_BELOW_DENSITY = 0.1
# Fitting a column has embedded its rows already.
_FROM_CACHE = Runner()
_ROWS_FOR_BLANKS = 1000
# New rows that are all blank draw a warning if training's blanks make that less likely than this.
_CHANCE_OF_BLANKS = 0.05
_MOST_DOUBTS = 8


@dataclass(frozen=True)
class TableEncoder:
    columns: list[Column]
    # By name, the share of training rows that were blank, where that is known.
    blank_shares: dict[str, float] = field(default_factory=dict)
    kind: Literal["table"] = "table"

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame,
        text: Collection[str] = (),
        embedded: Mapping[str, Callable[[pd.Series], EmbeddedColumn]] | None = None,
        types: Mapping[str, str] | None = None,
    ) -> "TableEncoder":
        plain = partial(fit_column, curved=table.shape[1] <= _MOST_CURVED_COLUMNS)
        special: dict[str, Callable[[pd.Series], Column]] = {
            **{name: partial(plain, kind=kind) for name, kind in (types or {}).items()},
            **dict.fromkeys(text, TextColumn.fit),
            **(embedded or {}),
        }
        # Sorted, so that the order of the user's columns has no effect on the model.
        columns = [special.get(name, plain)(table[name]) for name in sorted(table.columns)]
        sample = table.iloc[:: len(table) // _ROWS_FOR_BLANKS + 1]
        shares = {c.name: round(np.mean([*_blanks(c, sample[c.name])]).item(), 3) for c in columns}
        return cls(columns, shares)

    @property
    def embedded(self) -> list[EmbeddedColumn]:
        return [column for column in self.columns if isinstance(column, EmbeddedColumn)]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def kinds(self) -> dict[str, str]:
        return {c.name: c.medium if isinstance(c, EmbeddedColumn) else c.kind for c in self.columns}

    @cached_property
    def plan(self) -> FeaturePlan:
        return FeaturePlan(self.columns)

    def widths(self, view: View) -> tuple[int, int]:
        """How many basic features a view has, and how many in all."""
        width = self.plan.widths[view]
        return self.plan.basic_width if view == "scaled" else width, width

    def views(self, table: pd.DataFrame) -> Views:
        return self.views_of(self.read(table))

    def read(self, table: pd.DataFrame, runner: Runner = _FROM_CACHE) -> list[Any]:
        """What each column makes of its cells."""
        return self._read(self._own(table), runner)

    def views_of(self, read: list[Any]) -> Views:
        return Views(partial(self._encode_all, read, len(read[0]) if read else 0))

    def read_new(self, table: pd.DataFrame, runner: Runner = _FROM_CACHE) -> list[Any]:
        """As `read`, but rows that are unlike training's draw a warning."""
        table = self._own(table)
        read = self._read(table, runner)
        self._warn_of_doubts(table, read)
        return read

    def stream(self, table: pd.DataFrame, runner: Runner = _FROM_CACHE) -> Iterator[Views]:
        """The views of new rows, a chunk at a time."""
        if not len(self._own(table)):
            return iter(())
        read = self.read_new(table, runner)
        return (Views(partial(self._encode, read, run)) for run in _runs(len(table)))

    def are_blanks_odd(self, name: str, rows: int) -> bool:
        """Whether so many rows, all blank in this column, would be unlike training."""
        return self.blank_shares.get(name, 0.5) ** rows < _CHANCE_OF_BLANKS

    @property
    def raw_categories(self) -> list[int]:
        """Which of the raw features are codes of categories."""
        return [self.plan.raws[step.part].place for step in self.plan.one_hots]

    def embedded_spans(self) -> list[tuple[EmbeddedColumn, slice]]:
        """Where each embedding lies among the features."""
        ends = np.cumsum([column.widths[0] for column in self.columns]).tolist()
        spans = zip(self.columns, map(slice, [0, *ends], ends), strict=True)
        return [(column, span) for column, span in spans if isinstance(column, EmbeddedColumn)]

    def basic_places(self, *kinds: str) -> Codes:
        """Those of the basic features that columns of these kinds give."""
        owners = self.plan.owners("scaled")[: self.plan.basic_width]
        return np.flatnonzero(np.isin([*self.kinds.values()], kinds)[owners] if len(owners) else [])

    def parts(self, table: pd.DataFrame) -> Parts:
        """A run of characters may come from many words, so it is a part of its own."""
        basics, extras, numeric, used = [], [], [], 0
        for column in self.columns:
            basic, extra = column.widths
            if isinstance(column, TextColumn):
                basics.append(used + column.word_numbers())
                extras.append(np.tile(used + basic + np.arange(extra), (2, 1)))
                used += basic + extra
            elif isinstance(column, EmbeddedColumn):
                basics.append(np.tile(used + np.arange(basic), (2, 1)))
                used += basic
            else:
                basics.append(np.full((2, basic), used))
                extras.append(np.full((2, extra), used))
                used += 1
            numeric += [isinstance(column, NumberColumn | EmbeddedColumn)] * basic
        return Parts(np.hstack([*basics, *extras]), np.flatnonzero(numeric))

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        table = respell(table, self.names)
        # No rows need no header either.
        require(table, self.names if any(table.shape) else [], "the model was trained on")
        return table

    def _read(self, table: pd.DataFrame, runner: Runner) -> list[Any]:
        return [_read(column, table[column.name], runner) for column in self.columns]

    def _warn_of_doubts(self, table: pd.DataFrame, read: list[Any]) -> None:
        blank, doubts = [], {}
        for column, values in zip(self.columns, read, strict=True):
            cells = table[column.name]
            if self.are_blanks_odd(column.name, len(table)) and all(_blanks(column, cells)):
                blank.append(column.name)
            if not isinstance(column, TextColumn | EmbeddedColumn):
                doubts[column.name] = column.doubt(cells, values)
        if blank:
            warn(
                f"Column {listing(blank)} is missing in every row, unlike in training. It "
                "is read as a missing value or a usual value, so check the export."
            )
        doubted = [name for name, doubt in doubts.items() if doubt]
        for name in doubted[:_MOST_DOUBTS]:
            warn(str(doubts[name]))
        if rest := doubted[_MOST_DOUBTS:]:
            warn(f"The values of {listing(rest)} are unlike those in training too.")

    def _encode(self, read: list[Any], run: slice, view: View) -> Features:
        if view == "second":
            seconds = [own.second[run] for own in read if isinstance(own, Embedded)]
            is_sparse = any(map(sparse.issparse, seconds))
            joined = sparse.hstack(seconds, format="csr") if is_sparse else np.hstack(seconds)
            return Features(joined, joined.shape[1])
        parts, blocks = list[Floats]([np.empty((len(read[0][run]), 0))]), list[Any]()
        for column, values, places in zip(self.columns, read, self.plan.places[view], strict=True):
            if isinstance(column, PlainColumn):
                parts.append(as_parts(column, values[run]))
            elif view == "raw":
                blocks.append((column.raw(values[run]), places))
            else:
                own = np.split(places, [column.widths[0]])
                blocks += zip(column.encode(values[run]), own, strict=True)
        matrix = self.plan.matrix(view, np.hstack(parts), self._is_sparse(view))
        for block, places in blocks:
            if sparse.issparse(matrix):
                matrix = matrix + spread(block, places, matrix.shape[1]).astype(matrix.dtype)
            else:
                matrix[:, places] = block.toarray() if sparse.issparse(block) else block
        return Features(matrix, self.widths(view)[0])

    def _encode_all(self, read: list[Any], rows: int, view: View) -> Features:
        """Chunk by chunk, so that no more than the result is held at once."""
        first = next(chunks := (self._encode(read, run, view) for run in _runs(rows)))
        matrices = (chunk.matrix for chunk in chain([first], chunks))
        if sparse.issparse(first.matrix):
            return first._replace(matrix=sparse.vstack(list(matrices), format="csr"))
        joined = np.empty((rows, first.matrix.shape[1]), dtype=first.matrix.dtype)
        for run, matrix in zip(_runs(rows), matrices, strict=True):
            joined[run] = matrix
        return first._replace(matrix=joined)

    def _is_sparse(self, view: View) -> bool:
        """It depends on the columns alone, so all chunks agree."""
        has_text = any(isinstance(column, TextColumn) for column in self.columns)
        if view == "raw":
            return has_text
        width = self.plan.widths[view]
        stored = width - sum(max(step.codes - 1, 0) for step in self.plan.one_hots)
        return width >= _SPARSE_FROM_WIDTH and (has_text or stored < _SPARSE_BELOW_DENSITY * width)


@dataclass(frozen=True)
class SparseEncoder:
    """A sparse matrix stays as it is, but for large columns, which shrink into [-1, 1]."""

    scales: list[float]
    kind: Literal["sparse"] = "sparse"

    @classmethod
    def fit(cls, matrix: sparse.csr_array) -> "SparseEncoder":
        return cls(abs(matrix).max(axis=0).toarray().ravel().clip(min=1).tolist())

    @property
    def names(self) -> list[str]:
        return []

    @property
    def kinds(self) -> dict[str, str]:
        return {}

    def widths(self, view: View) -> tuple[int, int]:
        return len(self.scales), len(self.scales)

    def views(self, matrix: sparse.csr_array) -> Views:
        if not np.isfinite(matrix.data).all():
            raise HoldfastError("The sparse matrix holds NaN or infinite values. Replace them.")
        return Views.of(sparse.csr_array(matrix / np.array(self.scales), dtype=np.float32))

    def stream(self, matrix: sparse.csr_array) -> Iterator[Views]:
        return (self.views(matrix[run]) for run in _runs(matrix.shape[0]))

    def parts(self, matrix: sparse.csr_array) -> Parts:
        return Parts.of_matrix(matrix)


def _read(column: Column, values: pd.Series, runner: Runner) -> Any:
    return (
        column.read(values, runner) if isinstance(column, EmbeddedColumn) else column.read(values)
    )


def _blanks(column: Column, cells: pd.Series) -> Iterator[bool]:
    if cells.dtype.kind in "biufmM":
        return iter(cells.isna().to_numpy())
    values = set(column.values) if isinstance(column, CategoryColumn) else ()
    return (text_of(cell) is None and text_of(cell, True) not in values for cell in cells)


def _runs(rows: int) -> Iterator[slice]:
    return (slice(start, start + ROWS_PER_CHUNK) for start in range(0, rows, ROWS_PER_CHUNK))
