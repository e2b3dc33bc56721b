"""Ways to part rows in two without their labels: clusters of numbers, and topics of texts.

In whitened principal components every direction has the same variance, so 2-means is drawn to the
directions that have two modes, and not to the longest.

A row's own words are left out of the counts that score it. Otherwise every rare word would hold
its row where it started, and short texts would never move.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from holdfast.base.groups import Floats
from holdfast.features.views import Matrix

SMALLEST_SHARE = 0.05

# How many components a search may use. It goes through each of these in turn.
DEPTHS = (2, 4, 8, 16, 32, 64)

# With fewer rows for each component, a search finds gaps in noise.
_ROWS_PER_COMPONENT = 40
_STARTS, _ROUNDS = 32, 40
# The middle must hold at most this share of the rows around either centre, and be so many
# standard errors short of them.
_VALLEY, _SURE = 0.8, 3.0
# A search finds the best of many directions. In normal noise, its gap is up to about this many
# standard errors for each root of a component.
_BY_CHANCE, _MARGIN = 0.75, 1.25

_EM_STARTS, _EM_ROUNDS, _STEP, _SETTLED = 8, 100, 0.7, 1e-3
# Rows' worth of doubt about each word.
_SMOOTHING = 1.0
# Words are not independent, so evidence grows as the root of a text's length beside this one.
_USUAL_WORDS = 12
# Log-odds that leave no doubt about a row's side.
_FIRM = 4.0


class Bisection(NamedTuple):
    weights: Floats
    offset: float

    def side(self, matrix: Matrix) -> np.ndarray:
        return matrix @ self.weights > self.offset


class CandidateSplit(NamedTuple):
    split: Bisection
    # For the rows that were searched: above 0 on one side, and far from 0 where that is plain.
    score: Floats
    is_firm: np.ndarray
    # From 0 to 1: how cleanly the sides part.
    clarity: float

    @property
    def side(self) -> np.ndarray:
        return self.score > 0


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    """The size of the correlation, or 0 where either does not vary."""
    return abs(correlation(first, second))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) + 1e-12))


def are_sizeable(side: np.ndarray) -> bool:
    return SMALLEST_SHARE <= side.mean() <= 1 - SMALLEST_SHARE


def find_clusters(matrix: Floats, deepest: int = DEPTHS[-1]) -> Iterator[CandidateSplit]:
    centre = matrix.mean(axis=0)
    centred = matrix - centre
    most = min(deepest, matrix.shape[1], max(len(matrix) // _ROWS_PER_COMPONENT, 2))
    _, sizes, axes = randomized_svd(centred, most, random_state=0)
    varies = sizes > 1e-4 * sizes[0] + 1e-9
    whitening = axes[varies].T / sizes[varies] * np.sqrt(len(matrix))
    white, widest = centred @ whitening, np.argsort(-centred.var(axis=0), kind="stable")[:_STARTS]
    found = np.empty((len(matrix), 0), dtype=bool)
    for depth in sorted({min(depth, varies.sum()) for depth in DEPTHS} - {0}):
        points = white[:, :depth]
        starts = [found, points[:, :_STARTS] > 0, centred[:, widest] > 0]
        directions, cuts = _two_means(points, np.hstack(starts))
        found = points @ directions > cuts
        for direction, cut in zip(directions.T, cuts, strict=True):
            weights = whitening[:, :depth] @ direction
            split = Bisection(weights, cut + centre @ weights)
            yield from _if_apart(split, points @ direction - cut, depth)


def find_gaps(matrix: Floats, features: list[int]) -> Iterator[CandidateSplit]:
    """In single features, which the leading components of a wide table may miss."""
    for feature in features:
        centre = matrix[:, feature].mean()
        points = matrix[:, [feature]] - centre
        for [direction], cut in zip(
            *map(np.transpose, _two_means(points, points > 0)), strict=True
        ):
            weights = direction * (np.arange(matrix.shape[1]) == feature)
            split = Bisection(weights, cut + centre * direction)
            yield from _if_apart(split, points[:, 0] * direction - cut, 1)


def _two_means(points: Floats, sides: np.ndarray) -> tuple[Floats, Floats]:
    """Lloyd's steps on centred points, from many starts at once. Each distinct end is kept."""
    for _ in range(_ROUNDS):
        sides = _distinct(sides)
        rows, totals = sides.sum(axis=0), points.T @ sides.astype(points.dtype)
        upper, lower = totals / rows, -totals / (len(points) - rows)
        directions = upper - lower
        cuts = ((upper + lower) * directions).sum(axis=0) / 2
        before, sides = sides, points @ directions.astype(points.dtype) > cuts
        if (before == sides).all():
            break
    return directions, cuts


def _distinct(sides: np.ndarray) -> np.ndarray:
    sides = sides != sides[0]
    places = {np.packbits(side).tobytes(): n for n, side in enumerate(sides.T) if side.any()}
    return sides[:, [*places.values()]]


def _if_apart(split: Bisection, score: Floats, depth: int) -> Iterator[CandidateSplit]:
    sure = max(_SURE, _BY_CHANCE * depth**0.5 + _MARGIN)
    if are_sizeable(side := score > 0) and has_gap(score, side, sure):
        lower, upper = score[~side].mean(), score[side].mean()
        clarity = side.var() * (upper - lower) ** 2 / score.var()
        yield CandidateSplit(split, score, abs(score) > (upper - lower) / 4, float(clarity))


def has_gap(score: Floats, side: np.ndarray, sure: float = _SURE) -> bool:
    """Whether fewer rows lie midway than at either side's centre, as no single mode allows."""
    lower, upper = np.median(score[~side]), np.median(score[side])
    centres = np.array([lower, (lower + upper) / 2, upper])
    first, middle, last = (abs(score - centres[:, None]) < (upper - lower) / 6).sum(axis=1)
    peak = min(first, last)
    return bool(middle < _VALLEY * peak and peak - middle > sure * np.sqrt(peak + middle))


def find_topics(presence: Any) -> Iterator[CandidateSplit]:
    """`presence` is [rows, words]."""
    if min(presence.shape) <= _EM_STARTS or not presence.nnz:
        return
    rows, words = presence.tocoo().coords
    lengths, having = presence.sum(axis=1), presence.sum(axis=0)
    temper = np.sqrt(_USUAL_WORDS / lengths.clip(min=1))
    scaled = normalize(presence.multiply((having + 3) ** -0.5).tocsr())
    # The first component is the mean.
    for start in randomized_svd(scaled, _EM_STARTS + 1, random_state=0)[0].T[1:]:
        share = (start > np.median(start)).astype(float)
        for _ in range(_EM_ROUNDS):
            score = temper * np.bincount(rows, word_evidence(rows, words, share), len(share))
            step = expit(score) - share
            share += _STEP * step
            if abs(step).max() < _SETTLED:
                break
        if are_sizeable(score > 0):
            upper = presence.T @ share
            split = Bisection(_log_ratio(upper, having - upper, upper.sum() / having.sum()), 0.0)
            is_firm = abs(score) > min(np.median(abs(score)), _FIRM)
            yield CandidateSplit(split, score, is_firm, float(np.square(2 * share - 1).mean()))


def word_evidence(rows: np.ndarray, words: np.ndarray, share: Floats) -> Floats:
    """For each word of each row: the log-odds of the upper side, as the other rows tell them."""
    own = share[rows]
    upper, having = np.bincount(words, own), np.bincount(words)
    others = upper[words] - own
    return _log_ratio(others, having[words] - 1 - others, float(own.mean()))


def _log_ratio(upper: Floats, lower: Floats, usual: float) -> Floats:
    usual = min(max(usual, 1e-3), 1 - 1e-3)
    return np.log((upper / usual + _SMOOTHING) / (lower / (1 - usual) + _SMOOTHING))
