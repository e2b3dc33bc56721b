"""Two clusters with a gap between them, among numbers, categories or embeddings.

In whitened principal components every direction has the same variance, so 2-means is drawn to the
directions that have two modes, and not to the longest.
"""

from collections.abc import Iterator

import numpy as np
from sklearn.utils.extmath import randomized_svd

from holdfast.base.groups import Floats
from holdfast.diagnostics.discovery.splits import Candidate, Split, are_sizeable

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


def find_clusters(matrix: Floats, deepest: int = DEPTHS[-1]) -> Iterator[Candidate]:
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
            split = Split(weights, cut + centre @ weights)
            yield from _if_apart(split, points @ direction - cut, depth)


def find_gaps(matrix: Floats, features: list[int]) -> Iterator[Candidate]:
    """In single features, which the leading components of a wide table may miss."""
    for feature in features:
        centre = matrix[:, feature].mean()
        points = matrix[:, [feature]] - centre
        for [direction], cut in zip(
            *map(np.transpose, _two_means(points, points > 0)), strict=True
        ):
            weights = direction * (np.arange(matrix.shape[1]) == feature)
            split = Split(weights, cut + centre * direction)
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


def _if_apart(split: Split, score: Floats, depth: int) -> Iterator[Candidate]:
    sure = max(_SURE, _BY_CHANCE * depth**0.5 + _MARGIN)
    if are_sizeable(side := score > 0) and has_gap(score, side, sure):
        lower, upper = score[~side].mean(), score[side].mean()
        clarity = side.var() * (upper - lower) ** 2 / score.var()
        yield Candidate(split, score, abs(score) > (upper - lower) / 4, float(clarity))


def has_gap(score: Floats, side: np.ndarray, sure: float = _SURE) -> bool:
    """Whether fewer rows lie midway than at either side's centre, as no single mode allows."""
    lower, upper = np.median(score[~side]), np.median(score[side])
    centres = np.array([lower, (lower + upper) / 2, upper])
    first, middle, last = (abs(score - centres[:, None]) < (upper - lower) / 6).sum(axis=1)
    peak = min(first, last)
    return bool(middle < _VALLEY * peak and peak - middle > sure * np.sqrt(peak + middle))
