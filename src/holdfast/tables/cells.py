"""One rule for what a cell holds, whether it comes from a CSV, a list or a typed column."""

import numbers
import re
import unicodedata

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes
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
