"""How far predictions move when a word is taken out of a text."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.diagnostics.explaining.probe import Probe
from holdfast.diagnostics.words import Presence, association
from holdfast.features.text import as_texts, without_word, words_of

# Characters of altered text to predict. An encoder reads them more slowly than tf-idf.
_BUDGET, _BUDGET_WITH_ENCODER = 1_000_000, 120_000
_MOST_WORDS, _FEWEST_WORDS = 150, 30
_MOST_TRIALS, _FEWEST_TRIALS = 24, 4
_FEWEST_ROWS, _MOST_WORDS_OF_A_ROW = 3, 60


class WordEffects(NamedTuple):
    words: list[str]
    # How many of the rows have each.
    rows: Codes
    # [2, words, outputs], ours and then plain training's: what a word adds to the margins.
    effects: Floats


def word_effects(probe: Probe, table: pd.DataFrame, name: str) -> WordEffects | None:
    """Of the words that go most with either model's predictions. Only a trial shows their use."""
    texts, budget = as_texts(table[name].array), _budget(probe)
    length = np.mean([*map(len, texts)]) + 1
    cells, table = table[name], table.iloc[: max(int(budget / length), 100)]
    words, matrix = Presence.find(table[name], _FEWEST_ROWS if len(table) > 100 else 1)
    if not words:
        return None
    before = probe.margins_of(table)
    promise = abs(association(matrix, np.hstack([*before]))).max(axis=1)
    wanted = int(np.clip(budget / length // (2 * _FEWEST_TRIALS), _FEWEST_WORDS, _MOST_WORDS))
    trials = int(np.clip(budget / length // wanted, _FEWEST_TRIALS, _MOST_TRIALS))
    places, by_word = np.argsort(-promise, kind="stable")[:wanted], matrix.tocsc()
    having = [by_word.indices[by_word.indptr[n] : by_word.indptr[n + 1]] for n in places]
    pairs = [
        (row, words[n]) for n, rows in zip(places, having, strict=True) for row in rows[:trials]
    ]
    rows = [row for row, _ in pairs]
    altered = table.iloc[rows].assign(**{name: [without_word(texts[r], w) for r, w in pairs]})
    ends = np.cumsum([min(len(rows), trials) for rows in having])[:-1]
    moves = np.split(before[:, rows] - probe.margins_of(altered), ends, axis=1)
    effects = np.stack([move.mean(axis=1) for move in moves], axis=1)
    # Long texts are tried on fewer rows than were given, so count again.
    tried = Presence.of(cells, [words[n] for n in places])
    return WordEffects(tried.words, tried.matrix.sum(axis=0).astype(np.int64), effects)


def effects_in_row(probe: Probe, row: pd.DataFrame, name: str) -> dict[str, Floats]:
    """What each word of one row adds to our margins. A long text gets its longest tried."""
    [text] = as_texts(row[name].array)
    words = sorted(dict.fromkeys(words_of(text)), key=len, reverse=True)[:_MOST_WORDS_OF_A_ROW]
    texts = [text, *(without_word(text, word) for word in words)]
    before, *after = probe.margins_of(row.iloc[[0] * len(texts)].assign(**{name: texts}))[0]
    return {word: before - margins for word, margins in zip(words, after, strict=True)}


def _budget(probe: Probe) -> int:
    return _BUDGET_WITH_ENCODER if probe.encoder.embedded else _BUDGET
