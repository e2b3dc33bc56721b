"""Each column's distribution and how columns go together, in training and in new rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from holdfast.base.groups import MISSING, Codes, Floats
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import Column
from holdfast.features.date_column import DateColumn
from holdfast.features.number_column import NumberColumn
from holdfast.model.reference import Correlations, Profile
from holdfast.tables.cells import factorize
from holdfast.tables.dates import as_datetimes

_QUANTILES = np.linspace(0, 1, 201)
# A likelihood ratio that chance passes about once in a million tests. A table has thousands.
_SIGNIFICANT = 24.0

_MOST_COLUMNS = 150
# The ranks of a column that is nine tenths one value spread less, and correlate erratically.
_LEAST_SPREAD = 0.15
# A correlation counts from this size, and from so many standard errors.
_LEAST_CORRELATION, _BEYOND_CHANCE = 0.08, 4.0
# A number that passed through single precision differs by up to half of this share.
_ROUNDING = float(np.finfo(np.float32).eps)
# A column is broken if it keeps less of its correlations, by so many standard errors.
_KEPT, _ERRORS = 0.3, 6.0
# Correlations that are weaker than this together may fade at a new site. They seldom turn round.
_STRONG = 0.45


class Gap(NamedTuple):
    """The largest differences between shares of rows, of those that chance does not explain."""

    blanks: float
    values: float


def values_of(column: Column, cells: pd.Series, read: Any) -> Floats:
    """One number for each row, or NaN for a blank. Unseen categories follow the others."""
    if isinstance(column, NumberColumn):
        return read
    if isinstance(column, DateColumn):
        return read[:, 0]
    blank = factorize(cells)[0] == MISSING
    if not isinstance(column, CategoryColumn):
        return np.where(blank, np.nan, 0.0)
    is_known = (read != MISSING) & (read < len(column.values))
    return np.where(is_known, read, np.where(blank, np.nan, len(column.values)))


def as_read(column: Column, values: Floats) -> Any:
    """The reverse, for a column of numbers, dates or categories."""
    if isinstance(column, DateColumn):
        return column.read(pd.Series(as_datetimes(values), name=column.name))
    if not isinstance(column, CategoryColumn):
        return values
    unseen = len(column.values)
    codes = np.where(values == unseen, MISSING, values)
    return np.nan_to_num(codes, nan=unseen if column.flags_blanks else MISSING).astype(np.int64)


def commonest_item(cells: pd.Series) -> tuple[str, float]:
    """Of texts or paths, with its share of all the rows."""
    codes, values = factorize(cells)
    counts = np.bincount(codes[codes != MISSING], minlength=1)
    return values[counts.argmax()] if values else "", float(counts.max() / len(cells))


def snapped(profile: Profile, values: Floats) -> Floats:
    """Numbers that differ from one of training's only as float32 and float64 do are that one."""
    if not len(points := profile.points):
        return values
    nearest = points[((points[:-1] + points[1:]) / 2).searchsorted(values)]
    return np.where(abs(values - nearest) <= _ROUNDING * abs(nearest), nearest, values)


def fit_profile(column: Column, values: Floats, sampled: float) -> Profile:
    """`values` are those of the share `sampled` of the training rows."""
    filled = values[~np.isnan(values)]
    points = shares = filled[:0]
    if isinstance(column, CategoryColumn) and len(filled):
        counts = np.bincount(filled.astype(int), minlength=len(column.values) + 1)
        # A value needs two rows to be kept, so to each of these the other would not be enough.
        counts[-1] += round(2 * (counts[:-1] == 2).sum() * sampled**2)
        shares = counts / len(filled)
    elif isinstance(column, NumberColumn | DateColumn) and len(filled):
        points = np.unique(np.quantile(filled, _QUANTILES, method="nearest"))
        shares = _cumulative(filled, points)
    return Profile(column.name, float(np.isnan(values).mean()), points, shares.clip(max=1))


def shares_of(profile: Profile, values: Floats) -> Floats:
    """Those of some filled rows, as the profile has them."""
    if len(profile.points):
        return _cumulative(values, profile.points)
    return np.bincount(values.astype(int), minlength=len(profile.shares)) / len(values)


def gap(profile: Profile, trained_rows: float, values: Floats, worth: float = 1.0) -> Gap:
    """`trained_rows` are independent ones, and each of the `values` is `worth` so many."""
    is_blank = np.isnan(values)
    blanks = _largest(np.array([profile.blank]), trained_rows, is_blank.mean(), worth * len(values))
    if is_blank.all() or not len(profile.shares):
        return Gap(blanks, 0.0)
    filled, trained = values[~is_blank], trained_rows * (1 - profile.blank)
    return Gap(
        blanks, _largest(profile.shares, trained, shares_of(profile, filled), worth * len(filled))
    )


def restored(profile: Profile, values: Floats, found: Gap, rng: np.random.Generator) -> Floats:
    """With training's distribution again, by the least change: numbers keep their order."""
    values, is_blank = values.copy(), np.isnan(values)
    if found.values and len(profile.points):
        order = np.lexsort((rng.random(len(filled := values[~is_blank])), filled))
        values[~is_blank] = quantiles(profile, (order.argsort() + 0.5) / len(order))
    elif found.values:
        values[~is_blank] = _rebalanced(profile, values[~is_blank], rng)
    if found.blanks:
        chance, share = rng.random(len(values)), is_blank.mean()
        refilled = is_blank & (chance * share > profile.blank)
        values[refilled] = _drawn(profile, int(refilled.sum()), rng)
        values[~is_blank & (chance * (1 - share) > 1 - profile.blank)] = np.nan
    return values


def quantiles(profile: Profile, levels: Floats) -> Floats:
    return np.interp(levels, profile.shares, np.repeat(profile.points, 2))


def ranks(profile: Profile, values: Floats) -> Floats:
    """Each row's place among training's, from 0 to 1. Categories go by their order."""
    if len(profile.points):
        found = np.interp(values, profile.points, profile.shares.reshape(-1, 2).mean(axis=1))
    else:
        middles = profile.shares.cumsum() - profile.shares / 2
        found = np.interp(values, np.arange(len(middles)), middles)
    return np.where(np.isnan(values), 0.5, found)


def _cumulative(values: Floats, points: Floats) -> Floats:
    ordered = np.sort(values)
    counts = [ordered.searchsorted(points, "left"), ordered.searchsorted(points, "right")]
    return np.column_stack(counts).ravel() / len(values)


def _largest(old: Floats, old_rows: float, new: Floats, new_rows: float) -> float:
    """By a G-test of each share."""
    pooled = ((old * old_rows + new * new_rows) / (old_rows + new_rows)).clip(1e-12, 1 - 1e-12)
    ratio = sum(
        2 * rows * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
        for share, rows in ((old, old_rows), (new, new_rows))
    )
    return float(abs(new - old)[ratio > _SIGNIFICANT].max(initial=0))


def _drawn(profile: Profile, rows: int, rng: np.random.Generator) -> Floats:
    if len(profile.points):
        return quantiles(profile, rng.random(rows))
    if not len(profile.shares):
        return np.full(rows, np.nan)
    return rng.choice(len(profile.shares), rows, p=profile.shares / profile.shares.sum()) * 1.0


def _rebalanced(profile: Profile, codes: Floats, rng: np.random.Generator) -> Floats:
    """Rows of the categories that grew go to those that shrank."""
    new = shares_of(profile, codes)
    lacking, own = (profile.shares - new).clip(min=0), codes.astype(int)
    moves = rng.random(len(codes)) * new[own] > profile.shares[own]
    if not lacking.any():
        return codes
    return np.where(moves, rng.choice(len(new), len(codes), p=lacking / lacking.sum()), codes)


def fit_correlations(
    profiles: Sequence[Profile], values: Mapping[str, Floats], batches: Sequence[Codes]
) -> Correlations:
    """One that only the differences between `batches` make is absent within each."""
    ranked = {p.name: ranks(p, values[p.name]) for p in profiles if len(p.shares)}
    names = [name for name, own in ranked.items() if own.std() >= _LEAST_SPREAD][:_MOST_COLUMNS]
    overall = _correlations([ranked[name] for name in names])
    least = abs(overall)
    for rows in batches:
        within = np.sign(overall) * _correlations([ranked[name][rows] for name in names])
        least = np.minimum(least, (within + 2 / len(rows) ** 0.5).clip(min=0))
    return Correlations(names, (np.sign(overall) * least).astype(np.float32))


def broken_relations(
    trained: Correlations,
    trained_rows: int,
    profiles: Mapping[str, Profile],
    values: Mapping[str, Floats],
    excused: Collection[str],
    design_effects: Mapping[str, float],
) -> dict[str, str]:
    """Each column that has lost its relations, with the one that it went with most."""
    if not trained.names:
        return {}
    ranked = [ranks(profiles[name], values[name]) for name in trained.names]
    effects = np.array([design_effects[name] for name in trained.names])
    new, error = _correlations(ranked), (effects * (1 / len(ranked[0]) + 1 / trained_rows)) ** 0.5
    least = max(_LEAST_CORRELATION, _BEYOND_CHANCE / trained_rows**0.5)
    old = np.where(abs(trained.matrix) >= least, trained.matrix, 0.0)
    np.fill_diagonal(old, 0)
    found, out = dict[str, str](), np.isin(trained.names, list(excused))
    out |= np.std(ranked, axis=1) < _LEAST_SPREAD
    while True:
        # The worst goes first, so that its partners are not blamed for it.
        old[out], old[:, out] = 0, 0
        strength = np.square(old).sum(axis=1).clip(min=1e-12)
        kept = (old * new).sum(axis=1) / strength
        is_broken = kept < np.where(strength >= _STRONG**2, _KEPT, -_KEPT)
        lost = np.where(is_broken, (1 - kept) * strength**0.5 / error, 0)
        if lost[worst := lost.argmax()] < _ERRORS:
            return found
        found[trained.names[worst]], out[worst] = trained.names[abs(old[worst]).argmax()], True


def _correlations(columns: list[Floats]) -> Floats:
    if not columns:
        return np.empty((0, 0))
    centred = np.array(columns) - np.mean(columns, axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
    return centred @ centred.T
