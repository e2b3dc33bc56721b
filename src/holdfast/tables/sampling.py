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
from holdfast.errors import HoldfastError, quietly, warn
from holdfast.tables.cells import distinct, factorize
from holdfast.tables.inputs import require, respell
from holdfast.tables.kinds import as_kind
from holdfast.tables.labelled import are_labelled
from holdfast.tables.quantities import to_numbers

MOST_ROWS, MOST_CELLS = 500_000, 50_000_000

# Of the sample, the share that is dealt out evenly among cells, for the sake of the rare ones.
_FOR_RARE_CELLS = 0.1
# However small the sample, each of up to so many classes or cells gets so many rows.
_FEW_CELLS, _ROWS_OF_A_CELL = 1000, 10
# A subject's rows past this share of the sample are drawn one by one, or a few would fill it.
_SHARE_OF_A_SUBJECT = 0.01
# Times are counted by their first characters: a year and a day, or for Unix times about ten days.
_TIME_PREFIXES = (4, 10)

# Values are counted by their hashes, so that memory does not grow with their number.
_BUCKETS = 2**20


class Strata(NamedTuple):
    """The columns that a sample must respect."""

    label: str
    # Attributes, causes and the environment.
    nuisances: Sequence[str] = ()
    subject: str | None = None
    time: str | None = None
    weight: str | None = None
    # Whether the label is declared a category, so that NA is a class.
    is_as_written: bool = False

    @property
    def names(self) -> list[str]:
        others = filter(None, (self.subject, self.time, self.weight))
        return list(dict.fromkeys([self.label, *self.nuisances, *others]))

    @property
    def partitions(self) -> list[tuple[str, ...]]:
        """Each by itself too, since a continuous column leaves no cell with two rows."""
        groups = [(), *((name,) for name in self.nuisances), self.nuisances]
        return list(dict.fromkeys((self.label, *names) for names in groups))


class Sample(NamedTuple):
    table: pd.DataFrame
    # How many rows each stands for, or None where all stand for as many.
    weights: pd.Series | None
    # How many usable rows it was drawn from, or None if it has them all.
    drawn_from: int | None
    # The limit that the user set.
    most_rows: int | None = None


class _Drawn(NamedTuple):
    table: pd.DataFrame
    # Each row's own weight, its cells as [rows, partitions], and its numbers for the two draws.
    weights: Floats
    cells: np.ndarray
    usual: Floats
    rare: Floats

    def take(self, rows: np.ndarray) -> "_Drawn":
        return self if rows.all() else _Drawn._make(own[rows] for own in self)


class Sampler:
    def __init__(self, strata: Strata, most_rows: int | None, seed: int) -> None:
        self._strata, self._asked, self._rng = strata, most_rows, generator(seed, "sample")
        self._salt = self._rng.bytes(8).hex()
        self._whole: list[pd.DataFrame] = []
        self._drawn: list[_Drawn] = []
        self._most, self._rows, self._unlabelled, self._weight = 0, 0, 0, 0.0
        partitions = len(strata.partitions) + len(_TIME_PREFIXES) * (strata.time is not None)
        self._counts = np.zeros((partitions, _BUCKETS), np.int64)
        self._rows_of_subject = np.zeros(_BUCKETS, np.int64)

    def add(self, part: pd.DataFrame) -> None:
        self._most = self._asked or min(MOST_ROWS, MOST_CELLS // max(part.shape[1], 1))
        self._whole.append(part)
        if self._drawn or sum(map(len, self._whole)) > self._most:
            self._drawn += map(self._draw, self._whole)
            self._whole.clear()
            if sum(len(own.table) for own in self._drawn) > 1.5 * self._most:
                drawn, usual, rare = self._with_chances()
                self._drawn = [drawn.take((drawn.usual < usual) | (drawn.rare < rare))]

    @property
    def held(self) -> np.ndarray:
        """The index of the rows that may still be in the sample."""
        return np.concatenate([t.index for t in (*self._whole, *(d.table for d in self._drawn))])

    def sample(self) -> Sample:
        if not self._drawn:
            return Sample(joined(self._whole), None, None, self._asked)
        label = self._strata.label
        if not self._rows:
            raise HoldfastError(f"No row has a {label!r} and a weight above 0. Fill them in.")
        if self._unlabelled:
            warn(f"{self._unlabelled:,} rows have no {label!r}, and are left out.")
        drawn, usual, rare = self._with_chances()
        rare *= rare > usual
        kept = (drawn.usual < usual) | (drawn.rare < rare)
        self._drawn = [drawn.take(kept)]
        table, weights = self._drawn[0].table, 1 / (1 - (1 - usual) * (1 - rare))[kept]
        uneven = pd.Series(weights, table.index) if np.ptp(weights) > 1e-9 else None
        return Sample(table, uneven, self._rows if self._rows > len(table) else None, self._asked)

    def _with_chances(self) -> tuple[_Drawn, Floats, Floats]:
        """All that is held, with each row's usual chance, and that for its rarest cell."""
        tables, *arrays = zip(*self._drawn, strict=True)
        drawn, most = _Drawn(joined(tables), *map(np.concatenate, arrays)), self._most
        # Half by the row's weight, so that no heavy row is lost.
        shares = (1 / max(self._rows, 1) + drawn.weights / (self._weight or 1)) / 2
        usual = ((1 - _FOR_RARE_CELLS) * most * shares + (self._rows <= most)).clip(max=1)
        cells = np.count_nonzero(self._counts, axis=1).clip(min=1)
        quota = np.maximum(_FOR_RARE_CELLS * most / cells, _ROWS_OF_A_CELL * (cells <= _FEW_CELLS))
        rows = np.take_along_axis(self._counts, drawn.cells.T, axis=1)
        return drawn, usual, (quota[:, None] / rows).max(axis=0).clip(max=1)

    def _draw(self, part: pd.DataFrame) -> _Drawn:
        (label, nuisances, subject, time, weight, _), named = self._strata, self._strata.names
        found = respell(part.loc[:, ~part.columns.duplicated()], named)
        require(found, [label], "is the label")
        # Whatever else reads the table will name another column that is absent, or there twice.
        columns = found.reindex(columns=named)
        weights = np.ones(len(part)) if weight not in found else to_numbers(columns[weight])
        if not (counts := self._are_labelled(columns[label]) & (weights != 0)).all():
            part, columns, weights = part[counts], columns[counts], weights[counts]
        self._rows, self._weight = self._rows + len(part), self._weight + weights[weights > 0].sum()
        hashed = [name for name in named if name in (label, *nuisances, subject)]
        hashes = pd.DataFrame({name: self._hashes(columns[name]) for name in hashed})
        keys = [hashes[[*names]] for names in self._strata.partitions]
        keys += [pd.Series(self._hashes(columns[time], n)) for n in _TIME_PREFIXES if time]
        cells = np.empty((len(part), len(keys)), np.int32)
        for place, key in enumerate(keys):
            cells[:, place] = pd.util.hash_pandas_object(key, index=False) % _BUCKETS
            self._counts[place] += np.bincount(cells[:, place], minlength=_BUCKETS)
        usual, rare = self._rng.random((2, len(part)))
        if subject is not None:
            bucket = (hashes[subject] % _BUCKETS).astype(np.int64)
            earlier = self._rows_of_subject[bucket] + bucket.groupby(bucket).cumcount()
            is_early = earlier < _SHARE_OF_A_SUBJECT * self._most
            usual = np.where(is_early, hashes[subject] / 2.0**64, usual)
            self._rows_of_subject += np.bincount(bucket, minlength=_BUCKETS)
        # A weight that is missing or negative stays in, to be refused.
        return _Drawn(part, np.where(weights > 0, weights, np.inf), cells, usual, rare)

    def _are_labelled(self, labels: pd.Series) -> np.ndarray:
        labels = as_kind(labels, "category") if self._strata.is_as_written else labels
        if (labelled := factorize(labels)[0] != MISSING).any():
            # It refuses a word that may be a class.
            with quietly():
                are_labelled(labels)
        self._unlabelled += int((~labelled).sum())
        return labelled

    def _hashes(self, column: pd.Series, characters: int | None = None) -> np.ndarray:
        codes, values = distinct(column)
        texts = np.array([*(str(value)[:characters] for value in values), ""], object)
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
