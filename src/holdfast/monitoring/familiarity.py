"""How strange a text or a picture is, beside those of training.

For an embedding, it is the `Distance` from training's vectors. For
tf-idf, it is the share of a text's words that the vocabulary lacks.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.text import TextColumn, as_texts, words_of
from holdfast.features.views import Matrix
from holdfast.model.reference import Familiar
from holdfast.monitoring.calibrating import fit_distance

UNFAMILIAR = "unfamiliar"
_USUAL_SHARE = 0.05
# A column is named where so many rows are strange, and more than chance would give.
_MANY, _FEWEST = 0.25, 8
_FEWEST_ROWS, _MOST_ROWS = 40, 4000
_EXAMPLES = 8


class Strange(NamedTuple):
    column: TextColumn | EmbeddedColumn
    # Of the filled rows, those that pass training's limit.
    share: float
    # The strangest, by the index of their rows.
    examples: pd.Series

    @property
    def medium(self) -> str:
        return self.column.medium if isinstance(self.column, EmbeddedColumn) else "text"


def fit_familiar(
    column: TextColumn | EmbeddedColumn, cells: pd.Series, features: Matrix, places: Codes
) -> Familiar | None:
    """`places` are the column's among the `features`."""
    if isinstance(column, EmbeddedColumn):
        distance = fit_distance(features, places)
        return None if distance is None else Familiar(column.name, distance, 1.0)
    scores = _unknown_words(column, cells.iloc[:: len(cells) // _MOST_ROWS + 1])
    if (known := ~np.isnan(scores)).sum() < _FEWEST_ROWS:
        return None
    return Familiar(column.name, None, float(np.quantile(scores[known], 1 - _USUAL_SHARE)))


def strange_rows(
    column: TextColumn | EmbeddedColumn, familiar: Familiar, cells: pd.Series, read: Any
) -> Strange | None:
    """None unless there are many."""
    if isinstance(column, TextColumn):
        scores = _unknown_words(column, cells)
    else:
        assert familiar.distance is not None
        scores = np.where(read.vectors.any(axis=1), familiar.distance.of_own(read.vectors), np.nan)

    is_strange, filled = scores > familiar.limit + 1e-6, (~np.isnan(scores)).sum()
    if is_strange.sum() < max(_MANY * filled, _FEWEST):
        return None
    strangest = cells.iloc[np.argsort(-scores)[: is_strange.sum()]].drop_duplicates()
    return Strange(column, float(is_strange.sum() / filled), strangest[:_EXAMPLES])


@np.errstate(invalid="ignore")
def _unknown_words(column: TextColumn, cells: pd.Series) -> Floats:
    """NaN for a blank."""
    known, texts = set(column.words.terms), map(words_of, as_texts(cells.array))
    return np.array([np.divide(sum(w not in known for w in own), len(own)) for own in texts])
