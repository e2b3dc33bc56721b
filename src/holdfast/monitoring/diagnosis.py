"""The likely cause of a column's change, in words, and whether it is a fault.

A fault is a broken feed. The same sign is mere drift in a column where training's own sites or
periods showed it too: the month is constant in every month's rows, and the year is always new.
"""

from collections.abc import Sequence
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
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.model.reference import Profile
from holdfast.monitoring.profiles import Gap, commonest_item, quantiles, shares_of, values_of
from holdfast.tables.dates import as_datetimes

DRIFT, RANGE, RELATION, SWAPPED, UNIT = "drift", "range", "relation", "swapped", "unit"
RECODED = "recoded"

# A cause is named if it accounts for this share of the rows.
_FEW, _MANY, _MOST, _NEARLY_ALL = 0.02, 0.2, 0.5, 0.8
_LEAST_FACTOR = 1.5
# A change is unusual past this many times the largest of training's sites and periods.
_UNUSUAL = 1.25
# What a factor or a swap may leave of the difference, if it is the cause.
_LEFT_BY_A_CAUSE = 0.35
_LEVELS = np.linspace(0.1, 0.9, 17)
_MOST_CODES = 20
_CENTURY = 36_525 * 86_400


class Cause(NamedTuple):
    kind: str
    message: str
    is_fault: bool = True


class ChangedColumn(NamedTuple):
    column: Column
    profile: Profile
    # None for a column that is missing.
    cells: pd.Series | None
    values: Floats
    gap: Gap

    @property
    def is_unusual(self) -> bool:
        usual = self.profile.variation
        return self.gap.values > _beyond(usual.gap) or self.gap.blanks > _beyond(usual.blank_gap)


def _beyond(share: float) -> float:
    return min(_UNUSUAL * share, (1 + share) / 2)


def _slack(profile: Profile) -> float:
    """What a cause may leave unexplained, since these rows have drifted too."""
    return min(profile.variation.gap / 2, _MANY / 2)


def diagnose(suspect: ChangedColumn) -> Cause:
    column, profile, cells, values, gap = suspect
    name, is_blank = repr(column.name), np.isnan(values)
    grew = is_blank.mean() > profile.blank
    if gap.blanks and gap.blanks >= min(gap.values, _MANY if grew else 1):
        return Cause(
            "blanks",
            f"{name} is missing in {_share(is_blank.mean())} of rows, and in training was in "
            f"{_share(profile.blank)}. Check "
            f"{'the export' if grew else 'what fills the missing values'}.",
            bool(
                is_blank.mean()
                > _beyond(min(profile.blank + profile.variation.blank_gap, 1))
                + 0.1 * (1 - profile.blank)
            ),
        )
    assert cells is not None
    if isinstance(column, CategoryColumn):
        return _of_categories(column, profile, cells[~is_blank], values[~is_blank])
    if isinstance(column, DateColumn):
        ends = np.r_[np.nanmedian(values), profile.points[[0, -1]]]
        middle, first, last = as_datetimes(ends).strftime("%Y-%m-%d")
        message = f"{name} lies around {middle}. Training ran from {first} to {last}."
        return Cause(RANGE, message, not 0 < ends[0] - ends[1] < _CENTURY / 2)
    return _of_numbers(name, profile, values[~is_blank])


def diagnose_items(name: str, profile: Profile, cells: pd.Series) -> Cause | None:
    """Texts or images are stuck if nearly all are one."""
    (item, share), trained = commonest_item(cells), profile.variation.commonest
    if len(cells) < ENOUGH_FOR_A_GROUP or share < _NEARLY_ALL or trained > _MOST:
        return None
    return _constant(repr(name), profile, listing([item]), share, trained)


def diagnose_clock(name: str, profile: Profile, hours: Floats, found: Gap) -> Cause | None:
    """`profile` is that of the hours."""
    if found.values < max(_MANY, 2 * profile.variation.gap) or not found.values:
        return None
    now, then = np.nanquantile(hours, [0.05, 0.95]), quantiles(profile, np.array([0.05, 0.95]))
    spans = (f"{first:.0f}:00 to {last:.0f}:59" for first, last in (now, then))
    if not np.nansum(hours):
        return Cause("clock", f"{name!r} has lost its time of day. Check the export.")
    message = "mostly lies from {}, and in training from {}. Check its time zone.".format(*spans)
    return Cause("clock", f"{name!r} {message}")


def find_swaps(suspects: list[ChangedColumn]) -> dict[str, Cause]:
    """Pairs of which each column fits the other's profile far better than its own."""
    found: dict[str, Cause] = {}
    for pair in combinations([own for own in suspects if _is_far(own)], 2):
        names = [suspect.column.name for suspect in pair]
        if not found.keys() & names and _fits(*pair) and _fits(*pair[::-1]):
            for one, other in (names, names[::-1]):
                message = f"{one!r} has the values that {other!r} had in training, and the reverse."
                found[one] = Cause(SWAPPED, f"{message} Check the order of the columns.")
    return found


def _is_far(suspect: ChangedColumn) -> bool:
    """Among many like columns, slight drifts of two can mirror each other."""
    usual = suspect.profile.variation.gap
    return suspect.is_unusual and max(suspect.gap) > min(2 * usual, _NEARLY_ALL)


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
    left = max(left, abs(np.isnan(values).mean() - profile.blank)) - _slack(profile)
    return left < _LEFT_BY_A_CAUSE * max(place.gap)


def _of_categories(
    column: CategoryColumn, profile: Profile, cells: pd.Series, codes: Floats
) -> Cause:
    name, shares = repr(column.name), shares_of(profile, codes)
    change = shares - profile.shares
    is_new = change[-1] >= min(change.max(), _MANY)
    are_replaced = is_new and _are_replaced(profile, profile.shares[:-1], shares[:-1], change[-1])
    other = _stuck_or_recoded(name, profile, profile.shares[:-1], shares[:-1], column.values)
    if are_replaced or (is_new and other is None):
        unseen = cells[codes == len(column.values)].astype(str).value_counts().index
        lost = [column.values[code] for code in change[:-1].argsort()[:3] if change[code] < 0]
        return Cause(
            "unseen",
            f"{name} has values that training lacked in {_share(shares[-1])} of rows, such as "
            f"{listing(unseen[:3])}, and fewer of {listing(lost)}. If they were recoded, spell "
            "them as in training.",
            bool(are_replaced),
        )
    code = abs(change[:-1]).argmax()
    return other or Cause(
        DRIFT,
        f"{name} is {listing([column.values[code]])} in {_share(shares[code])} of rows, and in "
        f"training was in {_share(profile.shares[code])}. The rows differ, or the codes do.",
        False,
    )


def _are_replaced(profile: Profile, old: Floats, new: Floats, unseen: float) -> bool:
    """New values that come beside the old ones are drift. In their place, they are a recoding."""
    vanished = old[new < 0.05 * old].sum()
    return bool(vanished > unseen / 3 and unseen > _beyond(profile.variation.unseen) + 0.02)


def _stuck_or_recoded(
    name: str, profile: Profile, old: Floats, new: Floats, values: Sequence[object]
) -> Cause | None:
    """From the shares of a few values."""
    if not len(old):
        return None
    if new[top := int(new.argmax())] == 1:
        return _constant(name, profile, listing([values[top]]), 1.0, old[top])
    moved, left = abs(new - old), abs(np.sort(new) - np.sort(old))
    usual, in_all = profile.variation.gap, moved.sum() / 2
    # Of many values, none moves far.
    is_far = moved.max() > max(_MANY / 2, 2 * usual) or in_all > max(_MOST, 3 * usual)
    fits = left.sum() < _LEFT_BY_A_CAUSE * moved.sum() and left.max() < _slack(profile) + _MANY / 4
    if not (is_far and fits):
        return None
    grown, shrunk = int((new - old).argmax()), int((new - old).argmin())
    return Cause(
        RECODED,
        f"{name} has training's frequencies under other values: {listing([values[grown]])} went "
        f"from {_share(old[grown])} to {_share(new[grown])} of rows, and "
        f"{listing([values[shrunk]])} from {_share(old[shrunk])} to {_share(new[shrunk])}. Check "
        "whether its codes changed.",
        bool(in_all > _MANY or len(old) > 2),
    )


def _constant(name: str, profile: Profile, value: str, share: float, trained: float) -> Cause:
    usual = profile.variation
    return Cause(
        "constant",
        f"{name} is {value} in {_share(share)} of rows, and in training was in {_share(trained)}. "
        "Check whether that stands for a missing value, or a feed is stuck.",
        bool(
            max(usual.commonest, trained) < 0.95 * share
            or share - trained > _beyond(usual.gap) + _MANY
        ),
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
    if share == 1 or (share - trained > _MOST and share >= _NEARLY_ALL and len(points) > 2):
        return _constant(name, profile, rounded(commonest, 6), share, trained)
    unseen = ~np.isin(numbers, points)
    are_codes = len(points) <= _MOST_CODES and trained_at.sum() > 0.99 and not (points % 1).any()
    at = np.diff(shares_of(profile, numbers))[::2]
    if are_codes and unseen.mean() > _MANY / 4:
        return Cause(
            "unseen",
            f"{name} has values that training lacked in {_share(unseen.mean())} of rows, such as "
            f"{rounded(numbers[unseen][0], 6)}. Training's ran from {ends}. Check whether they "
            "were recoded.",
            _are_replaced(profile, trained_at, at, unseen.mean()),
        )
    codes = [rounded(point) for point in points]
    if are_codes and (fault := _stuck_or_recoded(name, profile, trained_at, at, codes)):
        return fault
    is_far = abs(numbers - (points[0] + points[-1]) / 2) > 1.5 * np.ptp(points)
    if _FEW < is_far.mean() <= _MANY and is_far.mean() > _beyond(profile.variation.unseen):
        return Cause(
            RANGE,
            f"{name} is far outside its range in training, {ends}, in {_share(is_far.mean())} of "
            f"rows, such as {rounded(pd.Series(numbers[is_far]).mode()[0], 6)}. Check whether "
            "that stands for a missing value, or is in another unit.",
        )
    if (outside := np.mean((numbers < points[0]) | (numbers > points[-1]))) > _MANY:
        return Cause(
            RANGE,
            f"{name} is outside its range in training, {ends}, in {_share(outside)} of rows."
            f"{medians} Check its unit and its zero.",
            bool(max(outside - _MANY, is_far.mean() - _FEW) > _beyond(profile.variation.unseen)),
        )
    change = shares_of(profile, numbers) - profile.shares
    place = abs(change).argmax()
    return Cause(
        DRIFT,
        f"{name} is {'at most' if place % 2 else 'below'} {rounded(points[place // 2], 6)} in "
        f"{_share(profile.shares[place] + change[place])} of rows, and in training was in "
        f"{_share(profile.shares[place])}.{medians}",
        False,
    )


def _factor(profile: Profile, numbers: Floats) -> float | None:
    """By which the column was multiplied, if that explains it. Zeros tell nothing of that."""
    trained = quantiles(profile, np.linspace(0, 1, 1001))
    # A few codes that only changed in frequency, as from 2 to 1, keep their unit.
    are_known = len(profile.points) <= _MOST_CODES and np.isin(numbers, profile.points).all()
    if are_known or not (numbers.any() and trained.any()):
        return None
    new, old = (np.quantile(x[x != 0], _LEVELS, method="nearest") for x in (numbers, trained))
    factor = float(np.median(abs(new)) / np.median(abs(old)))
    left = abs(new / factor - old).mean()
    usual, size = profile.variation, abs(np.log(factor))
    allowed = (_LEFT_BY_A_CAUSE + 2 * usual.gap) * abs(old - np.median(old)).mean()
    same_zeros = abs(np.mean(numbers == 0) - np.mean(trained == 0)) < _MANY + usual.gap
    # With one value left, it is stuck.
    fits = left <= allowed + 1e-9 * abs(old).mean() and same_zeros and np.ptp(numbers) > 0
    is_unusual = size >= max(np.log(_LEAST_FACTOR), _UNUSUAL * usual.log_factor + np.log(1.2))
    return factor if fits and is_unusual else None


def _share(share: float) -> str:
    return f"{share:.0%}" if share == 0 or 0.02 <= share <= 0.98 or share == 1 else f"{share:.1%}"
