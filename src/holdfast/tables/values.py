"""One rule for what a cell means, whether it comes from a CSV, a list or a typed column."""

import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Coded, Codes, Floats
from holdfast.errors import HoldfastError, warn

# "None" and "-" are absent on purpose: they are often real categories.
BLANKS = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat"})

# A spelling is common with this many rows, if it has this share of those that merge with it.
_COMMON_ROWS, _COMMON_SHARE = 5, 0.1

# Only whole numbers are respelt: "007" and "250.10" may be codes, apart from "7" and "250.1".
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,00?)")
_DECIMAL_COMMA = r"[+-]?\d+,\d+(?:e[+-]?\d+)?"
_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
_DRESSED_NUMBER = r"[(+\-\u2212]?[$€£¥]?\s?[+-]?\d[\d,.'\u2019\s]*\s?[%$€£¥]?\)?"


def spelling(value: object) -> str | None:
    """A value as text, with 1 and 1.0 alike. None for a blank."""
    if isinstance(value, str):
        # A Mac may write ü as two characters.
        text = unicodedata.normalize("NFC", value).strip()
        if text.casefold() in BLANKS:
            return None
        return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text
    if isinstance(value, bool | np.bool_ | numbers.Integral):
        return str(value)
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else str(value + 0).removesuffix(".0")
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return None if value is None else spelling(str(value))


def factorize(column: pd.Series, keep_case: bool | None = None) -> Coded:
    """Codes into the column's sorted values. Padding does not tell values apart.

    Nor does case, unless it is to be kept. By default it is, for declared categories.
    """
    try:
        raw, distinct = pd.factorize(column)
    except TypeError as error:
        raise HoldfastError(
            f"Column {column.name!r} holds lists or objects. Each argument must be a string or a "
            "number: flatten the column, or leave it out with --drop."
        ) from error
    key = str if (is_declared(column) if keep_case is None else keep_case) else str.casefold
    texts = [spelling(value) for value in np.asarray(distinct, dtype=_exact_type(distinct))]
    by_key = {key(text): text for text in reversed(texts) if text is not None}
    values = sorted(by_key.values(), key=lambda text: (text.casefold(), text))
    return positions(texts, values)[raw], values


def is_declared(column: pd.Series) -> bool:
    """Whether the user has said that it holds categories."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def warn_of_merged_case(column: pd.Series) -> None:
    """A stray spelling is a slip. Two common ones may be different things, as genotypes are."""
    if is_declared(column) or is_numeric(column):
        return
    codes, values = factorize(column, keep_case=True)
    rows = pd.Series(np.bincount(codes[codes != MISSING], minlength=len(values)), values)
    merged = rows.groupby(str.casefold).transform("sum")
    common = rows[(rows >= _COMMON_ROWS) & (rows >= _COMMON_SHARE * merged)].index
    if (pair := first_alike(common, str.casefold)) is not None:
        warn(
            f"{column.name!r} has both {pair[0]!r} and {pair[1]!r}, which count as one value. If "
            "they differ, rename one, or make the column a pandas Categorical (Parquet keeps that)."
        )


def first_alike(values: Iterable[str], key: Callable[[str], str]) -> tuple[str, str] | None:
    seen: dict[str, str] = {}
    for value in values:
        if (first := seen.setdefault(key(value), value)) != value:
            return first, value
    return None


def likeness(text: str) -> str:
    """What is left of a value without a final full stop, or the width of its letters."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def warn_of_lookalikes(name: object, values: Sequence[str]) -> None:
    but_for_case = {value.casefold(): value for value in reversed(values)}
    if (pair := first_alike(reversed(but_for_case.values()), likeness)) is not None:
        warn(f"{name!r} has both {pair[0]!r} and {pair[1]!r}. They count as different values.")


def distinct_texts(column: pd.Series) -> pd.Series:
    return pd.Series(factorize(column)[1], dtype=object)


def positions(texts: Sequence[str | None], values: list[str]) -> Codes:
    """Where each text is in `values`, or MISSING. One more MISSING follows, for code -1 to pick.

    A text in another case is found too, unless several values differ only in case.
    """
    exact = {value: code for code, value in enumerate(values)}
    loose: dict[str, int] = {}
    for code, value in enumerate(values):
        loose[value.casefold()] = MISSING if value.casefold() in loose else code
    codes = [
        MISSING if text is None else exact.get(text, loose.get(text.casefold(), MISSING))
        for text in texts
    ]
    return np.array([*codes, MISSING], dtype=np.int64)


def is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column))


def typed(column: pd.Series) -> pd.Series:
    """Text that is all plain numbers as floats, and any other column as it is.

    This only saves time: the rules for one value after another give the same.
    """
    if not isinstance(column.dtype, pd.StringDtype) or column.str.fullmatch(r"0\d+").any():
        return column
    filled = column.mask(column.str.lower().isin(BLANKS))
    try:
        plain = filled.astype("float64[pyarrow]").astype(float)
    except ValueError:
        return column
    return column if np.isinf(plain).any() else plain


def looks_numeric(column: pd.Series) -> bool:
    """Whether every value is written as a number of some sort, and none as a zero-padded code."""
    if is_numeric(column) or pd.api.types.is_timedelta64_dtype(column):
        return True
    texts = distinct_texts(column)
    numeric = ~np.isnan(_parse(texts)) | texts.str.fullmatch(_DRESSED_NUMBER)
    # Two points can make a date or a version.
    coded = texts.str.fullmatch(r"0\d+|\d+\.\d{1,2}\.[\d.]+")
    return bool(numeric.all() and not coded.any())


def has_decimal_comma(column: pd.Series) -> bool:
    return not is_numeric(column) and _settles_on_comma(distinct_texts(column))


def to_numbers(column: pd.Series, decimal_comma: bool = False) -> Floats:
    """The column as finite floats, with NaN for blanks. `decimal_comma` settles 1,234."""
    if pd.api.types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if is_numeric(plain := typed(column)):
        parsed = plain.to_numpy(dtype=float, na_value=np.nan)
    else:
        codes, values = factorize(column)
        distinct = _parse(pd.Series(values, dtype=object), decimal_comma)
        parsed = np.append(distinct, np.nan)[codes]
        refuse(
            column,
            np.isnan(parsed) & pd.Series([*values, ""]).str.fullmatch(_THOUSANDS).to_numpy()[codes],
            "where the comma may mark thousands or decimals. Save the column with no thousands "
            "separators, and with a decimal point",
        )
        refuse(
            column,
            np.isnan(parsed) & (codes != MISSING),
            "which is not a plain number. Write numbers like 1234.5, with no units or thousands "
            "separators, and leave unknown ones blank",
        )
    refuse(column, np.isinf(parsed), "an infinite value. Replace it with a number or a blank")
    return parsed


def refuse(column: pd.Series, faulty: np.ndarray, reason: str) -> None:
    """Name the first faulty row, if there is one."""
    if faulty.any():
        row = int(faulty.argmax())
        value = str(column.iloc[row])[:60]
        raise HoldfastError(
            f"Column {column.name!r} has {value!r} in {place(column, row)}, {reason}."
        )


def place(column: pd.Series, position: int) -> str:
    """A row as its user knows it: by a named index, or else by counting from 1."""
    name = column.index.name
    return f"row {position + 1}" if name is None else f"{name} {column.index[position]}"


def _settles_on_comma(texts: pd.Series) -> bool:
    """A column of values like 1,234 could mean either; one value like 1,5 settles it."""
    with_comma = texts[texts.str.fullmatch(_DECIMAL_COMMA, case=False).astype(bool)]
    return not with_comma.str.fullmatch(_THOUSANDS).all()


def _parse(texts: pd.Series, decimal_comma: bool = False) -> Floats:
    texts = texts.str.casefold().replace({"true": "1", "false": "0"})
    if (decimal_comma or _settles_on_comma(texts)) and not texts.str.contains(r"\.").any():
        texts = texts.str.replace(",", ".")
    return pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float)


def _exact_type(distinct: pd.Index) -> type | None:
    # As a Python float, float32's 0.1 would be spelt 0.10000000149011612.
    return None if distinct.dtype == np.float32 else object
