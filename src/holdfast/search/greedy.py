"""Choosing an ensemble of candidates from their held-out logits."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.search.criterion import Criterion

# Blending from the best few only keeps the greedy search from fitting noise.
SHORTLIST = 16

_SEATS = 10
_TILTS = (0.0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45)
# The most held-out accuracy that a tilt may give up.
_TILT_COST = 0.001


class Pick(NamedTuple):
    position: int
    share: float
    scale: float


class Selection(NamedTuple):
    picks: list[Pick]
    # Added to the logits of each class.
    tilt: Floats


class Rating(NamedTuple):
    score: float
    position: int
    scale: float


def rate(criterion: Criterion, logits: Floats, position: int) -> Rating:
    evidence = criterion.evidence(logits)
    scale = criterion.scale(evidence)
    return Rating(criterion(scale * evidence), position, scale)


def choose(
    criterion: Criterion, logits: Sequence[Floats], shortlist: Sequence[Rating]
) -> Selection:
    """Fill seats one by one with whichever helps most (Caruana et al., ICML 2004)."""
    scaled = {r: r.scale * criterion.evidence(logits[r.position]) for r in shortlist}
    seats = [min(shortlist)]
    total = scaled[seats[0]]
    if len(shortlist) == 1:
        return Selection([Pick(seats[0].position, 1.0, seats[0].scale)], np.zeros(len(total)))
    while len(seats) < _SEATS:
        scores = [criterion((total + scaled[r]) / (len(seats) + 1)) for r in shortlist]
        seats.append(shortlist[int(np.argmin(scores))])
        total = total + scaled[seats[-1]]
    taken = Counter(seats).most_common()
    picks = [Pick(rating.position, times / _SEATS, rating.scale) for rating, times in taken]
    return Selection(picks, _tilt(criterion, total / _SEATS))


def _tilt(criterion: Criterion, evidence: Floats) -> Floats:
    """A small push towards the classes that are missed most. Near the optimum it costs little."""
    neglect = criterion.neglect(evidence)
    tilts = [size * neglect / (np.ptp(neglect) or 1) for size in _TILTS]
    errors = np.array([criterion.error(evidence + tilt[:, None]) for tilt in tilts])
    return min(
        compress(tilts, errors <= errors[0] + _TILT_COST),
        key=lambda tilt: criterion(evidence + tilt[:, None]),
    )
