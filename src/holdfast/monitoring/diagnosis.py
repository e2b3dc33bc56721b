"""The likely cause of a column's change, in words."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError, listing, rounded
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import Column
from holdfast.features.date_column import DateColumn
from holdfast.features.number_column import NumberColumn
from holdfast.model.reference import Profile
from holdfast.monitoring.profiles import Gap, quantiles, shares_of, values_of
from holdfast.tables.dates import as_datetimes

DRIFT, RANGE, RELATION, SWAPPED, UNIT = "drift", "range", "relation", "swapped", "unit"

# A cause is named if it accounts for this share of the rows.
_MANY, _MOST, _NEARLY_ALL = 0.2, 0.5, 0.8
_LEAST_FACTOR = 1.8
# What a factor or a swap may leave of the difference, if it is the cause.
_LEFT_BY_A_CAUSE = 0.35
_LEVELS = np.linspace(0.1, 0.9, 17)
_MOST_CODES = 20


class Cause(NamedTuple):
    kind: str
    message: str


class ChangedColumn(NamedTuple):
    column: Column
    profile: Profile
    # None for a column that is missing.
    cells: pd.Series | None
    values: Floats
    gap: Gap


def diagnose(suspect: ChangedColumn) -> Cause:
    column, profile, cells, values, gap = suspect
    name, is_blank = repr(column.name), np.isnan(values)
    if gap.blanks and gap.blanks >= min(gap.values, _MANY):
        grew = is_blank.mean() > profile.blank
        return Cause(
            "blanks",
            f"{name} is blank in {_share(is_blank.mean())} of rows, and in training was in "
            f"{_share(profile.blank)}. Check {'the export' if grew else 'what fills the blanks'}.",
        )
    assert cells is not None
    if isinstance(column, CategoryColumn):
        return _of_categories(column, profile, cells[~is_blank], values[~is_blank])
    if isinstance(column, DateColumn):
        ends = np.r_[np.nanmedian(values), profile.points[[0, -1]]]
        middle, first, last = as_datetimes(ends).strftime("%Y-%m-%d")
        return Cause(RANGE, f"{name} lies around {middle}. Training ran from {first} to {last}.")
    return _of_numbers(name, profile, values[~is_blank])


def find_swaps(suspects: list[ChangedColumn]) -> dict[str, Cause]:
    """Pairs of which each column fits the other's profile far better than its own."""
    found: dict[str, Cause] = {}
    for pair in combinations(suspects, 2):
        names = [suspect.column.name for suspect in pair]
        if not found.keys() & names and _fits(*pair) and _fits(*pair[::-1]):
            for one, other in (names, names[::-1]):
                message = f"{one!r} has the values that {other!r} had in training, and the reverse."
                found[one] = Cause(SWAPPED, f"{message} Check the order of the columns.")
    return found


def _fits(suspect: ChangedColumn, place: ChangedColumn) -> bool:
    column, profile = place.column, place.profile
    if suspect.cells is None or not isinstance(column, NumberColumn | CategoryColumn):
        return False
    try:
        values = values_of(column, suspect.cells, column.read(suspect.cells))
    except HoldfastError:
        return False
    if not (len(filled := values[~np.isnan(values)]) and len(profile.shares)):
        return False
    left = abs(shares_of(profile, filled) - profile.shares).max()
    return max(left, abs(np.isnan(values).mean() - profile.blank)) < _LEFT_BY_A_CAUSE * max(
        place.gap
    )


def _of_categories(
    column: CategoryColumn, profile: Profile, cells: pd.Series, codes: Floats
) -> Cause:
    name, shares = repr(column.name), shares_of(profile, codes)
    change = shares - profile.shares
    if change[-1] >= min(change.max(), _MANY):
        unseen = cells[codes == len(column.values)].astype(str).value_counts().index
        lost = [column.values[code] for code in change[:-1].argsort()[:3] if change[code] < 0]
        return Cause(
            "unseen",
            f"{name} has values that training lacked in {_share(shares[-1])} of rows, such as "
            f"{listing(unseen[:3])}, and fewer of {listing(lost)}. If they were recoded, spell "
            "them as in training.",
        )
    code = abs(change[:-1]).argmax()
    return Cause(
        DRIFT,
        f"{name} is {listing([column.values[code]])} in {_share(shares[code])} of rows, and in "
        f"training was in {_share(profile.shares[code])}. The rows differ, or the codes do.",
    )


def _of_numbers(name: str, profile: Profile, numbers: Floats) -> Cause:
    points, trained_at = profile.points, np.diff(profile.shares)[::2]
    now, then = (rounded(float(x)) for x in (np.median(numbers), quantiles(profile, np.array(0.5))))
    ends = f"{rounded(points[0], 6)} to {rounded(points[-1], 6)}"
    medians = f" Its median is {now}, and was {then}." * (now != then)
    if factor := _factor(profile, numbers):
        size = f"{rounded(factor, 3)} times" if factor > 1 else f"1/{rounded(1 / factor, 3)} of"
        return Cause(UNIT, f"{name} is about {size} what it was in training. Check its unit.")
    found, counts = np.unique(numbers, return_counts=True)
    commonest, share = found[counts.argmax()], counts.max() / len(numbers)
    trained = trained_at[points == commonest].sum()
    if share - trained > _MOST and share >= (_NEARLY_ALL if len(points) > 2 else 1):
        return Cause(
            "constant",
            f"{name} is {rounded(commonest, 6)} in {_share(share)} of rows, and in training was "
            f"in {_share(trained)}. Check whether that stands for a blank, or a feed is stuck.",
        )
    unseen = ~np.isin(numbers, points)
    are_codes = len(points) <= _MOST_CODES and trained_at.sum() > 0.99 and not (points % 1).any()
    if are_codes and unseen.mean() > _MANY:
        return Cause(
            "unseen",
            f"{name} has values that training lacked in {_share(unseen.mean())} of rows, such as "
            f"{rounded(numbers[unseen][0], 6)}. Training's ran from {ends}. Check whether they "
            "were recoded.",
        )
    if (outside := np.mean((numbers < points[0]) | (numbers > points[-1]))) > _MANY:
        return Cause(
            RANGE,
            f"{name} is outside its range in training, {ends}, in {_share(outside)} of rows."
            f"{medians} Check its unit and its zero.",
        )
    change = shares_of(profile, numbers) - profile.shares
    place = abs(change).argmax()
    return Cause(
        DRIFT,
        f"{name} is {'at most' if place % 2 else 'below'} {rounded(points[place // 2], 6)} in "
        f"{_share(profile.shares[place] + change[place])} of rows, and in training was in "
        f"{_share(profile.shares[place])}.{medians}",
    )


def _factor(profile: Profile, numbers: Floats) -> float | None:
    """By which the column was multiplied, if that explains it. Zeros tell nothing of that."""
    trained = quantiles(profile, np.linspace(0, 1, 1001))
    if not (numbers.any() and trained.any()):
        return None
    new, old = (np.quantile(x[x != 0], _LEVELS, method="nearest") for x in (numbers, trained))
    factor = float(np.median(abs(new)) / np.median(abs(old)))
    left = abs(new / factor - old).mean()
    fits = left <= _LEFT_BY_A_CAUSE * abs(old - np.median(old)).mean() + 1e-9 * abs(old).mean()
    same_zeros = abs(np.mean(numbers == 0) - np.mean(trained == 0)) < _MANY
    return factor if fits and same_zeros and max(factor, 1 / factor) >= _LEAST_FACTOR else None


def _share(share: float) -> str:
    return f"{share:.0%}" if share == 0 or 0.02 <= share <= 0.98 or share == 1 else f"{share:.1%}"
