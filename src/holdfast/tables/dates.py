"""Dates: ISO 8601 always, and a regional format where the column leaves no doubt."""

import pandas as pd

from holdfast.base.groups import MISSING
from holdfast.errors import HoldfastError
from holdfast.tables.values import distinct_texts, factorize, refuse

ISO = "ISO8601"

_ISO_SHAPE = r"\d{4}[-/]\d\d?[-/]\d\d?(?:[ T].*)?"
_REGIONAL_SHAPE = r"\d\d?[./-]\d\d?[./-](?:\d{4}|\d\d)(?: .*)?"
_REGIONAL = [
    mark.join([*order, year]) + time
    for order in (("%d", "%m"), ("%m", "%d"))
    for mark in "/.-"
    for year in ("%Y", "%y")
    for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]


def date_format(column: pd.Series) -> str | None:
    """The format of a column of dates, or None if it is something else."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return ISO
    texts = distinct_texts(column)
    # A stray value must not turn dates into categories: `to_dates` will name it.
    if texts.str.fullmatch(_ISO_SHAPE).mean() > 0.9:
        return ISO
    regional = texts.str.fullmatch(_REGIONAL_SHAPE).astype(bool)
    if not regional.mean() > 0.9:
        return None
    texts = texts[regional]
    sample = texts.iloc[:: len(texts) // 20 + 1]
    plausible = [form for form in _REGIONAL if _parse(sample, form).notna().any()]
    parsed = {form: _parse(texts, form).notna().sum() for form in plausible}
    fitting = [form for form in plausible if parsed[form] == max(parsed.values()) > len(texts) / 2]
    if len(fitting) > 1:
        raise HoldfastError(
            f"Column {column.name!r} has dates like {texts.iloc[0]!r}, where the day and the "
            "month could be either way round. Write them like 2024-01-31."
        )
    return fitting[0] if fitting else None


def to_dates(column: pd.Series, form: str) -> pd.Series:
    """The column as UTC times, with NaT for blanks."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return pd.to_datetime(column, utc=True)
    codes, values = factorize(column)
    texts = pd.Series([*values, None], dtype=object)
    dates = _parse(texts, form).fillna(_parse(texts, ISO)).iloc[codes]
    refuse(
        column,
        dates.isna().to_numpy() & (codes != MISSING),
        "which is not a date like the others. Write it like 2024-01-31, or leave it blank",
    )
    return dates


def _parse(texts: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.as_unit("us")
