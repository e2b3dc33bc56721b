"""Which rows are held out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import MISSING, Codes, count
from holdfast.data.data import Data

FOLDS = 5

# More held-out rows than this sharpen the choice too little to pay for another fold.
_ENOUGH_ROWS = 20_000
_MOST_LOGITS = 400_000


class Split(NamedTuple):
    train: Codes
    held_out: Codes


def stratified_splits(y: Codes, group: Codes, copy: Codes, rng: np.random.Generator) -> list[Split]:
    """Deal each group's rows out in turn. All folds are used where rows are few, else the first."""
    rows, originals = len(y), np.unique(copy, return_index=True)[1]
    parts = min(max(FOLDS, math.ceil(rows / _enough(y))), len(originals))
    order = np.lexsort((rng.random(len(originals)), group[originals]))
    part = (np.argsort(order) % parts)[copy]
    used = min(parts, max(round(_enough(y) * parts / rows), 1))
    return [Split(np.flatnonzero(part != p), np.flatnonzero(part == p)) for p in range(used)]


def leave_out_splits(y: Codes, domain: Codes, rng: np.random.Generator) -> list[Split] | None:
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
    splits = []
    for number in range(len(loads)):
        out = part[domain] == number
        if out.mean() > 0.75 or count(y[~out]) < count(y):
            return None
        scored = rng.permutation(np.flatnonzero(out))[: math.ceil(share * out.sum())]
        splits.append(Split(np.flatnonzero(~out), np.sort(scored)))
    return splits


def _enough(y: Codes) -> int:
    return min(_ENOUGH_ROWS, _MOST_LOGITS // count(y))


class Splitting(NamedTuple):
    splits: list[Split]
    # The column whose values are held out in turn. None where rows are held out at random.
    left_out: str | None = None

    @property
    def serving(self) -> slice:
        """The splits whose predictors make up the final model."""
        return slice(None) if self.left_out is None else slice(-1, None)


def leaving_out(
    data: Data, names: Sequence[str], compares_domains: bool, rng: np.random.Generator
) -> Splitting | None:
    """By the first of these columns that allows it.

    An algorithm that `compares_domains` needs two in every fold, or its penalty goes unseen.
    """
    coded = data.coded
    domain = coded.domains(data.spec.domain)
    for name in names:
        splits = leave_out_splits(coded.y, coded.codes[name], rng)
        if splits and not (compares_domains and any(count(domain[s.train]) < 2 for s in splits)):
            # Each fold lacks a whole domain, so the final model is trained on them all.
            return Splitting([*splits, Split(np.arange(len(data)), np.arange(0))], name)
    return None
