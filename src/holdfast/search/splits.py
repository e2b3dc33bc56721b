"""Which rows are held out."""

import math

import numpy as np

from holdfast.base.groups import MISSING, Codes, count
from holdfast.learners.learner import Fold

FOLDS = 5

# More held-out rows than this sharpen the choice too little to pay for another fold.
_ENOUGH_ROWS = 20_000
_MOST_LOGITS = 400_000


def stratified_folds(y: Codes, group: Codes, copy: Codes, rng: np.random.Generator) -> list[Fold]:
    """Deal each group's rows out in turn. All folds are used where rows are few, else the first."""
    rows, originals = len(y), np.unique(copy, return_index=True)[1]
    parts = min(max(FOLDS, math.ceil(rows / _enough(y))), len(originals))
    order = np.lexsort((rng.random(len(originals)), group[originals]))
    part = (np.argsort(order) % parts)[copy]
    used = min(parts, max(round(_enough(y) * parts / rows), 1))
    return [Fold(np.flatnonzero(part != p), np.flatnonzero(part == p)) for p in range(used)]


def leave_out_folds(y: Codes, domain: Codes, rng: np.random.Generator) -> list[Fold] | None:
    """Hold out whole domains. None if that leaves a fold without a class, or with few rows."""
    if count(domain) < 2:
        return None
    rows = np.bincount(domain[domain != MISSING])
    loads = np.zeros(min(count(domain), FOLDS))
    part = np.full(len(rows) + 1, MISSING)
    for value in np.argsort(-rows, kind="stable"):
        part[value] = loads.argmin()
        loads[part[value]] += rows[value]
    share = min(_enough(y) / len(y), 1)
    folds = []
    for number in range(len(loads)):
        out = part[domain] == number
        if out.mean() > 0.75 or count(y[~out]) < count(y):
            return None
        scored = rng.permutation(np.flatnonzero(out))[: math.ceil(share * out.sum())]
        folds.append(Fold(np.flatnonzero(~out), np.sort(scored)))
    return folds


def _enough(y: Codes) -> int:
    return min(_ENOUGH_ROWS, _MOST_LOGITS // count(y))
