"""All but the features of some rows: their label, attributes, causes, subject and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats, bin_codes, count, rank_of, renumber
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.data.causes import read_causes
from holdfast.data.spec import Roles
from holdfast.errors import HoldfastError, warn
from holdfast.features.attributes import AttributeEncoder, AttributeValues
from holdfast.metrics.labels import Classes, Quantity
from holdfast.model.model import TrainingTie
from holdfast.tables.cells import factorize, is_numeric
from holdfast.tables.dates import date_format, to_dates
from holdfast.tables.quantities import looks_numeric, to_numbers, typed

# A placeholder such as the year 1900 must not make all other rows look equally new.
_OLDEST_QUANTILE, _NEWEST_QUANTILE = 0.005, 0.995

_MOST_COUNTED_VALUES = 100


class Origins(NamedTuple):
    # A row with a blank subject is one of its own.
    subject: Codes | None = None
    # In any unit. A row with a blank time counts as older than all others.
    time: Floats | None = None

    @classmethod
    def read(cls, roles: Roles, columns: Mapping[str, pd.Series]) -> "Origins":
        return cls(
            None if roles.subject is None else _subjects(columns[roles.subject]),
            None if roles.time is None else read_time(columns[roles.time]),
        )

    def take(self, rows: Codes) -> "Origins":
        return Origins._make(None if values is None else values[rows] for values in self)

    @property
    def age(self) -> Floats:
        """From 0 for the newest rows to 1 for the oldest."""
        assert self.time is not None
        known = self.time[np.isfinite(self.time)]
        oldest, newest = np.quantile(known, [_OLDEST_QUANTILE, _NEWEST_QUANTILE], method="nearest")
        return ((newest - self.time) / (newest - oldest or 1)).clip(0, 1)


def _subjects(column: pd.Series) -> Codes:
    codes = factorize(column)[0].copy()
    if count(codes) < 2:
        raise HoldfastError(
            f"The subject {column.name!r} has {'one value' if count(codes) else 'no values'}, so "
            "none can be held out. Name the column that tells people apart, or leave out --subject."
        )
    blank = codes == MISSING
    if blank.any():
        warn(
            f"The subject {column.name!r} is missing in {blank.sum()} of {len(codes)} rows. Each "
            "of them counts as a subject of its own."
        )
    codes[blank] = codes.max() + 1 + np.arange(blank.sum())
    return codes


def read_time(column: pd.Series) -> Floats:
    times = _in_order(column)
    blank = np.isnan(times)
    if len(np.unique(times[~blank])) < 2:
        raise HoldfastError(
            f"The time {column.name!r} has {'no values' if blank.all() else 'one value'}, so no "
            "rows come later than others. Name another column, or leave out --time."
        )
    if blank.any():
        warn(
            f"The time {column.name!r} is missing in {blank.sum()} of {len(times)} rows. They "
            "count as the oldest, and are never held out."
        )
    return np.where(blank, -np.inf, times)


def _in_order(column: pd.Series) -> Floats:
    """Numbers that rise with time, and NaN for a blank."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.cat.codes.where(column.notna()).to_numpy(float)
    values = typed(column)
    if not is_numeric(values) and (form := date_format(values)):
        dates = to_dates(values, form)
        return (dates - dates.min()).dt.total_seconds().to_numpy(float)
    if looks_numeric(values) or not (texts := factorize(values)[1]):
        return to_numbers(values)
    raise HoldfastError(
        f"The time {column.name!r} has values like {texts[0]!r}, whose order is not known. Write "
        "dates like 2024-01-31, or numbers that rise with time."
    )


@dataclass(frozen=True)
class Metadata:
    graph: CausalGraph
    constraints: Sequence[Constraint]
    label_kind: Classes | Quantity
    label: np.ndarray
    # The attributes and the environment.
    nuisances: Mapping[str, AttributeValues]
    # [rows, causes], as `read_causes` gives them.
    causes: Codes | None = None
    origins: Origins = field(default_factory=Origins)
    # How many rows of the population each stands for. All are above 0.
    weights: Floats | None = None

    @classmethod
    def read(
        cls,
        graph: CausalGraph,
        constraints: Sequence[Constraint],
        label: tuple[Classes | Quantity, np.ndarray],
        columns: Mapping[str, pd.Series],
        causes: Sequence[str] = (),
        weights: Floats | None = None,
    ) -> "Metadata":
        """`label` is what a label kind's `fit` gives. `columns` has all the declared ones."""
        nuisances = {n: AttributeValues.read(columns[n], n != graph.env) for n in graph.nuisances}
        present = read_causes({name: columns[name] for name in causes}) if causes else None
        kind, values = label
        kind = kind if weights is None else kind.refit(values, weights)
        return cls(graph, constraints, kind, values, nuisances, present, weights=weights)

    def take(self, rows: Codes) -> "Metadata":
        """Some of the rows, with nothing left that the labels of the others taught."""
        return replace(
            self,
            label_kind=self.label_kind.refit(self.label[rows], self.row_weights[rows]),
            weights=None if self.weights is None else self.weights[rows],
            label=self.label[rows],
            nuisances={name: values.take(rows) for name, values in self.nuisances.items()},
            causes=None if self.causes is None else self.causes[rows],
            origins=self.origins.take(rows),
        )

    @cached_property
    def row_weights(self) -> Floats:
        """With a mean of 1."""
        return (
            np.ones(len(self.label)) if self.weights is None else self.weights / self.weights.mean()
        )

    @property
    def prior(self) -> Floats:
        return self.label_kind.prior(self.label, self.row_weights)

    @cached_property
    def strata(self) -> Codes:
        return self.label_kind.strata(self.label)

    @property
    def encoders(self) -> list[AttributeEncoder]:
        return [
            AttributeEncoder(n, values.edges(self.strata), values.keeps_case)
            for n, values in self.nuisances.items()
        ]

    @cached_property
    def coded(self) -> tuple[dict[str, Codes], dict[str, Floats]]:
        """By name, the codes of the label and the nuisances, and the ranks of continuous ones."""
        codes, ranks = {self.graph.label: renumber(self.strata)}, {}
        for name, values in self.nuisances.items():
            codes[name] = values.codes
            if values.numbers is not None and (edges := values.edges(self.strata)):
                codes[name], ranks[name] = bin_codes(values.numbers, edges), rank_of(values.numbers)
        if (of_label := self.label_kind.ranks(self.label)) is not None:
            ranks[self.graph.label] = of_label
        return codes, ranks


def count_ties(
    graph: CausalGraph,
    nuisances: Sequence[AttributeEncoder],
    columns: Mapping[str, pd.Series],
    y: Codes,
    weights: Floats,
) -> list[TrainingTie]:
    coded, ties = (
        {nuisance.name: nuisance.encode(columns[nuisance.name]) for nuisance in nuisances},
        [],
    )
    env, envs = coded.get(graph.env or "", (0 * y, []))
    if len(envs) > _MOST_COUNTED_VALUES:
        env, envs = 0 * y, []
    for name in graph.attributes:
        codes, values = coded[name]
        if len(values) <= _MOST_COUNTED_VALUES:
            # Blanks land in the last place of each axis.
            counts = np.zeros((len(envs) + 1, len(values) + 1, y.max() + 1))
            np.add.at(counts, (env, codes, y), weights)
            # A value that one row has would only give that row away.
            own, sites = (np.flatnonzero(np.bincount(c + 1)[1:] > 1) for c in (codes, env))
            counts = counts.round().astype(int)[:, own]
            by_env = {envs[site]: counts[site].tolist() for site in sites if envs}
            shown = [values[code] for code in own]
            ties.append(TrainingTie(name, shown, counts.sum(axis=0).tolist(), by_env))
    return ties
