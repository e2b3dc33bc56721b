"""A column's shares of a few values or ranges, in training and in new rows."""

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import rounded
from holdfast.features.category_column import CategoryColumn
from holdfast.features.date_column import HOUR, DateColumn
from holdfast.model.reference import Profile
from holdfast.monitoring.new_rows import NewRows
from holdfast.monitoring.problems import Problem
from holdfast.monitoring.profiles import shares_of
from holdfast.tables.dates import as_datetimes

_MOST_BARS = 8
# A value's name, its share in training, and its share now.
Bar = tuple[str, float, float]


def distributions(new: NewRows, problems: list[Problem]) -> pd.DataFrame:
    kinds, lines = {problem.column: problem.kind for problem in problems}, []
    for column, profile, read in zip(new.columns, new.reference.profiles, new.read, strict=True):
        if column.name not in kinds or column.name in new.refusals:
            continue
        values, is_date = new.values[column.name], isinstance(column, DateColumn)
        if kinds[column.name] == "clock" and profile.hour is not None:
            profile, values, is_date = profile.hour, read[:, HOUR], False
        filled = values[~np.isnan(values)]
        shares = (
            shares_of(profile, filled)
            if len(filled) and len(profile.shares)
            else 0 * profile.shares
        )
        if isinstance(column, CategoryColumn) and len(shares):
            bars = _of_categories(column, profile, shares)
        elif len(profile.points):
            bars = _of_numbers(profile, shares, is_date)
        else:
            bars = [("filled", 1.0, 1.0)]
        share = len(filled) / len(values)
        bars = [(name, old * (1 - profile.blank), now * share) for name, old, now in bars]
        bars.append(("blank", profile.blank, 1 - share))
        lines += [(column.name, *bar) for bar in bars if max(bar[1:]) > 0]
    return pd.DataFrame(lines, columns=["column", "value", "in_training", "now"])


def _of_categories(column: CategoryColumn, profile: Profile, now: Floats) -> list[Bar]:
    old = profile.shares
    shown, rest = np.split(np.argsort(-np.maximum(old, now)[:-1], kind="stable"), [_MOST_BARS])
    bars = [(str(column.values[code]), old[code], now[code]) for code in shown]
    return [
        *bars,
        ("other known values", old[rest].sum(), now[rest].sum()),
        ("new or rare values", old[-1], now[-1]),
    ]


def _of_numbers(profile: Profile, now: Floats, is_date: bool) -> list[Bar]:
    """Between training's quantiles, and past its ends."""
    last = len(profile.points) - 1
    ends = np.unique(np.linspace(0, last, _MOST_BARS + 1)[1:].round().astype(int))
    ends = np.arange(last + 1) if last < _MOST_BARS else ends
    points = profile.points[np.r_[0, ends]]
    texts = [*as_datetimes(points).strftime("%Y-%m-%d")] if is_date else [*map(rounded, points)]
    names = [f"below {texts[0]}", *(f"up to {text}" for text in texts[1:]), f"above {texts[-1]}"]
    old, new = (np.diff(np.r_[0, own[0], own[2 * ends + 1], 1]) for own in (profile.shares, now))
    return [*zip(names, old, new, strict=True)]
