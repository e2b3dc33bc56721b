"""The `Reference` that a fit leaves in its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, Floats, group_rows
from holdfast.errors import quietly
from holdfast.features.attributes import AttributeEncoder
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.text import TextColumn
from holdfast.features.views import Matrix
from holdfast.metrics.classes import Classes
from holdfast.metrics.quantity import Quantity
from holdfast.model.reference import Backtest, CellModel, Reference
from holdfast.monitoring.accuracy import promised
from holdfast.monitoring.cells import (
    attribute_values,
    calibrate,
    cell_probabilities,
    common_values,
    value_codes,
)
from holdfast.monitoring.linear import Rows
from holdfast.monitoring.moments import fit_moments
from holdfast.monitoring.profiles import fit_profile, values_of
from holdfast.monitoring.relations import fit_correlations
from holdfast.tables.inputs import Table

_MOST_HELD_OUT, _MOST_ROWS = 10_000, 20_000
# A wide table gives fewer rows.
_MOST_VALUES, _FEWEST_ROWS = 4_000_000, 3000
_MOST_BACKTESTS = 60


@dataclass(frozen=True, eq=False, kw_only=True)
class Training:
    encoder: TableEncoder | SparseEncoder
    table: Table
    features: Matrix
    label_kind: Classes | Quantity
    label: np.ndarray
    attributes: Sequence[AttributeEncoder]
    # By name, with the attributes among them.
    columns: Mapping[str, pd.Series]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The chosen ensemble on the rows that validation held out."""

    # Their positions among the training rows.
    rows: Codes
    outputs: Floats
    decision_bias: Floats
    # The site, period or set of subjects that each stands for, if new rows will come from another.
    site: Codes | None

    def sample(self, most: int, rng: np.random.Generator) -> "HeldOut":
        kept = _drawn(len(self.rows), most, rng)
        site = None if self.site is None else self.site[kept]
        return HeldOut(self.rows[kept], self.outputs[kept], self.decision_bias, site)


def remember(training: Training, held_out: HeldOut) -> Reference:
    """From samples of the rows, so that its cost does not grow with the table."""
    rng, kind = np.random.default_rng(0), training.label_kind
    rows, width = training.features.shape
    affordable = rows if sparse.issparse(training.features) else _MOST_VALUES // max(width, 1)
    most = int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
    sample, held_out = _drawn(rows, most, rng), held_out.sample(min(most, _MOST_HELD_OUT), rng)

    profiles, values = [], {}
    for column in training.encoder.columns if isinstance(training.encoder, TableEncoder) else []:
        cells = training.table[column.name].iloc[sample]
        with quietly():
            read = None if isinstance(column, TextColumn | EmbeddedColumn) else column.read(cells)
        values[column.name] = values_of(column, cells, read)
        profiles.append(fit_profile(column, values[column.name], len(sample) / rows))

    scores, decisions = kind.predictions(held_out.outputs, held_out.decision_bias)
    cells, backtests, predicted = None, list[Backtest](), [float(decisions.mean())]
    if isinstance(kind, Classes):
        cells, probabilities = _cell_model(training, held_out, sample, rng)
        is_right = decisions == training.label[held_out.rows]
        backtests = _backtests(promised(probabilities, decisions), is_right, held_out.site)
        predicted = (np.bincount(decisions, minlength=len(kind.labels)) / len(decisions)).tolist()
    return Reference(
        rows=len(sample),
        profiles=profiles,
        correlations=fit_correlations(profiles, values),
        spread=distance(scores, scores.mean(axis=0)),
        predicted=predicted,
        cells=cells,
        backtests=backtests,
    )


def distance(scores: Floats, others: Floats) -> float:
    return float(abs(scores - others).sum(dtype=float) / len(scores))


def _drawn(rows: int, most: int, rng: np.random.Generator) -> Codes:
    return np.sort(rng.choice(rows, min(rows, most), replace=False))


def _cell_model(
    training: Training, held_out: HeldOut, sample: Codes, rng: np.random.Generator
) -> tuple[CellModel, Floats]:
    """And what it gives the held-out rows."""
    y, out, values = training.label, held_out.rows, list[str]()

    def texts(rows: Codes) -> pd.Series:
        own = {guide.name: training.columns[guide.name].iloc[rows] for guide in training.attributes}
        return attribute_values(training.attributes, own)

    def cells(rows: Codes) -> Codes:
        value = value_codes(texts(rows), values) if values else 0
        return np.where(value == MISSING, MISSING, y[rows] * (len(values) or 1) + value)

    if training.attributes:
        values = common_values(texts(out), y[out], held_out.outputs.shape[1])
    rows = Rows(held_out.outputs.astype(float), training.features[out] if values else None)
    known = (cell := cells(out)) != MISSING
    calibration = calibrate(rows.take(known), cell[known], len(values) or 1, rng)
    probabilities = cell_probabilities(calibration, rows)
    model = CellModel(
        attributes=[guide.name for guide in training.attributes if values],
        values=values,
        calibration=calibration,
        shares=probabilities.mean(axis=0).clip(min=1e-9),
        moments=fit_moments(training.features[sample], cells(sample), calibration.bias.shape),
    )
    return model, probabilities


def _backtests(claimed: Floats, is_right: np.ndarray, site: Codes | None) -> list[Backtest]:
    groups = group_rows(np.zeros(len(claimed), int) if site is None else site)
    return [
        Backtest(len(rows), float(claimed[rows].mean()), float(is_right[rows].mean()))
        for rows in sorted(groups, key=len, reverse=True)[:_MOST_BACKTESTS]
    ]
