"""From an ensemble's outputs to cells, each a class with a value of the attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from scipy.special import log_softmax, softmax

from holdfast.base.groups import Codes, Floats
from holdfast.features.attributes import AttributeEncoder
from holdfast.features.views import Matrix, Views
from holdfast.model.ensemble import Adjustment, Ensemble

# The standard deviations of the priors: of the scale around 1, and of each bias around 0.
_SCALE_SPREAD, _BIAS_SPREAD = 0.5, 1.5
_MOST_STEPS = 100
# Those that vary most. A whole vocabulary would take longer than the fit itself.
_MOST_FEATURES = 4000

# Values of the attributes form cells if each has so many held-out rows of every class, and
# together they have this share of the rows.
_ROWS_OF_A_CELL, _LEAST_COVERED = 10, 0.8
_MOST_CELLS = 40
_FREEDOM = 3.0


class ScoredInputs(NamedTuple):
    """An ensemble's outputs, and the scaled features."""

    outputs: Floats
    features: Matrix

    @classmethod
    def of(cls, ensemble: Ensemble, views: Views) -> "ScoredInputs":
        """Before any repair, since a new one takes its place."""
        return cls(replace(ensemble, repair=None).outputs(views), views["scaled"].matrix)

    def take(self, rows: np.ndarray) -> "ScoredInputs":
        return ScoredInputs(
            self.outputs[rows], None if self.features is None else self.features[rows]
        )


def fit_adjustment(
    rows: ScoredInputs,
    targets: np.ndarray,
    freedom: float = 0.0,
    values: int = 1,
    fixed: Floats | float = 0.0,
) -> Adjustment:
    """`targets` are cells, or a regression's standardised labels.

    `freedom` is the prior standard deviation of what the features add to an output. `fixed` is
    added to the cells' logits while they are fitted, and is no part of the result.
    """
    count, width = rows.outputs.shape
    cells = width * values
    features = rows.features.astype(float) if freedom else np.empty((count, 0))
    mean, variance = mean_and_variance(features)
    weights, used = np.zeros((len(mean), cells)), np.sort(np.argsort(-variance)[:_MOST_FEATURES])
    features, mean, variance = features[:, used], mean[used], variance[used]
    # Centring makes the bias independent of the rest, and each parameter is in units of its prior.
    centre = rows.outputs.mean(axis=0)
    offsets, centred = (np.repeat(x, values, axis=1) for x in (rows.outputs, rows.outputs - centre))
    offsets = offsets + fixed
    noise = max(float(np.std(targets - offsets[:, 0])), 1e-6) if width == 1 else 1.0
    unit = noise * freedom / max(variance.sum(), 1e-12) ** 0.5

    def unpacked(parameters: Floats) -> tuple[float, Floats, Floats]:
        matrix = unit * parameters[1 + cells :].reshape(-1, cells)
        bias = _BIAS_SPREAD * parameters[1 : 1 + cells] - mean @ matrix
        return _SCALE_SPREAD * parameters[0], bias, matrix

    def objective(parameters: Floats) -> tuple[float, Floats]:
        stretch, bias, matrix = unpacked(parameters)
        logits = offsets + stretch * centred + bias + features @ matrix
        losses, slopes = _losses(logits, targets, noise)
        total = slopes.sum(axis=0)
        of_matrix = unit * (features.T @ slopes - np.outer(mean, total))
        gradient = np.r_[
            _SCALE_SPREAD * np.vdot(slopes, centred), _BIAS_SPREAD * total, of_matrix.ravel()
        ]
        return losses.sum() + parameters @ parameters / 2, gradient + parameters

    start, options = np.zeros(1 + cells * (1 + len(mean))), {"maxiter": _MOST_STEPS, "ftol": 1e-7}
    best = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    stretch, bias, weights[used] = unpacked(best.x)
    bias = bias.reshape(width, values) - stretch * centre[:, None]
    return Adjustment(float(1 + stretch), bias, weights if freedom else None)


def mean_and_variance(features: Matrix) -> tuple[Floats, Floats]:
    if not sparse.issparse(features):
        return features.mean(axis=0, dtype=float), features.var(axis=0, dtype=float)
    mean = features.mean(axis=0, dtype=float)
    return mean, (features.power(2).mean(axis=0, dtype=float) - mean**2).clip(min=0)


def _losses(logits: Floats, targets: np.ndarray, noise: float) -> tuple[Floats, Floats]:
    """Each row's negative log-likelihood, and its gradient."""
    if logits.shape[1] == 1:
        errors = (logits - targets[:, None]) / noise
        return errors[:, 0] ** 2 / 2, errors / noise
    logs, truth = log_softmax(logits, axis=1), (np.arange(len(targets)), targets)
    slopes = np.exp(logs)
    slopes[truth] -= 1
    return -logs[truth], slopes


def attribute_values(
    nuisances: Sequence[AttributeEncoder], columns: Mapping[str, pd.Series]
) -> pd.Series:
    """Each row's values of all the attributes as one text, which is NA if any is blank."""
    coded = (nuisance.encode(columns[nuisance.name]) for nuisance in nuisances)
    first, *rest = (pd.Series(np.array([*v, None])[codes], dtype="string") for codes, v in coded)
    return first.str.cat(rest, sep=", ") if rest else first


def common_values(texts: pd.Series, y: Codes, classes: int) -> list[str]:
    """Those that can form cells, or none."""
    counts = pd.crosstab(texts.to_numpy(), y).reindex(columns=range(classes), fill_value=0)
    rows = counts[counts.min(axis=1) >= _ROWS_OF_A_CELL].sum(axis=1)
    rows = rows.nlargest(_MOST_CELLS // classes)
    is_enough = len(rows) > 1 and rows.sum() >= _LEAST_COVERED * texts.count()
    return sorted(rows.index) if is_enough else []


def value_codes(texts: pd.Series, values: list[str]) -> Codes:
    return pd.Index(values).get_indexer(texts.astype(object))


def cell_probabilities(calibration: Adjustment, rows: ScoredInputs) -> Floats:
    """[rows, classes, values]"""
    return softmax(calibration.cell_logits(*rows), axis=(1, 2))


def calibrate(rows: ScoredInputs, cell: Codes, values: int, rng: np.random.Generator) -> Adjustment:
    """Under the shares that these rows have.

    The ensemble has discarded the attributes, so the features must tell them. The outputs' scale is
    settled first: beside the features, it would learn which fold held a row out, and so its label.
    """
    of_classes = fit_adjustment(rows, cell // values)
    if values == 1:
        return of_classes
    fixed = of_classes.scale * rows.outputs.repeat(values, axis=1)
    rows = ScoredInputs(0 * rows.outputs, rows.features)

    def head(used: np.ndarray) -> Adjustment:
        return fit_adjustment(rows.take(used), cell[used], _FREEDOM, values, fixed[used])

    half = np.lexsort((rng.random(len(cell)), cell)).argsort() % 2 == 0
    heads, logits = [head(~half), head(half)], np.zeros_like(fixed)
    for own, scored in zip(heads, (half, ~half), strict=True):
        logits[scored] = own.cell_logits(*rows.take(scored)).reshape(scored.sum(), -1)
    outer = fit_adjustment(ScoredInputs(logits, None), cell, fixed=fixed)
    bias, weights = (
        outer.scale * np.mean([getattr(own, part) for own in heads], axis=0)
        for part in ("bias", "weights")
    )
    bias += outer.bias.reshape(bias.shape)
    return Adjustment(of_classes.scale, bias, weights.astype(np.float32))
