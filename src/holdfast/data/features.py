"""A whole table as one feature matrix, with the basic features first."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.data.columns import Column, Matrix, NumberColumn, fit_column
from holdfast.data.masking import Parts
from holdfast.data.tables import require, respell
from holdfast.data.text import TextColumn
from holdfast.errors import HoldfastError

# Past this many columns (pixels, embeddings), curves for each cost more than they bring.
_MOST_CURVED_COLUMNS = 64
_SPARSE_FROM_WIDTH = 512
_SPARSE_BELOW_DENSITY = 0.1


class Features(NamedTuple):
    """Float32, as an array or a CSR matrix."""

    matrix: Matrix
    basic_width: int


@dataclass(frozen=True)
class TableEncoder:
    columns: list[Column]
    kind: Literal["table"] = "table"

    @classmethod
    def fit(cls, table: pd.DataFrame, text: Collection[str] = ()) -> "TableEncoder":
        curved = table.shape[1] <= _MOST_CURVED_COLUMNS
        # Sorted, so that the order of the user's columns has no effect on the model.
        return cls(
            [
                TextColumn.fit(table[name]) if name in text else fit_column(table[name], curved)
                for name in sorted(table.columns)
            ]
        )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def encode(self, table: pd.DataFrame) -> Features:
        table = respell(table, self.names)
        require(table, self.names, "the model was trained on")
        encoded = [column.encode(table[column.name]) for column in self.columns]
        blocks = [basic for basic, _ in encoded] + [extra for _, extra in encoded]
        return Features(_join(blocks), sum(basic.shape[1] for basic, _ in encoded))

    def parts(self, table: pd.DataFrame) -> Parts:
        """A run of characters may come from many words, so it is a part of its own."""
        basics, extras, numeric, used = [], [], [], 0
        for column in self.columns:
            basic, extra = (block.shape[1] for block in column.encode(table[column.name].iloc[:1]))
            if isinstance(column, TextColumn):
                basics.append(used + column.word_numbers())
                extras.append(np.tile(used + basic + np.arange(extra), (2, 1)))
                used += basic + extra
            else:
                basics.append(np.full((2, basic), used))
                extras.append(np.full((2, extra), used))
                used += 1
            numeric += [isinstance(column, NumberColumn)] * basic
        return Parts(np.hstack([*basics, *extras]), np.flatnonzero(numeric))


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

    def encode(self, matrix: sparse.csr_array) -> Features:
        if not np.isfinite(matrix.data).all():
            raise HoldfastError("The sparse matrix holds NaN or infinite values. Replace them.")
        scaled = sparse.csr_array(matrix / np.array(self.scales), dtype=np.float32)
        return Features(scaled, len(self.scales))

    def parts(self, matrix: sparse.csr_array) -> Parts:
        return Parts.of_matrix(matrix)


def _join(blocks: list[Matrix]) -> Matrix:
    blocks = [block for block in blocks if block.shape[1]] or blocks[:1]
    rows, width = blocks[0].shape[0], sum(block.shape[1] for block in blocks)
    # `size` counts the stored values of a sparse block, and all values of a dense one.
    stored = sum(block.size for block in blocks)
    if width >= _SPARSE_FROM_WIDTH and stored < _SPARSE_BELOW_DENSITY * rows * width:
        parts = [sparse.csr_array(block, dtype=np.float32) for block in blocks]
        return sparse.hstack(parts, format="csr")
    parts = [block.toarray() if sparse.issparse(block) else block for block in blocks]
    return np.hstack(parts, dtype=np.float32)
