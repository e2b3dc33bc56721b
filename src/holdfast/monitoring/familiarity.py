"""How strange a text or a picture is, beside those of training.

For an embedding, it is a vector's energy outside training's main directions. For
tf-idf, it is the share of a text's words that the vocabulary lacks.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from holdfast.base.groups import Floats
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.text import TextColumn, as_texts, words_of
from holdfast.model.reference import Familiar

UNFAMILIAR = "unfamiliar"
_USUAL_SHARE = 0.05
# A column is named where so many rows are strange, and more than chance would give.
_MANY, _FEWEST = 0.25, 8
_MOST_DIRECTIONS, _ROWS_FOR_A_DIRECTION = 64, 8
_FEWEST_ROWS, _MOST_ROWS = 40, 4000
_EXAMPLES = 8


class Strange(NamedTuple):
    column: TextColumn | EmbeddedColumn
    # Of the filled rows, those that pass training's limit.
    share: float
    # The strangest, by the index of their rows.
    examples: pd.Series


def fit_familiar(
    column: TextColumn | EmbeddedColumn, cells: pd.Series, vectors: Floats | None
) -> Familiar | None:
    """`vectors` are the features of an embedded column's `cells`."""
    rows = np.random.default_rng(0).permutation(len(cells))[:_MOST_ROWS]
    directions = None
    if vectors is not None:
        # Copies of a row on both sides would make every new row look strange.
        vectors = np.unique(vectors[rows][vectors[rows].any(axis=1)], axis=0)
        if len(vectors) < _FEWEST_ROWS:
            return None
        vectors = np.random.default_rng(0).permutation(vectors)
        vectors, fitted = np.split(vectors, [len(vectors) // 3])
        most = min(_MOST_DIRECTIONS, len(fitted) // _ROWS_FOR_A_DIRECTION, fitted.shape[1] // 2)
        directions = randomized_svd(fitted, max(most, 1), random_state=0)[2].astype(np.float32)
    scores = _strangeness(column, directions, cells.iloc[rows], vectors)
    if (known := ~np.isnan(scores)).sum() < _FEWEST_ROWS // 3:
        return None
    return Familiar(column.name, directions, float(np.quantile(scores[known], 1 - _USUAL_SHARE)))


def strange_rows(
    column: TextColumn | EmbeddedColumn, familiar: Familiar, cells: pd.Series, read: Any
) -> Strange | None:
    """None unless there are many."""
    vectors = read.vectors if isinstance(column, EmbeddedColumn) else None
    scores = _strangeness(column, familiar.directions, cells, vectors)
    is_strange, filled = scores > familiar.limit + 1e-6, (~np.isnan(scores)).sum()
    if is_strange.sum() < max(_MANY * filled, _FEWEST):
        return None
    strangest = cells.iloc[np.argsort(-scores)[: is_strange.sum()]].drop_duplicates()
    return Strange(column, float(is_strange.sum() / filled), strangest[:_EXAMPLES])


@np.errstate(invalid="ignore")
def _strangeness(
    column: TextColumn | EmbeddedColumn,
    directions: Floats | None,
    cells: pd.Series,
    vectors: Floats | None,
) -> Floats:
    """NaN for a blank."""
    if isinstance(column, TextColumn):
        known, texts = set(column.words.terms), map(words_of, as_texts(cells.array))
        return np.array([np.divide(sum(w not in known for w in own), len(own)) for own in texts])
    assert vectors is not None
    assert directions is not None
    energy = np.square(vectors).sum(axis=1, dtype=float)
    return np.where(energy > 0, energy - np.square(vectors @ directions.T).sum(axis=1), np.nan)
