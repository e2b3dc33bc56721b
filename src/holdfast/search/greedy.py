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
    scale = criterion.scale(centred)
    return Rating(criterion(scale * centred), position, scale)


def select(criterion: Criterion, outputs: Sequence[Floats], rated: Sequence[Rating]) -> list[Pick]:
    """Add whichever helps most, again and again. One may be added several times."""
    votes = {r: criterion.vote(r.scale * criterion.centred(outputs[r.position])) for r in rated}
    members = [min(rated)]
    total = votes[members[0]]
    while len(rated) > 1 and len(members) < criterion.policy.ensemble_size:
        means = ((total + votes[r]) / (len(members) + 1) for r in rated)
        members.append(rated[int(np.argmin([criterion(criterion.pooled(m)) for m in means]))])
        total = total + votes[members[-1]]
    taken = Counter(members).most_common()
    return [Pick(r.position, times / len(members), r.scale) for r, times in taken]


def blend(criterion: Criterion, outputs: Sequence[Floats], picks: Sequence[Pick]) -> Floats:
    """The picks' centred outputs together, on the criterion's rows."""
    each = [pick.scale * criterion.centred(outputs[pick.position]) for pick in picks]
    if len(picks) == 1:
        return each[0]
    votes = [pick.share * criterion.vote(own) for pick, own in zip(picks, each, strict=True)]
    return criterion.pooled(np.sum(votes, axis=0))
