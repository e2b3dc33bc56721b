"""A table that comes in parts, whole if it is small, and else as a weighted sample.

Each row draws its numbers once, and stays while they are under its chances. Chances only fall as
more rows are counted, so one pass is enough, and the weights are exactly their inverses.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Floats
from holdfast.base.seeds import generator
from holdfast.tables.cells import distinct, factorize
from holdfast.tables.inputs import respell

MOST_ROWS, MOST_CELLS = 500_000, 50_000_000

# Of the sample, the share that is dealt out evenly among cells, for the sake of the rare ones.
_FOR_RARE_CELLS = 0.1
# A subject's later rows are drawn one by one, or a few large subjects would be the whole sample.
_ROWS_OF_A_SUBJECT = 1000
# Values are counted by their hashes, so that memory does not grow with their number.
_BUCKETS = 2**20


class Strata(NamedTuple):
    """The columns that a sample must respect."""

    label: str
    # Attributes, causes and the environment.
    nuisances: Sequence[str] = ()
    subject: str | None = None
    time: str | None = None

    @property
    def partitions(self) -> list[tuple[str, ...]]:
        """Each by itself too, since a continuous column leaves no cell with two rows."""
        groups = [(), *((name,) for name in self.nuisances), self.nuisances]
        found = [(self.label, *names) for names in groups]
        return list(dict.fromkeys(found if self.time is None else [*found, (self.time,)]))


class Sample(NamedTuple):
    table: pd.DataFrame
    # How many rows each stands for, or None where all stand for as many.
    weights: pd.Series | None
    # How many rows with a label it was drawn from, or None if it is the whole table.
    drawn_from: int | None


class _Drawn(NamedTuple):
    table: pd.DataFrame
    # [rows, partitions], and each row's number for the usual draw and for that of rare cells.
    cells: np.ndarray
    usual: Floats
    rare: Floats

    def take(self, rows: np.ndarray) -> "_Drawn":
        return self if rows.all() else _Drawn._make(own[rows] for own in self)


class Sampler:
    def __init__(self, strata: Strata, most_rows: int | None, seed: int) -> None:
        self._strata, self._most, self._rng = strata, most_rows, generator(seed, "sample")
        self._salt = self._rng.bytes(8).hex()
        self._whole: list[pd.DataFrame] = []
        self._drawn: list[_Drawn] = []
        self._rows = 0
        self._counts = np.zeros((len(strata.partitions), _BUCKETS), np.int64)
        self._rows_of_subject = np.zeros(_BUCKETS, np.int64)

    def add(self, part: pd.DataFrame) -> None:
        self._most = self._most or min(MOST_ROWS, MOST_CELLS // max(part.shape[1], 1))
        self._whole.append(part)
        if self._drawn or sum(map(len, self._whole)) > self._most:
            self._drawn += map(self._draw, self._whole)
            self._whole.clear()
            if sum(len(own.table) for own in self._drawn) > 1.5 * self._most:
                drawn, (usual, rare) = self._with_chances()
                self._drawn = [drawn.take((drawn.usual < usual) | (drawn.rare < rare))]

    def sample(self) -> Sample:
        if not self._drawn:
            return Sample(joined(self._whole), None, None)
        drawn, (usual, rare) = self._with_chances()
        rare *= rare > usual
        kept = (drawn.usual < usual) | (drawn.rare < rare)
        table, weights = drawn.table[kept], 1 / (1 - (1 - usual) * (1 - rare[kept]))
        is_even = not len(table) or not np.ptp(weights)
        return Sample(table, None if is_even else pd.Series(weights, table.index), self._rows)

    def _with_chances(self) -> tuple[_Drawn, tuple[float, Floats]]:
        """All that is held, with the chance of any row, and each one's for its rarest cell."""
        tables, *arrays = zip(*self._drawn, strict=True)
        drawn, most = _Drawn(joined(tables), *map(np.concatenate, arrays)), self._most or 0
        usual = 1.0 if self._rows <= most else (1 - _FOR_RARE_CELLS) * most / self._rows
        quota = _FOR_RARE_CELLS * most // np.count_nonzero(self._counts, axis=1).clip(min=1)
        rows = np.take_along_axis(self._counts, drawn.cells.T, axis=1)
        return drawn, (usual, (quota[:, None] / rows).max(axis=0).clip(max=1))

    def _draw(self, part: pd.DataFrame) -> _Drawn:
        label, nuisances, subject, time = self._strata
        named = [name for name in (label, *nuisances, subject, time) if name is not None]
        # Whatever else reads the table will name a column that is absent, or there twice.
        columns = respell(part.loc[:, ~part.columns.duplicated()], named).reindex(
            columns=[*{*named}]
        )
        is_labelled = factorize(columns[label], as_written=True)[0] != MISSING
        if not is_labelled.all():
            part, columns = part[is_labelled], columns[is_labelled]
        self._rows += len(part)
        hashes = pd.DataFrame({name: self._hashes(columns[name]) for name in columns})
        cells = np.empty((len(part), len(self._counts)), np.int32)
        for place, names in enumerate(self._strata.partitions):
            cells[:, place] = pd.util.hash_pandas_object(hashes[[*names]], index=False) % _BUCKETS
            self._counts[place] += np.bincount(cells[:, place], minlength=_BUCKETS)
        usual, rare = self._rng.random((2, len(part)))
        if subject is not None:
            bucket = (hashes[subject] % _BUCKETS).astype(np.int64)
            earlier = self._rows_of_subject[bucket] + bucket.groupby(bucket).cumcount()
            usual = np.where(earlier < _ROWS_OF_A_SUBJECT, hashes[subject] / 2.0**64, usual)
            self._rows_of_subject += np.bincount(bucket, minlength=_BUCKETS)
        return _Drawn(part, cells, usual, rare)

    def _hashes(self, column: pd.Series) -> np.ndarray:
        codes, values = distinct(column)
        texts = np.array([*map(str, values), ""], object)
        return pd.util.hash_array(texts, hash_key=self._salt, categorize=False)[codes]


def joined(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """As if they had been read at once."""
    if len(parts := list(parts)) == 1:
        return parts[0]
    table = pd.concat(parts)
    for place, kind in enumerate(parts[0].dtypes):
        # pandas makes text of categories that differ between parts.
        if isinstance(kind, pd.CategoricalDtype) and table.dtypes.iloc[place] != kind:
            table.isetitem(place, table.iloc[:, place].astype("category"))
    # The last part knows what the earlier ones showed of the decimal mark.
    table.attrs = parts[-1].attrs
    return table
