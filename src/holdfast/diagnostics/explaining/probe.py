"""How far predictions move when a column takes other rows' values, or a word is taken out."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from holdfast.base.groups import Codes, Floats
from holdfast.base.progress import show_progress
from holdfast.diagnostics.words import Presence, association
from holdfast.errors import quietly
from holdfast.features.encoding import TableEncoder
from holdfast.features.pretrained.embedding import State
from holdfast.features.text import as_texts, without_word, words_of
from holdfast.features.views import Features, Matrix, View, Views
from holdfast.metrics.labels import Classes
from holdfast.model.model import Model, Reader

_SUREST = 1e-12

# Altered rows to predict for all columns together, and for one of them.
_BUDGET, _MOST_SWAPS, _FEWEST_SWAPS = 24_000, 2000, 100
_DONORS, _MOST_ALONE = 32, 240

# Characters of altered text to predict. An encoder reads them more slowly than tf-idf.
_WORD_BUDGET, _BUDGET_WITH_ENCODER = 1_000_000, 120_000
_MOST_WORDS, _FEWEST_WORDS = 150, 30
_MOST_TRIALS, _FEWEST_TRIALS = 24, 4
_FEWEST_ROWS, _MOST_WORDS_OF_A_ROW = 3, 60


@dataclass(frozen=True)
class Probe:
    model: Model
    encoder: TableEncoder
    reader: Callable[[pd.DataFrame], Reader]

    @property
    def classes(self) -> list[Any] | None:
        kind = self.model.label_kind
        return kind.labels if isinstance(kind, Classes) else None

    def scores(self, read: Reader) -> Floats:
        """[2, rows, outputs]: probabilities or numbers, ours and then plain training's."""
        outcome = self.model.outcome
        both = self.model.predict_each([outcome.chosen, outcome.baselines["plain"]], read, float)
        return np.array([found.scores.reshape(len(found.scores), -1) for found in both])

    def margins(self, scores: Floats) -> Floats:
        """Log-odds, which still move where a probability is near 0 or 1. Numbers stay."""
        return scores if self.classes is None else logit(scores.clip(_SUREST, 1 - _SUREST))

    def margins_of(self, altered: pd.DataFrame) -> Floats:
        """The user never gave such a table, so it draws no warning."""
        with quietly():
            return self.margins(self.scores(self.reader(altered)))

    def decisions(self, rows: pd.DataFrame) -> np.ndarray:
        with quietly():
            return self.model.predict(self.reader(rows)).decisions


class Encoded:
    """Some rows, encoded once, whose columns can then be swapped among them."""

    def __init__(self, probe: Probe, table: pd.DataFrame) -> None:
        self._read, self._chunks = probe.reader(table), dict[int, Views]()
        self._owners = {view: probe.encoder.plan.owners(view) for view in probe.encoder.plan.widths}

    def read(self, state: State | None) -> list[Views]:
        if id(state) not in self._chunks:
            [self._chunks[id(state)]] = self._read(state)
        return [self._chunks[id(state)]]

    def swapped(self, rows: Codes, columns: Codes, donors: Codes) -> Reader:
        """Each of the rows, with the columns as its donor has them."""

        def swap(views: Views, view: View) -> Features:
            matrix, basic_width = views[view]
            is_own = np.isin(self._owners[view], columns)
            return Features(_mixed(matrix, rows, donors, is_own), basic_width)

        return lambda state: [Views(lambda view: swap(self.read(state)[0], view))]


def _mixed(matrix: Matrix, rows: Codes, donors: Codes, is_donated: np.ndarray) -> Matrix:
    if sparse.issparse(matrix):
        kept, given = (sparse.diags_array(mask.astype(float)) for mask in (~is_donated, is_donated))
        return sparse.csr_array(matrix[rows] @ kept + matrix[donors] @ given)
    mixed = matrix[rows]
    mixed[:, is_donated] = matrix[:, is_donated][donors]
    return mixed


class ColumnEffects(NamedTuple):
    # [2, columns], ours and then plain training's: the mean move, and its standard error.
    importance: Floats
    error: Floats
    # [asked rows, columns, outputs]: our margins, less their mean over other rows' values.
    of_asked: Floats


def column_effects(probe: Probe, table: pd.DataFrame, asked: Codes, others: Codes) -> ColumnEffects:
    """`others` are the rows that the means are over, in random order."""
    columns = len(probe.encoder.columns)
    swaps = int(np.clip(_BUDGET // columns, _FEWEST_SWAPS, _MOST_SWAPS))
    others, rng = others[:swaps], np.random.default_rng(0)
    size, repeats = len(others), swaps // len(others)
    encoded = Encoded(probe, table.iloc[np.concatenate([others, asked])])
    before = probe.scores(encoded.read)
    sampled, own = np.tile(np.arange(size), repeats), size + np.arange(len(asked))
    # All columns share the donors, so that chance does not reorder them.
    donors = (sampled + rng.integers(1, size, len(sampled))) % size
    usual = np.arange(min(size, _DONORS))
    rows = np.concatenate([sampled, own.repeat(len(usual))])
    donors = np.concatenate([donors, np.tile(usual, len(own))])
    by_row = np.zeros((2, columns, size))
    of_asked = np.zeros((len(own), columns, before.shape[2]))

    def measure(block: Codes) -> float:
        after = probe.scores(encoded.swapped(rows, block, donors))
        move = abs(after[:, : len(sampled)] - before[:, sampled]).sum(axis=2)
        # What one class gains, others lose, so the sum counts it twice.
        move = move.reshape(2, repeats, size).mean(axis=1) / (2 if probe.classes else 1)
        others_values = after[0, len(sampled) :].reshape(len(own), len(usual), after.shape[2])
        added = probe.margins(before[0, own]) - probe.margins(others_values).mean(axis=1)
        # Independent moves add in squares.
        by_row[:, block] = move[:, None] / len(block) ** 0.5
        of_asked[:, block] = added[:, None] / len(block)
        return float(move.mean(axis=1).max())

    # Each swap reads every column, so a wide table goes in blocks, and the weightiest are parted.
    blocks = np.array_split(np.arange(columns), min(columns, _MOST_ALONE))
    with show_progress(None, "Explaining") as progress:
        weights = []
        for block in blocks:
            weights.append(measure(block))
            progress(1 / len(blocks) / (1 + (columns > _MOST_ALONE)))
        weightiest = (blocks[place] for place in np.argsort(weights)[::-1])
        parted = chain.from_iterable(block for block in weightiest if len(block) > 1)
        for column in islice(parted, _MOST_ALONE):
            measure(np.array([column]))
            progress(0.5 / _MOST_ALONE)
    return ColumnEffects(by_row.mean(axis=2), by_row.std(axis=2) / np.sqrt(size), of_asked)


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
    return _BUDGET_WITH_ENCODER if probe.encoder.embedded else _WORD_BUDGET
