"""Which rows are held out."""

import math

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.data.columns import Matrix
from holdfast.groups import MISSING, Codes, combine, count, sizes
from holdfast.learners.trials import Fold

FOLDS = 5

# More held-out rows than this sharpen the choice too little to pay for another fold.
_ENOUGH_ROWS = 20_000
_MOST_LOGITS = 400_000
_FEW_PATTERNS = 100


def copy_codes(matrix: Matrix, y: Codes) -> Codes:
    """One code for each original row, shared by its copies, which must not straddle a split.

    Rows that are alike by chance are no copies. They are told by having few patterns in all, or
    labels that often disagree.
    """
    if sparse.issparse(matrix):
        keys = matrix @ np.random.default_rng(0).normal(size=matrix.shape[1])
    else:
        keys = pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False)
    pattern = pd.factorize(keys)[0]
    alike = sizes(pattern)
    disputed = sizes(combine([pattern, y], len(y))) < alike
    by_chance = count(pattern) < _FEW_PATTERNS or disputed.sum() > 0.2 * (alike > 1).sum()
    return np.arange(len(y)) if by_chance else pattern


def stratified_folds(y: Codes, cell: Codes, copy: Codes, rng: np.random.Generator) -> list[Fold]:
    """Deal each cell's rows out in turn. All folds are used where rows are few, else the first."""
    rows, originals = len(y), np.unique(copy, return_index=True)[1]
    parts = min(max(FOLDS, math.ceil(rows / _enough(y))), len(originals))
    order = np.lexsort((rng.random(len(originals)), cell[originals], y[originals]))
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
