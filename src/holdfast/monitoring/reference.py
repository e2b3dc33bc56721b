"""The `Reference` that a fit leaves in its model, and the accuracy that it lets us expect."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse, stats

from holdfast.base.groups import MISSING, Codes, Floats, group_rows, resampled
from holdfast.errors import quietly
from holdfast.features.attributes import AttributeEncoder
from holdfast.features.columns import Column
from holdfast.features.date_column import HOUR, DateColumn
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.text import TextColumn
from holdfast.features.views import Matrix, dense
from holdfast.metrics.held_out import HeldOut
from holdfast.metrics.intervals import CONFIDENCE, effective_rows
from holdfast.metrics.labels import Classes
from holdfast.model.reference import (
    Backtest,
    CellModel,
    Familiar,
    Profile,
    Reference,
    Rehearsal,
    TimeColumn,
)
from holdfast.monitoring.batches import (
    clusters,
    follow_one_another,
    repeats,
    time_column,
    times_of,
    training_batches,
)
from holdfast.monitoring.cells import (
    ScoredInputs,
    attribute_values,
    calibrate,
    cell_probabilities,
    common_values,
    value_codes,
)
from holdfast.monitoring.familiarity import fit_familiar
from holdfast.monitoring.profiles import commonest_item, fit_correlations, fit_profile, values_of
from holdfast.monitoring.self_training import embedded_places, rehearse
from holdfast.monitoring.shares import fit_moments
from holdfast.monitoring.variation import with_variation
from holdfast.tables.inputs import Table

# A few sites may be alike by luck. So their errors are pooled with a usual one, which is this
# share of the model's error rate and counts as so many more sites.
_USUAL_MISS, _USUAL_SITES = 0.1, 3
# Rows unlike any backtest's add this share of the error rate, for each standard deviation by which
# the features' moments lie from where shares would put them. Far out, distance tells no more.
_PER_DEVIATION, _MOST_DEVIATIONS = 0.3, 3.0
# And they cost this share of it, on average.
_LOSS_PER_DEVIATION = 0.2
# A model that hardly errs in training can fall as far as one with this error rate.
_LEAST_ERROR = 0.1

_MOST_HELD_OUT, _MOST_ROWS = 10_000, 20_000
# A wide table gives fewer rows.
_MOST_VALUES, _FEWEST_ROWS = 4_000_000, 3000
_MOST_BACKTESTS = 60
_FEWEST_DRAWN = 100


def promised(posterior: Floats, decisions: np.ndarray) -> Floats:
    """Each row's chance of being right. `posterior` is [rows, classes, values]."""
    return posterior.sum(axis=2)[np.arange(len(decisions)), decisions]


def tempered(claimed: float, expected: float, misfit: float) -> float:
    """For rows that have changed in a way that nothing explains. `expected` is what `fit` said.

    Far from training a model is often surer and seldom better. So any gain that it claims fades
    with the distance, and is gone at one standard deviation.
    """
    deviations = _deviations(misfit)
    doubted = max(claimed - expected, 0) * min(deviations, 1)
    loss = _LOSS_PER_DEVIATION * deviations * max(1 - expected, _LEAST_ERROR)
    return max(claimed - doubted - loss, 0.0)


def margin(accuracy: float, rows: int, backtests: Sequence[Backtest], misfit: float) -> float:
    """Half of the interval. `misfit` is the mean squared distance that shares leave unexplained."""
    sizes, claimed, found = np.array([(b.rows, b.claimed, b.accuracy) for b in backtests]).T
    shares, sites = sizes / sizes.sum(), effective_rows(sizes)
    # Each site had a hand in the calibration, which flatters it by its share of the rows.
    misses = (claimed - found) / (1 - shares).clip(min=0.5)
    chance = (found * (1 - found) / sizes) @ shares
    seen, error = max(misses**2 @ shares - chance, 0), 1 - accuracy
    freedom = sites - 1 + _USUAL_SITES
    between = ((sites - 1) * seen + _USUAL_SITES * (_USUAL_MISS * error) ** 2) / freedom
    novelty = (_PER_DEVIATION * _deviations(misfit) * max(error, _LEAST_ERROR)) ** 2
    sampling = max(accuracy * error, 1 / (rows + 2)) * (1 / rows + 1 / sizes.sum())
    level = (1 + CONFIDENCE) / 2
    squares = stats.t.ppf(level, freedom) ** 2 * between
    return float(squares + stats.norm.ppf(level) ** 2 * (novelty + sampling)) ** 0.5


def _deviations(misfit: float) -> float:
    return min(max(misfit, 0) ** 0.5, _MOST_DEVIATIONS)


@dataclass(frozen=True, eq=False, kw_only=True)
class Training:
    encoder: TableEncoder | SparseEncoder
    table: Table
    features: Matrix
    label: np.ndarray
    weights: Floats
    attributes: Sequence[AttributeEncoder]
    # By name, with the attributes among them.
    columns: Mapping[str, pd.Series]
    # The names of those that say where a row came from.
    env: str | None
    time: str | None
    subject: str | None

    def cells(self, name: str | None, rows: Codes) -> pd.Series | None:
        table = self.table if isinstance(self.table, pd.DataFrame) else {}
        found = None if name is None else self.columns.get(name, table.get(name))
        return None if found is None else found.iloc[rows]


def fit_reference(training: Training, held_out: HeldOut) -> Reference:
    """From samples of the rows, so that its cost does not grow with the table."""
    rng, kind = np.random.default_rng(0), held_out.label_kind
    rows, width = training.features.shape
    affordable = rows if sparse.issparse(training.features) else _MOST_VALUES // max(width, 1)
    most = int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
    sample = _drawn(training.weights, most, rng)
    held_out = held_out.take(_drawn(held_out.row_weights, min(most, _MOST_HELD_OUT), rng))

    time, times = _time(training, sample)
    batches = training_batches(training.cells(training.env, sample), times)
    alike = clusters(training.cells(training.subject, sample), time, times)

    def profile_of(column: Column, own: Floats) -> Profile:
        return with_variation(fit_profile(column, own, len(sample) / rows), own, batches, alike)

    profiles, values = [], {}
    for column in training.encoder.columns if isinstance(training.encoder, TableEncoder) else []:
        cells = training.table[column.name].iloc[sample]
        with quietly():
            read = None if isinstance(column, TextColumn | EmbeddedColumn) else column.read(cells)
        values[column.name] = values_of(column, cells, read)
        profiles.append(profile_of(column, values[column.name]))
        if isinstance(column, TextColumn | EmbeddedColumn):
            usual = replace(profiles[-1].variation, commonest=commonest_item(cells)[1])
            profiles[-1] = replace(profiles[-1], variation=usual)
        if isinstance(column, DateColumn) and column.has_hours:
            profiles[-1] = replace(profiles[-1], hour=profile_of(column, np.asarray(read)[:, HOUR]))

    scores, decisions = held_out.predictions
    cells, backtests, predicted = None, list[Backtest](), [float(decisions.mean())]
    if isinstance(kind, Classes):
        cells, probabilities = _cell_model(training, held_out, sample, rng)
        is_right = decisions == training.label[held_out.rows]
        backtests = _backtests(promised(probabilities, decisions), is_right, held_out.site)
        predicted = (np.bincount(decisions, minlength=len(kind.labels)) / len(decisions)).tolist()
    return Reference(
        rows=len(sample),
        profiles=profiles,
        correlations=fit_correlations(profiles, values, [*chain(*batches)]),
        spread=distance(scores, scores.mean(axis=0)),
        predicted=predicted,
        cells=cells,
        backtests=backtests,
        familiar=[*filter(None, _familiar(training))],
        rehearsals=_rehearsals(training, held_out),
        time=time,
        repeats={name: repeats(cluster) for name, cluster in alike.items()},
    )


def distance(scores: Floats, others: Floats) -> float:
    return float(abs(scores - others).sum(dtype=float) / len(scores))


def _time(training: Training, sample: Codes) -> tuple[TimeColumn | None, Floats | None]:
    """Where none is declared, the first feature of dates."""
    dates = [name for name, kind in training.encoder.kinds.items() if kind == "date"]
    if (cells := training.cells(training.time or next(iter(dates), None), sample)) is None:
        return None, None
    with quietly():
        column = time_column(cells)
    times = times_of(column, {column.name: cells})
    if times is None:
        return None, None
    sites = training.cells(training.env, sample)
    return replace(
        column, is_cut_by_env=sites is not None and follow_one_another(sites, times)
    ), times


def _familiar(training: Training) -> Iterator[Familiar | None]:
    if not isinstance(encoder := training.encoder, TableEncoder):
        return
    for column, places in zip(encoder.columns, encoder.plan.places["scaled"], strict=True):
        if isinstance(column, TextColumn | EmbeddedColumn):
            yield fit_familiar(column, training.table[column.name], training.features, places)


def _rehearsals(training: Training, held_out: HeldOut) -> list[Rehearsal]:
    places = embedded_places(training.encoder)
    # Under a declared tie, the rows that lie together may be those of one attribute's value.
    if not len(places) or training.attributes or not isinstance(held_out.label_kind, Classes):
        return []
    return rehearse(held_out, dense(training.features[held_out.rows][:, places]))


def _drawn(weights: Floats, most: int, rng: np.random.Generator) -> Codes:
    """New rows are taken to come from the population that the weights describe."""
    if np.ptp(weights) == 0:
        return np.sort(rng.choice(len(weights), min(len(weights), most), replace=False))
    order = rng.permutation(len(weights))
    size = min(max(round(effective_rows(weights)), min(len(weights), _FEWEST_DRAWN)), most)
    return np.sort(order[resampled(weights[order], size, rng)])


def _cell_model(
    training: Training, held_out: HeldOut, sample: Codes, rng: np.random.Generator
) -> tuple[CellModel, Floats]:
    """And what it gives the held-out rows."""
    y, out, values = training.label, held_out.rows, list[str]()

    def texts(rows: Codes) -> pd.Series:
        own = {
            nuisance.name: training.columns[nuisance.name].iloc[rows]
            for nuisance in training.attributes
        }
        return attribute_values(training.attributes, own)

    def cells(rows: Codes) -> Codes:
        value = value_codes(texts(rows), values) if values else 0
        return np.where(value == MISSING, MISSING, y[rows] * (len(values) or 1) + value)

    if training.attributes:
        values = common_values(texts(out), y[out], held_out.outputs.shape[1])
    rows = ScoredInputs(held_out.outputs.astype(float), training.features[out] if values else None)
    known = (cell := cells(out)) != MISSING
    calibration = calibrate(rows.take(known), cell[known], len(values) or 1, rng)
    probabilities = cell_probabilities(calibration, rows)
    model = CellModel(
        attributes=[nuisance.name for nuisance in training.attributes if values],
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
