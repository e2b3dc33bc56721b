"""Choosing a blend of candidates from their held-out logits."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holdfast.groups import Floats
from holdfast.search.criterion import Criterion

# Blending from the best few only keeps the greedy search from fitting noise.
SHORTLIST = 16

_SEATS = 10


class Pick(NamedTuple):
    position: int
    share: float
    scale: float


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
) -> list[Pick]:
    """Fill seats one by one with whichever helps most (Caruana et al., ICML 2004)."""
    scaled = {r: r.scale * criterion.evidence(logits[r.position]) for r in shortlist}
    seats = [min(shortlist)]
    total = scaled[seats[0]]
    while len(seats) < _SEATS:
        scores = [criterion((total + scaled[r]) / (len(seats) + 1)) for r in shortlist]
        seats.append(shortlist[int(np.argmin(scores))])
        total = total + scaled[seats[-1]]
    taken = Counter(seats).most_common()
    return [Pick(rating.position, times / _SEATS, rating.scale) for rating, times in taken]
