"""The limits of prediction sets and intervals, from held-out rows.

They must hold at a new site, and under any mix of an attribute's groups. So a limit is the most
cautious of three: that of all the rows, of a bad site, and of each class's worst group.
"""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from holdfast.base.groups import Codes, Floats, combine, group_rows, sizes
from holdfast.features.views import Matrix, dense
from holdfast.metrics.held_out import HeldOut
from holdfast.metrics.intervals import effective_rows
from holdfast.metrics.labels import Classes
from holdfast.model.conformal import BEYOND_THE_EDGE, COVERAGES, Conformal, Distance, Noise

# The sites' own limits are taken at this quantile.
_BAD_SITE = 0.75
_FEWEST_IN_A_GROUP, _FEWEST_AT_A_SITE = 20, 50
_MOST_DIRECTIONS, _ROWS_FOR_A_DIRECTION, _FEWEST_ROWS, _MOST_ROWS = 64, 8, 40, 6000
# Of the mean variance. Added to each direction's, so that a nearly constant one does not rule.
_SHRINKAGE = 0.05
_NOISE_PENALTIES = (30.0, 300.0, 3000.0)


def fit_conformal(
    held_out: HeldOut,
    group: Codes | None,
    features: Matrix | None = None,
    distance: Distance | None = None,
) -> Conformal:
    """`group` codes the attributes of the held-out rows, and `features` are those rows' too."""
    found, truth, rows = Conformal(np.empty(0), distance), held_out.truth, len(held_out.truth)
    if isinstance(held_out.label_kind, Classes):
        plausibility = found.plausibility(
            held_out.outputs, features, held_out.predictions.decisions
        )
        scores = -plausibility[np.arange(rows), truth]
        limits = -_limits(scores, held_out, group, truth, 0.0)
        # Where the decisions alone cover enough, a far row must still be able to get more.
        return replace(found, limits=limits.clip(max=0.5) * (1 - 1e-9))
    errors = abs(
        held_out.label_kind.targets(truth) - (held_out.outputs + held_out.decision_bias)[:, 0]
    )
    noise, expected = (None, 1.0) if features is None else _noise(errors, features, held_out)
    scores = errors / expected / found.spread(features)[:, 0]
    limits = _limits(scores, held_out, group, np.zeros(rows, int), scores.max())
    return replace(found, limits=limits, noise=noise)


def fit_distance(features: Matrix, columns: Codes) -> Distance | None:
    """From training's rows. None if they are too few."""
    rng = np.random.default_rng(0)
    values = dense(features[rng.permutation(features.shape[0])[:_MOST_ROWS]][:, columns])
    # Copies of a row on both sides would make every new row look far.
    values = rng.permutation(np.unique(values, axis=0)) if len(columns) else values[:0]
    if len(values) < _FEWEST_ROWS:
        return None
    held_out, fitted = np.split(values.astype(float), [len(values) // 3])
    most = min(_MOST_DIRECTIONS, len(fitted) // _ROWS_FOR_A_DIRECTION, len(columns))
    _, lengths, directions = randomized_svd(fitted, most, random_state=0)
    variances, mean = lengths**2 / len(fitted), np.square(fitted).mean()
    rest = max(mean * len(columns) - variances.sum(), 0) / max(len(columns) - most, 1)
    along, overall = (1 / (own + _SHRINKAGE * mean) for own in (variances, rest))
    overall *= most < len(columns)
    found = Distance(columns, directions.T.astype(np.float32), along - overall, overall)
    return found.with_edge(float(np.quantile(found.of_own(held_out), 1 - BEYOND_THE_EDGE)))


def _limits(
    scores: Floats, held_out: HeldOut, group: Codes | None, y: Codes, largest: float
) -> Floats:
    """[coverages, outputs]: the score that a row's own class must not pass."""
    weights = held_out.row_weights
    rows = effective_rows(weights)
    coverages = COVERAGES[: max(COVERAGES.searchsorted(rows / (rows + 1), "right"), 1)]

    def of(own: Codes) -> Floats:
        """With the correction that makes the coverage hold for one more row."""
        levels = coverages * (1 + 1 / effective_rows(weights[own]))
        found = np.quantile(
            scores[own], levels.clip(max=1), weights=weights[own], method="inverted_cdf"
        )
        # A handful of rows must not put their class in every set.
        return np.where(levels > 1, largest, found) if len(own) >= _FEWEST_IN_A_GROUP else found

    limit = of(np.arange(len(scores)))
    sites = [] if held_out.site is None else group_rows(held_out.site)
    if sites := [own for own in sites if len(own) >= _FEWEST_AT_A_SITE]:
        limit = np.maximum(limit, np.quantile([*map(of, sites)], _BAD_SITE, axis=0))
    limits = np.tile(limit[:, None], held_out.outputs.shape[1])
    if group is None:
        return limits
    # The small groups of a class are taken together.
    is_large = sizes(combine([y, group], len(y))) >= _FEWEST_IN_A_GROUP
    for own in group_rows(combine([y, is_large * (group + 1)], len(y))):
        if len(own) >= _FEWEST_IN_A_GROUP // 2:
            limits[:, y[own[0]]] = np.maximum(limits[:, y[own[0]]], of(own))
    return limits


def _noise(errors: Floats, features: Matrix, held_out: HeldOut) -> tuple[Noise | None, Floats]:
    """And each row's expected error, by a model of the other parts. None if that gains nothing."""
    part = held_out.part % 2 == 0
    best: tuple[Noise | None, Floats] = None, np.ones(len(errors))
    if len(errors) < 2 * _FEWEST_ROWS or part.all() or not part.any() or not errors.any():
        return best
    logs = np.log(errors + 0.1 * errors.mean())

    def fitted(rows: np.ndarray, penalty: float) -> Noise:
        ridge = Ridge(penalty).fit(features[rows], logs[rows], held_out.row_weights[rows])
        return Noise(ridge.coef_.astype(np.float32), float(ridge.intercept_ - logs[rows].mean()))

    def width(expected: Floats) -> float:
        return float(np.quantile(errors / expected, 0.9) * expected.mean())

    for penalty in _NOISE_PENALTIES:
        expected = np.empty(len(errors))
        for own in (part, ~part):
            expected[own] = fitted(~own, penalty).of(features[own])
        if width(expected) < width(best[1]):
            best = fitted(np.full(len(errors), True), penalty), expected
    return best
