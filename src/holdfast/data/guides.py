"""Attribute and environment columns as codes. A blank is MISSING, wherever it comes from."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from holdfast.data.values import factorize, looks_numeric, to_numbers
from holdfast.errors import HoldfastError, warn
from holdfast.groups import MISSING, Codes

MAX_VALUES = 1000

_ALWAYS_DISCRETE = 20
_ROWS_PER_WHOLE_NUMBER = 100
_BINS = 5


@dataclass(frozen=True)
class Guide:
    name: str
    # For a quantity, where one bin ends and the next begins.
    edges: list[float]

    @classmethod
    def fit(cls, column: pd.Series, may_bin: bool = True) -> "Guide":
        name = str(column.name)
        codes, values = factorize(column)
        rows = int((codes != MISSING).sum())
        if looks_numeric(column) and len(values) > _ALWAYS_DISCRETE and may_bin:
            numbers = to_numbers(column)[codes != MISSING]
            if (numbers % 1).any() or rows < _ROWS_PER_WHOLE_NUMBER * len(values):
                shares = np.arange(1, _BINS) / _BINS
                # Even where most rows are at the maximum, the others must be set apart from them.
                last = numbers[numbers < numbers.max()].max()
                edges = np.unique(np.quantile(numbers, shares, method="lower").clip(max=last))
                warn(
                    f"{name!r} has {len(values)} different numbers, so it is treated as a quantity "
                    f"and cut into {len(edges) + 1} bins. If they are codes, put a letter in them."
                )
                return cls(name, edges.tolist())
        if len(values) > MAX_VALUES or len(values) > max(rows / 2, _ALWAYS_DISCRETE):
            raise HoldfastError(
                f"{name!r} has {len(values)} different values in {rows} rows: too many to form "
                f"groups (at most {MAX_VALUES}, with two rows each on average). Merge them."
            )
        return cls(name, [])

    def encode(self, column: pd.Series) -> tuple[Codes, list[str]]:
        """Each row's code, and what the codes stand for."""
        if not self.edges:
            return factorize(column)
        numbers = to_numbers(column)
        codes = np.where(np.isnan(numbers), MISSING, np.searchsorted(self.edges, numbers))
        middle = [f"over {low:g}, up to {high:g}" for low, high in pairwise(self.edges)]
        return codes, [f"up to {self.edges[0]:g}", *middle, f"over {self.edges[-1]:g}"]
