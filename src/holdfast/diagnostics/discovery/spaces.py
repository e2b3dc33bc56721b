"""The parts of a table in which groups are sought: its plain columns, an embedding, or words."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

from holdfast.base.groups import Codes, Floats
from holdfast.diagnostics.discovery.splits import (
    CandidateSplit,
    correlation,
    find_clusters,
    find_gaps,
    find_topics,
    has_gap,
    likeness,
    word_evidence,
)
from holdfast.diagnostics.words import Presence
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import Column
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.encoding import TableEncoder
from holdfast.features.number_column import NumberColumn
from holdfast.features.text import TextColumn
from holdfast.features.views import Matrix

# Splits that are more alike than this are versions of one attribute.
ALIKE = 0.6

_MOST_FEATURES, _FEW_VALUES = 1000, 20
_LEAST_ECHO, _SURE = 0.3, 3.5
_LEADING_COMPONENTS = 8


class Space(ABC):
    # The columns that it reads, and whether they hold "columns", "text" or "image".
    names: list[str]
    medium: str

    @abstractmethod
    def matrix(self, table: pd.DataFrame) -> Matrix: ...

    @abstractmethod
    def candidates(self, matrix: Matrix) -> Iterable[CandidateSplit]: ...

    def signs(self, matrix: Matrix, candidate: CandidateSplit, y: Codes) -> list[Floats] | None:
        """The scores that tell a row's side, or None if the sides are no groups after all."""
        return [candidate.score]


def spaces_of(encoder: TableEncoder, table: pd.DataFrame) -> list[Space]:
    """Dates are left out: their seasons and weekdays form clusters in any table."""
    plain: list[Column] = [
        c for c in encoder.columns if isinstance(c, NumberColumn | CategoryColumn) and c.widths[0]
    ]
    return [
        *([Columns(plain, table)] if plain else []),
        *(Embedding(column) for column in encoder.embedded),
        *(Words(table[c.name]) for c in encoder.columns if isinstance(c, TextColumn)),
    ]


class Columns(Space):
    medium = "columns"

    def __init__(self, columns: list[Column], table: pd.DataFrame) -> None:
        self.names, self._encoder = [column.name for column in columns], TableEncoder(columns)
        features = self._features(table)
        variance = (features * features).mean(axis=0) - np.square(features.mean(axis=0))
        self._kept = np.sort(np.argsort(-variance, kind="stable")[:_MOST_FEATURES])
        widths = [column.widths[0] for column in columns]
        self._owner = np.repeat(np.arange(len(columns)), widths)[self._kept]

    def _features(self, table: pd.DataFrame) -> Matrix:
        matrix, basic_width = self._encoder.views(table)["scaled"]
        return matrix[:, :basic_width]

    def matrix(self, table: pd.DataFrame) -> Floats:
        kept = self._features(table)[:, self._kept]
        return kept.toarray() if sparse.issparse(kept) else kept

    def candidates(self, matrix: Floats) -> Iterable[CandidateSplit]:
        return chain(find_clusters(matrix), find_gaps(matrix, _continuous(matrix)))

    def signs(self, matrix: Floats, candidate: CandidateSplit, y: Codes) -> list[Floats] | None:
        """Any column of few values has gaps. It shows a group only if other columns echo it."""
        side, smooth = candidate.side, _continuous(matrix)
        if has_gap(matrix[:, smooth] @ candidate.split.weights[smooth], side):
            return [candidate.score]
        fits = np.array([likeness(feature, side) for feature in matrix.T])
        own = self._owner == self._owner[fits.argmax()]
        if own.all():
            return None
        told = Ridge().fit(matrix[:, own], side).predict(matrix[:, own])
        folds = KFold(3, shuffle=True, random_state=0)
        echo = cross_val_predict(Ridge(10), matrix[:, ~own].astype(float), told, cv=folds)
        # Causes of the label are tied within a class, and its effects over all rows.
        weaker = min(correlation(told, echo), _within_classes(told, echo, y))
        return [candidate.score, echo] if weaker > max(_LEAST_ECHO, _SURE / len(y) ** 0.5) else None


class Embedding(Space):
    def __init__(self, column: EmbeddedColumn) -> None:
        self.names, self.medium, self._encoder = (
            [column.name],
            column.medium,
            TableEncoder([column]),
        )

    def matrix(self, table: pd.DataFrame) -> Floats:
        return self._encoder.views(table)["scaled"].matrix

    def candidates(self, matrix: Floats) -> Iterable[CandidateSplit]:
        """Further components blend the label's own signal into a split, so they only add others."""
        leading = list(find_clusters(matrix, _LEADING_COMPONENTS))
        return leading + [
            deep
            for deep in find_clusters(matrix)
            if all(likeness(deep.side, found.side) < ALIKE for found in leading)
        ]


class Words(Space):
    medium = "text"

    def __init__(self, column: pd.Series) -> None:
        self.names, self._words = [str(column.name)], Presence.find(column).words

    def matrix(self, table: pd.DataFrame) -> Matrix:
        if not self._words:
            return sparse.csr_array((len(table), 0))
        return Presence.of(table[self.names[0]], self._words).matrix

    def candidates(self, matrix: Matrix) -> Iterable[CandidateSplit]:
        return find_topics(matrix)

    def signs(self, matrix: Matrix, candidate: CandidateSplit, y: Codes) -> list[Floats] | None:
        """Within a class, one half of the vocabulary must tell what the other half tells."""
        rows, words = matrix.tocoo().coords
        evidence = word_evidence(rows, words, expit(candidate.score))
        halves = pd.Series(evidence).groupby([rows, words % 2]).mean().unstack().dropna()
        if halves.shape[1] < 2 or not len(halves):
            return None
        agreement = _within_classes(halves[0].to_numpy(), halves[1].to_numpy(), y[halves.index])
        return [candidate.score] if agreement > _SURE / len(halves) ** 0.5 else None


def _continuous(matrix: Floats) -> list[int]:
    return [n for n, feature in enumerate(matrix.T) if len(np.unique(feature)) > _FEW_VALUES]


def _within_classes(first: Floats, second: Floats, y: Codes) -> float:
    rows = np.bincount(y).clip(min=1)
    return correlation(*(values - (np.bincount(y, values) / rows)[y] for values in (first, second)))
