"""Greedy ensemble selection from held-out outputs (Caruana et al., ICML 2004)."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.search.criterion import Criterion

# Choosing from the best few only keeps the greedy search from fitting noise.
SHORTLIST = 16

_ENSEMBLE_SIZE = 10


class Pick(NamedTuple):
    position: int
    share: float
    scale: float


class Selection(NamedTuple):
    picks: list[Pick]
    # Added to the outputs.
    class_bias: Floats


class Rating(NamedTuple):
    score: float
    position: int
    scale: float


def rate(criterion: Criterion, outputs: Floats, position: int) -> Rating:
    centred = criterion.centred(outputs)
    scale = criterion.scale(centred)
    return Rating(criterion(scale * centred), position, scale)


def select(criterion: Criterion, outputs: Sequence[Floats], rated: Sequence[Rating]) -> Selection:
    """Add whichever helps most, again and again. One may be added several times."""
    scaled = {r: r.scale * criterion.centred(outputs[r.position]) for r in rated}
    members = [min(rated)]
    total = scaled[members[0]]
    if len(rated) == 1:
        return Selection([Pick(members[0].position, 1.0, members[0].scale)], np.zeros(len(total)))
    while len(members) < _ENSEMBLE_SIZE:
        scores = [criterion((total + scaled[r]) / (len(members) + 1)) for r in rated]
        members.append(rated[int(np.argmin(scores))])
        total = total + scaled[members[-1]]
    taken = Counter(members).most_common()
    picks = [Pick(r.position, times / _ENSEMBLE_SIZE, r.scale) for r, times in taken]
    return Selection(picks, criterion.bias(total / _ENSEMBLE_SIZE))
