"""Which rows are held out, and which must stay together."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, Floats, combine, count, sizes
from holdfast.data.data import Data
from holdfast.errors import warn
from holdfast.features.views import Features

FOLDS = 5

# More held-out rows than this sharpen the choice too little to pay for another fold.
_ENOUGH_ROWS = 20_000
_MOST_LOGITS = 400_000
# The shares of the rows that lie before each forward fold, the most useful first.
_FORWARD_CUTS = (0.85, 0.7, 0.55, 0.4)
_LEAST_PAST = 0.1
# A fold of held-out domains has at least this share of the rows, or else this many.
_LEAST_SHARE_OF_A_FOLD, _ROWS_OF_A_FOLD = 0.03, 100
_LARGEST_SHARE_OF_A_FOLD = 0.75
# Of the subjects or sites on both sides of a split, one in this many is scored.
_TURNS = 3
_SITES_BESIDE_WEIGHTS = 3

_MOST_VALUES = 2_000_000
# Fewer different rows are the values of a coarse column or two.
_FEWEST_ORIGINALS = 10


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


def deal_domains(domain: Codes) -> list[list[int]]:
    """The domains in as many parts as can each have a fair share of the rows, and five at most.

    So a stray value, such as a misspelt site, joins another and makes no fold of its own.
    """
    rows = np.bincount(domain[domain != MISSING])
    largest_first = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)].tolist()
    for number in range(min(len(largest_first), FOLDS), 1, -1):
        loads, parts = np.zeros(number), [list[int]() for _ in range(number)]
        for value in largest_first:
            parts[loads.argmin()].append(value)
            loads[loads.argmin()] += rows[value]
        if loads.min() >= min(_LEAST_SHARE_OF_A_FOLD * rows.sum(), _ROWS_OF_A_FOLD):
            return parts
    return [largest_first]


def can_spare_a_site(domain: Codes) -> bool:
    """Where weights already stand in for the shift. One site is too little to learn a tie from."""
    return len(deal_domains(domain)) >= _SITES_BESIDE_WEIGHTS


def leave_out_splits(
    y: Codes, domain: Codes, rng: np.random.Generator, are_classes: bool = True
) -> list[Split] | None:
    """Hold out whole domains, but for one that would leave too little to train on.

    No row is scored whose class only its own fold has. None if too few rows are left to score.
    """
    parts, splits = deal_domains(domain), []
    for values in parts if len(parts) > 1 else ():
        out = np.isin(domain, values)
        scored = out & np.isin(y, y[~out]) if are_classes else out
        is_learnable = count(y[~out]) > 1 or not are_classes
        if out.mean() <= _LARGEST_SHARE_OF_A_FOLD and is_learnable and scored.any():
            splits.append(Split(np.flatnonzero(~out), np.flatnonzero(scored)))
    if sum(len(split.held_out) for split in splits) < min(_ROWS_OF_A_FOLD / 2, len(y) / 10):
        return None
    return _thinned(splits, y, rng)


def forward_splits(y: Codes, time: Floats, rng: np.random.Generator) -> list[Split]:
    """Train up to a moment, and hold out the rows from there to the next. One time is never cut."""
    moments, rows = np.unique(time, return_counts=True)
    before = (rows.cumsum() - rows) / len(y)
    # Training needs two classes, and rows that have a time.
    first_of_class = np.sort(pd.Series(time).groupby(y).min().to_numpy())
    earliest = max(first_of_class[:2].max(), time[np.isfinite(time)].min())
    free, cuts = (before >= _LEAST_PAST) & (moments > earliest), []
    for share in _FORWARD_CUTS[: free.sum()]:
        cuts.append(int(np.where(free, abs(before - share), np.inf).argmin()))
        free[cuts[-1]] = False
    bounds = [*moments[sorted(cuts)], np.inf]
    splits = [
        Split(np.flatnonzero(time < start), np.flatnonzero((start <= time) & (time < end)))
        for start, end in pairwise(bounds)
    ]
    return _thinned(splits, y, rng)


def kept_apart(splits: Sequence[Split], y: Codes, unit: Codes, least: int = 1) -> list[Split]:
    """Each unit on both sides of a split goes to one of them, and its rows on the other rest.

    A split is left as it is if fewer than `least` units cross it, and dropped if little is left.
    """
    found = []
    for number, (train, held_out) in enumerate(splits):
        crossing = np.setdiff1d(np.intersect1d(unit[train], unit[held_out]), [MISSING])
        if len(crossing) >= least:
            scored = crossing[number % _TURNS :: _TURNS]
            train = train[~np.isin(unit[train], scored)]
            held_out = held_out[~np.isin(unit[held_out], np.setdiff1d(crossing, scored))]
        if len(held_out) and count(y[train]) > 1:
            found.append(Split(train, held_out))
    return found


def _thinned(splits: list[Split], y: Codes, rng: np.random.Generator) -> list[Split]:
    share = min(_enough(y) / max(sum(len(split.held_out) for split in splits), 1), 1)
    return [
        Split(train, np.sort(rng.permutation(out)[: math.ceil(share * len(out))]))
        for train, out in splits
    ]


def _enough(y: Codes) -> int:
    return min(_ENOUGH_ROWS, _MOST_LOGITS // count(y))


class Splitting(NamedTuple):
    splits: list[Split]
    # The columns whose values are held out in turn, that orders the splits, and whose values are
    # never on both sides. With none of them, rows are held out at random.
    left_out: str | None = None
    time: str | None = None
    subject: str | None = None
    # Whether the final model is trained anew on all rows. If not, it averages those of the splits.
    refits: bool = False


def leaving_out(
    data: Data, names: Sequence[str], compares_domains: bool, rng: np.random.Generator
) -> Splitting | None:
    """By the first of these columns that allows it.

    An algorithm that `compares_domains` needs two in every fold, or its penalty goes unseen.
    """
    coded = data.coded
    domain = coded.domains(data.spec.domain)
    for name in names:
        found = leave_out_splits(coded.y, coded.codes[name], rng, len(data.prior) > 1)
        splits = _of_new_subjects(data, found or [])
        if splits and not (compares_domains and any(count(domain[s.train]) < 2 for s in splits)):
            return Splitting(splits, left_out=name, subject=data.spec.roles.subject, refits=True)
    return None


def going_forwards(data: Data, rng: np.random.Generator) -> Splitting | None:
    """Where environments run side by side in time, the later rows are of new ones too."""
    time, roles, env, y = (
        data.metadata.origins.time,
        data.spec.roles,
        data.spec.graph.env,
        data.coded.y,
    )
    if time is None:
        return None
    splits, left_out = forward_splits(y, time, rng), None
    if env is not None:
        apart = kept_apart(splits, y, data.coded.codes[env], least=_TURNS)
        if apart and sum(len(s.train) for s in apart) < sum(len(s.train) for s in splits):
            splits, left_out = apart, env
    if not (splits := _of_new_subjects(data, splits)):
        warn(
            f"No moment of {roles.time!r} has enough earlier rows to train on and later ones to "
            "score, so validation is not forward-chaining. The estimate says nothing of later rows."
        )
        return None
    return Splitting(splits, left_out, roles.time, roles.subject, refits=True)


def _of_new_subjects(data: Data, splits: list[Split]) -> list[Split]:
    subject = data.metadata.origins.subject
    return splits if subject is None else kept_apart(splits, data.coded.y, subject)


def copy_codes(features: Features, group: Codes) -> Codes:
    """One code for each original row. `group` codes the label and the attributes together.

    Rows can also be alike by chance, and new rows will then be like them too. So they are taken
    for copies only if nearly all agree on `group`, and the columns vary too much for chance.
    """
    matrix, rows = features.matrix, len(group)
    if sparse.issparse(matrix):
        keys = matrix @ np.random.default_rng(0).normal(size=matrix.shape[1])
    else:
        keys = pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False)
    pattern = pd.factorize(keys)[0]
    alike = sizes(pattern)
    disputed = sizes(combine([pattern, group], rows)) < alike
    if count(pattern) < _FEWEST_ORIGINALS or disputed.sum() >= 0.2 * (alike > 1).sum():
        return np.arange(rows)
    originals = np.unique(pattern, return_index=True)[1]
    # How many twins chance gives a row, against how many it has.
    expected, found = len(originals) * _coincidence(features, originals), rows / len(originals) - 1
    if expected > np.clip(0.1 * found, 0.01, 0.1):
        return np.arange(rows)
    if count(pattern) < 0.9 * rows:
        warn(
            f"Only {count(pattern)} of the {rows} rows differ. The rest are taken for copies, so "
            "the estimate is for rows unlike any in training."
        )
    return pattern


def _coincidence(features: Features, originals: Codes) -> float:
    """The chance that two rows are alike, if the columns were independent.

    It is measured on distinct rows. Among copies, a continuous column looks like categories.
    """
    values_in_a_row = features.matrix.size / features.matrix.shape[0]
    sample = np.random.default_rng(0).permutation(originals)
    sample = sample[: max(int(_MOST_VALUES / max(values_in_a_row, 1)), 2)]
    basic, rows = sparse.csc_array(features.matrix[sample][:, : features.basic_width]), len(sample)
    basic.eliminate_zeros()
    filled = np.diff(basic.indptr)
    column, zeros = np.repeat(np.arange(len(filled)), filled), rows - filled.astype(float)
    twins = sizes(combine([column, pd.factorize(basic.data)[0]], len(column))) - 1
    chances = (np.bincount(column, twins, len(filled)) + zeros * (zeros - 1)) / (rows * (rows - 1))
    # Where no value repeats, the finest step between values tells how many there could be.
    for number in np.flatnonzero(chances == 0):
        values = np.sort(basic[:, [number]].toarray().ravel())
        chances[number] = np.diff(values).min() / np.ptp(values)
    return float(np.prod(chances))
