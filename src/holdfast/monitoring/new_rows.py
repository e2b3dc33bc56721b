"""New rows as a model reads them, with the columns that it cannot read set aside."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError
from holdfast.features.columns import Column
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.number_column import NumberColumn
from holdfast.features.pretrained.embedding import Runner
from holdfast.features.text import TextColumn
from holdfast.features.views import Matrix, Views
from holdfast.model.model import Model
from holdfast.model.reference import Reference
from holdfast.monitoring.batches import clusters, periods, repeats, times_of
from holdfast.monitoring.cells import ScoredInputs, attribute_values, value_codes
from holdfast.monitoring.familiarity import Strange, strange_rows
from holdfast.monitoring.profiles import snapped, values_of
from holdfast.monitoring.shares import NewShares, new_shares
from holdfast.tables.inputs import Table, require, respell

# More rows would sharpen no figure by much.
_MOST_ROWS = 10_000
_OFFSETS_TRIED = 3


@dataclass(frozen=True, eq=False)
class NewRows:
    """A random sample of them, in random order."""

    model: Model
    table: Table
    # What each column made of its cells. One that it refused counts as blank.
    read: list[Any]
    # By name, why `predict` would refuse a column.
    refusals: dict[str, str]

    @classmethod
    def of(cls, model: Model, table: Table, runner: Runner) -> "NewRows":
        if not table.shape[0]:
            raise HoldfastError("The table has no rows.")
        sample = np.random.default_rng(0).permutation(table.shape[0])[:_MOST_ROWS]
        if not isinstance(encoder := model.encoder, TableEncoder):
            return cls(model, table[sample], [], {})
        origins = filter(None, [model.outcome.time, model.outcome.subject])
        table = respell(table, [*encoder.names, *model.graph.nuisances, *origins])
        if not set(encoder.names) & set(table.columns):
            require(table, encoder.names, "the model was trained on")
        read, refusals, sampled = [], {}, table.iloc[sample]
        for column in encoder.columns:
            alone = TableEncoder([column])
            try:
                # Any one cell can make `predict` fail, but images are too slow to read them all.
                rows = sampled if alone.embedded else table
                own = alone.read(rows[[column.name]] if column.name in rows else rows, runner)[0]
                read.append(own if alone.embedded else own[sample])
            except HoldfastError as error:
                refusals[column.name] = str(error)
                read += alone.read(pd.DataFrame({column.name: [None] * len(sample)}), runner)
        return cls(model, sampled, read, refusals)

    def __len__(self) -> int:
        return self.table.shape[0]

    @property
    def columns(self) -> Sequence[Column]:
        """The model's, in the order of `read`. A sparse matrix has none."""
        encoder = self.model.encoder
        return encoder.columns if isinstance(encoder, TableEncoder) else []

    @property
    def reference(self) -> Reference:
        assert self.model.outcome.reference is not None
        return self.model.outcome.reference

    @cached_property
    def values(self) -> dict[str, Floats]:
        """By name, as the columns' profiles have them."""
        blank = pd.Series([None] * len(self))
        found = {}
        for column, profile, read in zip(
            self.columns, self.reference.profiles, self.read, strict=True
        ):
            cells = blank if column.name in self.refusals else self.table[column.name]
            own = values_of(column, cells, read)
            found[column.name] = snapped(profile, own) if isinstance(column, NumberColumn) else own
        return found

    def take(self, rows: Codes) -> "NewRows":
        return replace(self, table=self.table.iloc[rows], read=[own[rows] for own in self.read])

    @cached_property
    def periods(self) -> dict[str, Codes]:
        """The rows of each, if they span several."""
        if (time := self.reference.time) is None or self.times is None:
            return {}
        return periods(
            time, self.times, self._cells(self.model.graph.env if time.is_cut_by_env else None)
        )

    @cached_property
    def repeats(self) -> dict[str, float]:
        """The rows of a subject and of a day. Where these rows do not tell, as in training."""
        found = clusters(self._cells(self.model.outcome.subject), self.reference.time, self.times)
        return self.reference.repeats | {name: repeats(own) for name, own in found.items()}

    @cached_property
    def times(self) -> Floats | None:
        return times_of(
            self.reference.time, self.table if isinstance(self.table, pd.DataFrame) else {}
        )

    def _cells(self, name: str | None) -> pd.Series | None:
        return self.table.get(name) if isinstance(self.table, pd.DataFrame) else None

    @cached_property
    def views(self) -> Views:
        return self.views_of(self.read)

    def views_of(self, read: list[Any]) -> Views:
        encoder = self.model.encoder
        if isinstance(encoder, SparseEncoder):
            return encoder.views(self.table).map(lambda matrix: matrix.astype(float))
        assert isinstance(encoder, TableEncoder)
        return encoder.views_of(read).map(lambda matrix: matrix.astype(float))

    @cached_property
    def rows(self) -> ScoredInputs:
        """Before any repair that the model has."""
        return ScoredInputs.of(self.model.outcome.chosen, self.views)

    @cached_property
    def decisions(self) -> np.ndarray:
        chosen = self.model.outcome.chosen
        return self.model.decide(chosen, chosen.repaired(self.rows.outputs, self.views)).decisions

    @cached_property
    def shares(self) -> NewShares | None:
        if (cells := self.reference.cells) is None:
            return None
        found = new_shares(cells, self.rows, self._value(cells.attributes, cells.values))
        moved = self._moved_back() if found.fits else ()
        return replace(found, offsets={name: found.left_by(features) for name, features in moved})

    @cached_property
    def strange(self) -> list[Strange]:
        """The columns of texts or images of which many are unlike training's."""
        familiar = {
            own.name: own for own in self.reference.familiar if own.name not in self.refusals
        }
        found = (
            strange_rows(column, familiar[column.name], self.table[column.name], read)
            for column, read in zip(self.columns, self.read, strict=True)
            if isinstance(column, TextColumn | EmbeddedColumn) and column.name in familiar
        )
        return [*filter(None, found)]

    def _moved_back(self) -> Iterator[tuple[str, Matrix]]:
        """The features with one column's mean as in training, for each of the most changed."""
        gaps = []
        for place, (column, numbers) in enumerate(zip(self.columns, self.read, strict=True)):
            if isinstance(column, NumberColumn) and column.scale and np.isfinite(numbers).any():
                gap = np.nanmean(numbers) - column.centre
                gaps.append((abs(gap) / column.scale, place, gap))
        for _, place, gap in sorted(gaps, reverse=True)[:_OFFSETS_TRIED]:
            read = [own - gap if n == place else own for n, own in enumerate(self.read)]
            yield self.columns[place].name, self.views_of(read)["scaled"].matrix

    def _value(self, attributes: list[str], values: list[str]) -> Codes | None:
        if not attributes or not set(attributes) <= set(getattr(self.table, "columns", ())):
            return None
        nuisances = [nuisance for nuisance in self.model.nuisances if nuisance.name in attributes]
        try:
            return value_codes(attribute_values(nuisances, self.table), values)
        except HoldfastError:
            # The attributes only sharpen the shares. One that is a feature is among the refusals.
            return None
