"""What a cell holds, and a column as categories: one rule for a CSV, a list and a typed column."""

import numbers
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from unicodedata import normalize

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Coded, Codes, sizes
from holdfast.errors import HoldfastError

# Excel writes them in its own language: here those in which months are read.
_SPREADSHEET_ERRORS = (
    "#n/a #div/0! #value! #ref! #name? #num! #null! #spill! #calc! #error!",
    "#nv #wert! #bezug! #zahl!",
    "#valeur! #nom? #nombre! #nul!",
    "#n/d #¡div/0! #¡valor! #¡ref! #¿nombre? #¡num! #¡nulo!",
    "#valore! #rif! #nome? #nullo! #valor! #núm! #nulo!",
    "#n/b #deel/0! #waarde! #verw! #naam? #getal! #leeg!",
)
# SPSS, SAS and Stata write the first, and databases the others.
_EXPORTED_BLANKS = (".", "\\n", "(null)", "[null]", "0000-00-00", "0000-00-00 00:00:00")
# "None" and "-" are absent on purpose: they are often real categories.
BLANKS = frozenset({"", "?", "na", "n/a", "nan", "null", "<na>", "nat", *_EXPORTED_BLANKS}).union(
    *map(str.split, _SPREADSHEET_ERRORS)
)

# Only whole numbers are respelt: "007" and "250.10" may be codes, apart from "7" and "250.1".
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,00?)")

# No longer text is a number or a date. The patterns for those take more than linear time.
LONGEST_VALUE = 120

# A spelling is common with this many rows, if it has this share of those that merge with it.
_COMMON_ROWS, _COMMON_SHARE = 5, 0.1


def text_of(value: object, as_written: bool = False) -> str | None:
    """None for a blank. `as_written` leaves words such as NA as they are."""
    if isinstance(value, str):
        # A Mac may write ü as two characters.
        text = unicodedata.normalize("NFC", value).strip()
        return None if not text or (text.casefold() in BLANKS and not as_written) else text
    if isinstance(value, bool | np.bool_ | numbers.Integral):
        return str(value)
    if isinstance(value, float | np.floating):
        return None if np.isnan(value) else str(value + 0).removesuffix(".0")
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return None if value is None else text_of(str(value))


def spelling(value: object, as_written: bool = False) -> str | None:
    """A value as text, with 1 and 1.0 alike."""
    text = text_of(value, as_written)
    return whole[1] if text and (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def distinct(column: pd.Series) -> tuple[Codes, np.ndarray]:
    """Each row's place among the different cells, or -1 for a missing one; and those cells."""
    try:
        codes, found = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise HoldfastError(
            f"Column {column.name!r} holds lists or objects. Each argument must be a string or a "
            "number: flatten the column, or leave it out with --drop."
        ) from error
    # As a Python float, float32's 0.1 would be spelt 0.10000000149011612.
    return codes, np.asarray(found, dtype=None if found.dtype == np.float32 else object)


def is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column))


def refuse(column: pd.Series, faulty: np.ndarray, reason: str) -> None:
    """Name the first faulty row, if there is one."""
    if faulty.any():
        raise HoldfastError(f"{first_of(column, faulty)}, {reason}.")


def first_of(column: pd.Series, rows: np.ndarray) -> str:
    """The start of a message on the first of some rows."""
    row = int(rows.argmax())
    return f"Column {column.name!r} has {str(column.iloc[row])[:60]!r} in {place(column, row)}"


def place(column: pd.Series, position: int) -> str:
    """A row as its user knows it: by a named index, or else by counting from 1."""
    name = column.index.name
    return f"row {position + 1}" if name is None else f"{name} {column.index[position]}"


def factorize(column: pd.Series, as_written: bool | None = None) -> Coded:
    """Codes into the column's sorted values. Padding does not tell values apart.

    Nor does `likeness`, and words such as NA are blanks, unless values are kept as written.
    By default those of declared categories are.
    """
    raw, cells = distinct(column)
    as_written = is_declared(column) if as_written is None else as_written
    key = str if as_written else likeness
    texts = [spelling(cell, as_written) for cell in cells]
    by_key = {key(text): text for text in reversed(texts) if text is not None}
    values = sorted(by_key.values(), key=lambda text: (text.casefold(), text))
    return positions(texts, values, likeness)[raw], values


def is_declared(column: pd.Series) -> bool:
    """Whether the user has said that it holds categories."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def common_twins(column: pd.Series, key: Callable[[str], object]) -> tuple[str, str] | None:
    """Two common spellings with one key. All blanks have one, and an empty cell is spelt ""."""
    codes, values = factorize(column, as_written=True)
    values, rows = ["", *values], np.bincount(codes + 1, minlength=len(values) + 1)
    meanings = {value: "" if spelling(value) is None else str(key(value)) for value in values}
    merged = pd.factorize(np.array([*meanings.values()], object))[0]
    is_common = (rows >= _COMMON_ROWS) & (rows >= _COMMON_SHARE * sizes(merged, 1.0 * rows))
    return first_alike(compress(values, is_common), meanings.get)


def refuse_na_among_codes(column: pd.Series) -> None:
    """For a label or a nuisance, whose blank rows are set aside."""
    if is_declared(column) or is_numeric(column):
        return
    values = factorize(column, as_written=True)[1]
    if "NA" in values and len(values) > 2 and all(len(v) == 2 and v.isupper() for v in values):
        raise HoldfastError(
            f"{column.name!r} has 'NA' among codes of two letters, so it may be a code or a "
            "missing value. Empty those cells, or keep it as a code with "
            f"{as_categories(column.name)}."
        )


def as_categories(name: object) -> str:
    """The remedy that keeps a column's values as they are written."""
    return f"--type {name}=category"


def first_alike(values: Iterable[str], key: Callable[[str], object]) -> tuple[str, str] | None:
    seen: dict[object, str] = {}
    for value in values:
        if (first := seen.setdefault(key(value), value)) != value:
            return first, value
    return None


def likeness(text: str) -> str:
    """What is left of a value without its case, a final full stop, or the width of its letters."""
    return normalize("NFKC", text).casefold().removesuffix(".")


def positions(
    texts: Sequence[str | None], values: list[str], key: Callable[[str], str] = str.casefold
) -> Codes:
    """Where each text is in `values`, or MISSING. One more MISSING follows, for code -1 to pick.

    A text is also found by its `key`, unless several values have that one.
    """
    exact = {value: code for code, value in enumerate(values)}
    loose: dict[str, int] = {}
    for code, own in enumerate(map(key, values)):
        loose[own] = MISSING if own in loose else code
    codes = [
        MISSING if text is None else exact[text] if text in exact else loose.get(key(text), MISSING)
        for text in texts
    ]
    return np.array([*codes, MISSING], dtype=np.int64)
