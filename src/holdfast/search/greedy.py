"""Greedy ensemble selection from held-out outputs (Caruana et al., ICML 2004)."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.search.criterion import Criterion


class Pick(NamedTuple):
    position: int
    share: float
    scale: float


class Rating(NamedTuple):
    score: float
    position: int
    scale: float


def rate(criterion: Criterion, outputs: Floats, position: int) -> Rating:
    centred = criterion.centred(outputs)
    scale = criterion.scale(centred) if criterion.policy.scales else 1.0
    return Rating(criterion(scale * centred), position, scale)


def select(criterion: Criterion, outputs: Sequence[Floats], rated: Sequence[Rating]) -> list[Pick]:
    """Add whichever helps most, again and again. One may be added several times."""
    scaled = {r: r.scale * criterion.centred(outputs[r.position]) for r in rated}
    members = sorted(rated)[: criterion.policy.seeded]
    total = sum(scaled[r] for r in members)
    while len(rated) > 1 and len(members) < criterion.policy.ensemble_size:
        scores = [criterion((total + scaled[r]) / (len(members) + 1)) for r in rated]
        members.append(rated[int(np.argmin(scores))])
        total = total + scaled[members[-1]]
    taken = Counter(members).most_common()
    s = criterion.scale(total / len(members)) if criterion.policy.rescale else 1
    return [Pick(r.position, times / len(members), s * r.scale) for r, times in taken]


def blend(criterion: Criterion, outputs: Sequence[Floats], picks: Sequence[Pick]) -> Floats:
    """The picks' centred outputs together, on the criterion's rows."""
    return np.sum([p.share * p.scale * criterion.centred(outputs[p.position]) for p in picks], 0)
