"""Attribute and environment columns as codes. A blank is MISSING, wherever it comes from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats, combine, count, rank_of, sizes
from holdfast.causal.graph import CausalGraph
from holdfast.errors import HoldfastError
from holdfast.tables.values import factorize, looks_numeric, to_numbers, warn_of_lookalikes

MAX_VALUES = 10_000

_ALWAYS_DISCRETE = 20
_BINS = 5
_MOST_COUNTED_VALUES = 100
_BINS_FOR_TREND = 20


@dataclass(frozen=True)
class AttributeEncoder:
    name: str
    # For a quantity, where one bin ends and the next begins. Groups are reported by these.
    edges: list[float]

    @classmethod
    def fit(
        cls, column: pd.Series, may_bin: bool = True, y: Codes | None = None
    ) -> "AttributeEncoder":
        """The labels `y` tell whole numbers that are codes from those that are a quantity."""
        name = str(column.name)
        codes, values = factorize(column)
        known = codes != MISSING
        may_bin &= not isinstance(column.dtype, pd.CategoricalDtype)
        if may_bin and len(values) > _ALWAYS_DISCRETE and looks_numeric(column):
            numbers = to_numbers(column)[known]
            if y is None or (numbers % 1).any() or not _are_codes(numbers, y[known]):
                return cls(name, bin_edges(numbers, _BINS))
        if len(values) > MAX_VALUES or len(values) > max(known.sum() / 2, _ALWAYS_DISCRETE):
            raise HoldfastError(
                f"{name!r} has {len(values)} different values in {known.sum()} rows: too many to "
                f"form groups (at most {MAX_VALUES}, with two rows each on average). Merge them, "
                "or write a quantity such as a date as numbers."
            )
        warn_of_lookalikes(name, values)
        return cls(name, [])

    def encode(self, column: pd.Series) -> tuple[Codes, list[str]]:
        """Each row's code, and what the codes stand for."""
        if not self.edges:
            return factorize(column)
        numbers = to_numbers(column)
        codes = np.where(np.isnan(numbers), MISSING, np.searchsorted(self.edges, numbers))
        middle = [f"over {low:g}, up to {high:g}" for low, high in pairwise(self.edges)]
        return codes, [f"up to {self.edges[0]:g}", *middle, f"over {self.edges[-1]:g}"]


@dataclass(frozen=True)
class TrainingTie:
    """How often each value of an attribute went with each class, or bin of a numeric label."""

    name: str
    values: list[str]
    counts: list[list[int]]
    # The same within each environment, by its name, where they are few.
    by_env: dict[str, list[list[int]]]


def count_ties(
    graph: CausalGraph,
    guides: Sequence[AttributeEncoder],
    columns: Mapping[str, pd.Series],
    y: Codes,
) -> list[TrainingTie]:
    coded, ties = {guide.name: guide.encode(columns[guide.name]) for guide in guides}, []
    env, envs = coded.get(graph.env or "", (0 * y, []))
    if len(envs) > _MOST_COUNTED_VALUES:
        env, envs = 0 * y, []
    for name in graph.attributes:
        codes, values = coded[name]
        if len(values) <= _MOST_COUNTED_VALUES:
            # Blanks land in the last place of each axis.
            counts = np.zeros((len(envs) + 1, len(values) + 1, y.max() + 1), dtype=int)
            np.add.at(counts, (env, codes, y), 1)
            by_env = dict(zip(envs, counts[:-1, :-1].tolist(), strict=True))
            ties.append(TrainingTie(name, values, counts.sum(axis=0)[:-1].tolist(), by_env))
    return ties


def fit_guides(
    graph: CausalGraph, columns: Mapping[str, pd.Series], y: Codes
) -> list[AttributeEncoder]:
    return [AttributeEncoder.fit(columns[name], name != graph.env, y) for name in graph.guides]


def read_guides(
    guides: Sequence[AttributeEncoder], columns: Mapping[str, pd.Series]
) -> tuple[dict[str, Codes], dict[str, Floats]]:
    """The codes of all, and the ranks of those that are continuous."""
    codes = {guide.name: guide.encode(columns[guide.name])[0] for guide in guides}
    return codes, {g.name: rank_of(to_numbers(columns[g.name])) for g in guides if g.edges}


def bin_edges(numbers: Floats, bins: int) -> list[float]:
    """Quantiles that close all bins but the last. The numbers must not be all alike."""
    # Even where most rows are at the maximum, the others must be set apart from them.
    last = numbers[numbers < numbers.max()].max()
    edges = np.quantile(numbers, np.arange(1, bins) / bins, method="lower")
    return np.unique(edges.clip(max=last)).tolist()


def _are_codes(numbers: Floats, y: Codes) -> bool:
    """Whether the label goes with single values much more than with their order."""

    def chi_square(code: Codes) -> tuple[float, int]:
        excess = sizes(combine([code, y], len(y))) * len(y) / sizes(code) / sizes(y) - 1
        freedom = (count(code) - 1) * (count(y) - 1)
        return excess.sum() - freedom, freedom

    by_value, freedom = chi_square(np.unique(numbers, return_inverse=True)[1])
    by_order, _ = chi_square(np.searchsorted(bin_edges(numbers, _BINS_FOR_TREND), numbers))
    return by_value - by_order > max(by_order / 2, 5 * (2 * freedom) ** 0.5)
