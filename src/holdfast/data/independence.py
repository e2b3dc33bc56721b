"""Tests of independence between coded columns. A row with a blank takes no part."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaincc

from holdfast.base.groups import MISSING, Codes, Floats, combine, renumber, sizes
from holdfast.causal.constraints import smallest_separator
from holdfast.causal.graph import CausalGraph

_SURE = 1e-5
_ROUNDS = 50
_DOUBTFUL, _LEAST_EXPECTED_ROWS = 0.05, 5
_MOST_SHUFFLED_ROWS, _SHUFFLES = 20_000, (30, 270)
# Standard deviations above chance, past which more shuffles would change nothing.
_PLAIN_AS_DAY = 20


class Evidence(NamedTuple):
    # From 0 to 1, after taking off what chance would give: Cramér's V, or its like.
    strength: float
    p_value: float
    # Whether the rows had anything to compare.
    tested: bool = True


_UNTESTED = Evidence(0.0, 1.0, False)


class Contradiction(NamedTuple):
    """The graph makes two columns independent given some others, and the data do not."""

    first: str
    second: str
    given: tuple[str, ...]
    strength: float


def dependence(first: Codes, second: Codes, given: Sequence[Codes] = ()) -> Evidence:
    """Pearson's test, summed over the strata of `given`."""
    first, second, pool = _known(first, second, given)
    if not (rows := len(pool)):
        return _UNTESTED
    margins = [combine([pool, column], rows) for column in (first, second)]
    cell = combine([margins[0], second], rows)
    statistic = (sizes(cell) * sizes(pool) / sizes(margins[0]) / sizes(margins[1]) - 1).sum()
    levels = np.array([np.bincount(pool, 1 / sizes(margin)).round() - 1 for margin in margins])
    size = np.bincount(pool)
    # The statistic's exact mean under independence, which matters where strata are small.
    freedom = levels.prod(axis=0) @ (size / np.maximum(size - 1, 1))
    found = _evidence(statistic, freedom, levels.min(axis=0) @ size)
    rarest = sizes(margins[0]).min() * (sizes(margins[1]) / sizes(pool)).min()
    if found.p_value > _DOUBTFUL or rarest >= _LEAST_EXPECTED_ROWS:
        return found
    return found._replace(p_value=max(found.p_value, _by_shuffling(margins[0], second, pool)))


def _by_shuffling(first: Codes, second: Codes, pool: Codes) -> float:
    """The p-value of the likelihood ratio, from a gamma fit to its values under shuffling.

    Where cells expect few rows, a chance pair of them takes Pearson's statistic past any level.
    """
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(pool))[:_MOST_SHUFFLED_ROWS]
    rows = rows[np.argsort(pool[rows], kind="stable")]
    first, second, pool = first[rows] * (second.max() + 1), second[rows], pool[rows]

    def gain(codes: Codes) -> float:
        counts = np.unique(first + codes, return_counts=True)[1]
        return float(counts @ np.log(counts))

    # With the margins fixed, only this term of the ratio varies. At its least, the ratio is 0.
    margins = combine([first], len(rows)), combine([pool, second], len(rows))
    least = np.log(sizes(margins[0]) * sizes(margins[1]) / sizes(pool)).sum()
    found, chance = gain(second) - least, []
    for shuffles in _SHUFFLES:
        chance += [
            gain(second[np.argsort(pool + rng.random(len(pool)))]) - least for _ in range(shuffles)
        ]
        mean, variance = np.mean(chance), np.var(chance, ddof=1)
        if found > mean + _PLAIN_AS_DAY * variance**0.5:
            break
    return (
        float(gammaincc(mean**2 / variance, max(found, 0) * mean / variance))
        if variance > 1e-9
        else 1.0
    )


def change(first: Codes, second: Codes, env: Codes) -> Evidence:
    """Whether the odds ratios between two columns differ between environments.

    It is Pearson's test against the log-linear model with all pairs but no triple.
    """
    first, second, env = _known(first, second, [env])
    if not len(env):
        return _UNTESTED
    counts = np.zeros((first.max() + 1, second.max() + 1, env.max() + 1))
    np.add.at(counts, (first, second, env), 1)
    fitted = rake(
        np.ones_like(counts), {axis: counts.sum(axis, keepdims=True) for axis in range(3)}
    )
    statistic = (np.square(counts - fitted) / fitted.clip(min=1e-9)).sum()
    each = [(counts.any(axis=axis).sum(axis=0) - 1) for axis in (0, 1)]
    freedom = each[0] @ each[1] - (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return _evidence(statistic, freedom, len(env))


def rake(table: Floats, totals: Mapping[int, Floats]) -> Floats:
    """Scale a table until it has these totals over each axis. Its odds ratios stay."""
    for _, (axis, total) in product(range(_ROUNDS), totals.items()):
        table = table * total / table.sum(axis, keepdims=True).clip(min=1e-300)
    return table


def contradictions(
    graph: CausalGraph, codes: Mapping[str, Codes], binned: Sequence[str]
) -> Iterator[Contradiction]:
    """Those that involve the label or the environment, since weights and constraints rest on them.

    Bins leave some of a tie in place, so nothing is tested given a `binned` column.
    """
    dag, columns = graph.dag, [graph.label, *graph.nuisances]
    pairs = [(name, graph.label) for name in graph.nuisances]
    pairs += [(name, graph.env) for name in graph.attributes if graph.env is not None]
    for first, second in (
        pair for pair in pairs if not dag.to_undirected(as_view=True).has_edge(*pair)
    ):
        others = [name for name in columns if name not in (first, second, *binned)]
        given = smallest_separator(dag, first, second, graph.selection, others)
        if given is not None:
            found = dependence(codes[first], codes[second], [codes[name] for name in given])
            if found.p_value < _SURE:
                yield Contradiction(first, second, tuple(given), found.strength)


def _known(first: Codes, second: Codes, given: Sequence[Codes]) -> list[Codes]:
    columns = first, second, combine(given, len(first))
    known = np.min(columns, axis=0) != MISSING
    return [renumber(column[known]) for column in columns]


def _evidence(statistic: float, freedom: float, most: float) -> Evidence:
    if freedom <= 0:
        return _UNTESTED
    strength = min(max(statistic - freedom, 0) / most, 1) ** 0.5
    return Evidence(float(strength), float(chdtrc(freedom, max(statistic, 0))))
