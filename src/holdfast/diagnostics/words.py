"""Which words go with which rows, and whether that differs between environments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import chdtrc
from scipy.stats import false_discovery_control
from sklearn.feature_extraction.text import CountVectorizer

from holdfast.base.groups import MISSING, Codes, Floats, count, group_rows
from holdfast.features.text import MAX_TERMS, as_texts, words_of

# Of the words that are marked, the share that chance may account for.
FALSE_DISCOVERIES = 0.05

_FEWEST_ROWS, _MOST_ROWS = 5, 50_000
_FEWEST_EXPECTED = 2
_WORDS_LISTED = 20


class Presence(NamedTuple):
    words: list[str]
    # [rows, words], with 1 where a row has the word.
    matrix: Any

    @classmethod
    def find(cls, column: pd.Series, fewest_rows: int = 2) -> "Presence":
        try:
            counter = _counter(min_df=fewest_rows, max_features=MAX_TERMS)
            matrix = counter.fit_transform(as_texts(column.array))
        except ValueError:  # scikit-learn's way to say that no word is left
            return cls([], sparse.csr_array((len(column), 0)))
        return cls(counter.get_feature_names_out().tolist(), sparse.csr_array(matrix))

    @classmethod
    def of(cls, column: pd.Series, words: Sequence[str]) -> "Presence":
        matrix = _counter(vocabulary=words).transform(as_texts(column.array))
        return cls([*words], sparse.csr_array(matrix))


def _counter(**options: Any) -> CountVectorizer:
    return CountVectorizer(analyzer=words_of, binary=True, dtype=float, **options)


def association(matrix: Any, targets: Floats, pool: Codes | None = None) -> Floats:
    """[words, targets]: covariance within pools, in standard deviations of what chance gives.

    For a target of 0 and 1, it is the statistic of Cochran, Mantel and Haenszel.
    """
    excess, variance = np.zeros((2, matrix.shape[1], targets.shape[1]))
    for rows in [np.arange(len(targets))] if pool is None else group_rows(pool):
        some, centred = matrix[rows], targets[rows] - targets[rows].mean(axis=0)
        having = some.sum(axis=0)
        excess += some.T @ centred
        spread = having * (len(rows) - having) / max(len(rows) - 1, 1)
        variance += np.outer(spread, centred.var(axis=0))
    return excess / np.sqrt(variance).clip(min=1e-12)


def change_p_values(matrix: Any, y: Codes, env: Codes) -> Floats:
    """For each word, Woolf's test that its odds ratio with each class is alike in all environments.

    NaN where fewer than two environments have enough rows with the word.
    """
    known = env != MISSING
    matrix, y, env = matrix[np.flatnonzero(known)], y[known], env[known]
    classes = np.unique(y)
    classes = classes[1:] if len(classes) == 2 else classes
    if count(env) < 2:
        return np.full(matrix.shape[1], np.nan)
    ratios, precisions = [], []
    for rows in group_rows(env):
        some, own = matrix[rows], (y[rows, None] == classes).astype(float)
        both, having, of_class = some.T @ own, some.sum(axis=0)[:, None], own.sum(axis=0)
        neither = len(rows) - having - of_class + both
        cells = 0.5 + np.array([both, neither, having - both, of_class - both])
        rarest = np.minimum(having, len(rows) - having) * np.minimum(of_class, len(rows) - of_class)
        ratios.append(np.log(cells[0] * cells[1] / cells[2] / cells[3]))
        precisions.append((rarest >= _FEWEST_EXPECTED * len(rows)) / (1 / cells).sum(axis=0))
    ratio, precision = np.array(ratios), np.array(precisions)
    mean = (precision * ratio).sum(axis=0) / precision.sum(axis=0).clip(min=1e-12)
    statistic = (precision * np.square(ratio - mean)).sum(axis=0)
    freedom = (precision > 0).sum(axis=0) - 1
    least = np.where(freedom > 0, chdtrc(freedom.clip(min=1), statistic), 1).min(axis=1)
    return np.where((freedom > 0).any(axis=1), (least * len(classes)).clip(max=1), np.nan)


def discoveries(p_values: Floats) -> list[bool | None]:
    """Which stand out among so many tests, by Benjamini and Hochberg. None for the untested."""
    tested, adjusted = ~np.isnan(p_values), p_values.copy()
    if tested.any():
        adjusted[tested] = false_discovery_control(p_values[tested])
    return [None if np.isnan(p) else bool(p < FALSE_DISCOVERIES) for p in adjusted]


class WordTie(NamedTuple):
    column: str
    word: str
    # The class that it goes with most.
    label: str
    rows: int
    # That class's share of the rows with the word, and of those without it in the same
    # environments.
    share: float
    share_without: float
    tied: bool
    changes: bool | None
    # Where it changes: both shares in each environment.
    by_env: dict[str, tuple[float, float]]


def word_ties(
    column: pd.Series, label: tuple[Codes, list[str]], env: tuple[Codes, list[str]] | None
) -> list[WordTie]:
    """The words whose tie changes most, then those most tied to the label within environments."""
    rows = np.sort(np.random.default_rng(0).permutation(len(column))[:_MOST_ROWS])
    words, matrix = Presence.find(column.iloc[rows], _FEWEST_ROWS)
    if not words:
        return []
    (y, classes), (pool, envs) = label, env or (0 * label[0], [])
    y, pool = y[rows], pool[rows]
    scores = association(matrix, np.eye(len(classes))[y], pool - MISSING)
    strength, tests = scores.max(axis=1), 1 if len(classes) == 2 else len(classes)
    tied = discoveries((tests * chdtrc(1, np.square(strength))).clip(max=1))
    p_values = change_p_values(matrix, y, pool)
    changes = discoveries(p_values)

    def tie(place: int) -> WordTie:
        has, code = matrix[:, [place]].toarray()[:, 0] > 0, int(scores[place].argmax())

        def shares(among: np.ndarray) -> tuple[float, float]:
            return float((y[among & has] == code).mean()), float((y[among & ~has] == code).mean())

        by_env = {
            name: shares(pool == number)
            for number, name in enumerate(envs if changes[place] else [])
            if len(np.unique(has[pool == number])) == 2
        }
        found = str(column.name), words[place], classes[code], int(has.sum())
        share, without = shares(np.full(len(y), True))
        usual = pd.Series(y[~has] == code).groupby(pool[~has]).mean()
        without = float(usual.reindex(pool[has]).fillna(without).mean())
        return WordTie(*found, share, without, bool(tied[place]), changes[place], by_env)

    changing = [n for n in np.argsort(p_values, kind="stable") if changes[n]][:_WORDS_LISTED]
    strongest = [n for n in np.argsort(-strength, kind="stable") if strength[n] > 1e-6]
    return [tie(place) for place in dict.fromkeys([*changing, *strongest[:_WORDS_LISTED]])]
