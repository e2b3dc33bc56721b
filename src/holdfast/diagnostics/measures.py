"""What the report measures beyond accuracy. Each takes all models at once, ours first."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Cells, Coded, Codes, Floats, count
from holdfast.causal.graph import Constraint
from holdfast.data.independence import rake
from holdfast.metrics.intervals import MIN_COVERAGE, effective_rows
from holdfast.model.model import TrainingTie
from holdfast.tables.values import positions

# From the training tie, through none, to its reverse.
POWERS = np.linspace(1, -1, 21)

_OUTPUTS_AT_ONCE = 50


class Sweep(NamedTuple):
    # [models, powers]. NaN where too much of the distribution has no rows.
    means: Floats
    # [powers]
    effective_rows: Floats
    # Whether some rows got the tie of all training environments together.
    pooled: bool
    # Rows with a blank, or with a value or class that training never saw.
    left_out: int


def violations(
    predictions: Sequence[Floats], constraint: Constraint, codes: Mapping[str, Codes]
) -> Floats | None:
    """The share of the predictions' variance within strata that the attribute explains.

    It is less what chance would explain. Each model's predictions are [rows, outputs].
    """
    if any(name not in codes for name in (constraint.attribute, *constraint.given)):
        return None
    cells = Cells.of(codes[constraint.attribute], [codes[name] for name in constraint.given])
    known = cells.cell != MISSING
    if cells.vacuous or count(cells.cell) == known.sum():
        return None

    starts = range(0, predictions[0].shape[1], _OUTPUTS_AT_ONCE)

    def variance_within(group: Codes) -> Floats:
        squares = [
            sum(
                _squares_within(of_model[known, start : start + _OUTPUTS_AT_ONCE], group)
                for start in starts
            )
            for of_model in predictions
        ]
        return np.array(squares) / (len(group) - count(group))

    in_cells, in_strata = variance_within(cells.cell[known]), variance_within(cells.stratum[known])
    return ((in_strata - in_cells) / in_strata.clip(min=1e-12)).clip(min=0)


def _squares_within(values: Floats, group: Codes) -> float:
    frame = pd.DataFrame(values, dtype=float)
    return float(np.square(frame - frame.groupby(group).transform("mean")).to_numpy().sum())


def without_trend(predictions: Floats, numbers: Floats, bins: Codes) -> Floats:
    """Less their line on a numeric label in each bin, which would pass for a violation."""
    left = predictions.copy()
    for rows in (bins == code for code in np.unique(bins)):
        centred = numbers[rows] - numbers[rows].mean()
        slopes = predictions[:, rows, 0] @ centred / (centred @ centred or 1)
        left[:, rows, 0] -= np.outer(slopes, centred)
    return left


def sweep_tie(
    outcomes: Floats,
    y: Codes,
    attribute: Coded,
    tie: TrainingTie,
    env: Coded | None = None,
    row_weights: Floats | None = None,
) -> Sweep:
    """The mean of `outcomes`, [models, rows], with the training odds ratios raised to each power.

    An environment that training had gets its own ratios, and all other rows the pooled ones.
    """
    tables = np.array([*tie.by_env.values(), tie.counts], dtype=float)
    value = positions(attribute[1], tie.values)[attribute[0]]
    table = np.full(len(y), MISSING) if env is None else positions(env[1], [*tie.by_env])[env[0]]
    known = (value != MISSING) & (y < tables.shape[2])
    cell, rows = (table[known], value[known], y[known]), np.zeros(tables.shape)
    own = np.ones(known.sum()) if row_weights is None else row_weights[known]
    np.add.at(rows, cell, own)
    # Classes keep their shares in these rows, and the attribute its shares in training.
    classes = rows.sum(axis=1, keepdims=True) / (own.sum() or 1)
    values = tables.sum(axis=2, keepdims=True) / tables.sum(axis=(1, 2), keepdims=True).clip(min=1)
    totals = {2: values * classes.sum(axis=2, keepdims=True), 1: classes}
    means, effective = np.full((len(outcomes), len(POWERS)), np.nan), np.zeros(len(POWERS))
    for place, power in enumerate(POWERS):
        # Half a row keeps the reverse of an empty cell finite.
        weights = rake((tables + 0.5) ** power, totals)[cell] * own / rows[cell]
        if weights.sum() >= MIN_COVERAGE:
            means[:, place] = np.average(outcomes[:, known], axis=1, weights=weights)
            effective[place] = effective_rows(weights)
    pooled = bool(tie.by_env) and bool((cell[0] == MISSING).any())
    return Sweep(means, effective, pooled, int((~known).sum()))
