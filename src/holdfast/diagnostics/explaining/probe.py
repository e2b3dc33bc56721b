"""A model and plain training, as functions of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from holdfast.base.groups import Codes, Floats
from holdfast.errors import quietly
from holdfast.features.encoding import TableEncoder
from holdfast.features.pretrained.embedding import State
from holdfast.features.views import Features, Matrix, View, Views
from holdfast.metrics.classes import Classes
from holdfast.model.model import Model, Reader

_SUREST = 1e-12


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

    def swapped(self, rows: Codes, column: int, donors: Codes) -> Reader:
        """Each of the rows, with the column as its donor has it."""

        def swap(views: Views, view: View) -> Features:
            matrix, basic_width = views[view]
            is_own = self._owners[view] == column
            return Features(_mixed(matrix, rows, donors, is_own), basic_width)

        return lambda state: [Views(lambda view: swap(self.read(state)[0], view))]


def _mixed(matrix: Matrix, rows: Codes, donors: Codes, is_donated: np.ndarray) -> Matrix:
    if sparse.issparse(matrix):
        kept, given = (sparse.diags_array(mask.astype(float)) for mask in (~is_donated, is_donated))
        return sparse.csr_array(matrix[rows] @ kept + matrix[donors] @ given)
    mixed = matrix[rows]
    mixed[:, is_donated] = matrix[:, is_donated][donors]
    return mixed
