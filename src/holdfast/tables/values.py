"""A column as categories."""

from collections.abc import Callable, Iterable, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Coded, Codes
from holdfast.errors import warn
from holdfast.tables.cells import distinct, is_numeric, spelling

# A spelling is common with this many rows, if it has this share of those that merge with it.
_COMMON_ROWS, _COMMON_SHARE = 5, 0.1


def factorize(column: pd.Series, as_written: bool | None = None) -> Coded:
    """Codes into the column's sorted values. Padding does not tell values apart.

    Nor does case, and words such as NA are blanks, unless values are kept as they are written.
    By default those of declared categories are.
    """
    raw, cells = distinct(column)
    as_written = is_declared(column) if as_written is None else as_written
    key = str if as_written else str.casefold
    texts = [spelling(cell, as_written) for cell in cells]
    by_key = {key(text): text for text in reversed(texts) if text is not None}
    values = sorted(by_key.values(), key=lambda text: (text.casefold(), text))
    return positions(texts, values)[raw], values


def is_declared(column: pd.Series) -> bool:
    """Whether the user has said that it holds categories."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def warn_of_merged(column: pd.Series, key: Callable[[str], object] = str.casefold) -> None:
    """A stray spelling is a slip. Two common ones may be different things, as genotypes are."""
    if is_declared(column) or is_numeric(column):
        return
    if (pair := common_twins(column, key)) is not None:
        warn(
            f"{column.name!r} has both {pair[0]!r} and {pair[1]!r}, which count as one value. If "
            f"they differ, pass --type {column.name}=category, or a pandas Categorical."
        )


def common_twins(column: pd.Series, key: Callable[[str], object]) -> tuple[str, str] | None:
    """Two common spellings with one key. All blanks have one, and an empty cell is spelt ""."""

    def meaning(value: str) -> object:
        return "" if spelling(value) is None else str(key(value))

    codes, values = factorize(column, as_written=True)
    rows = pd.Series(np.bincount(codes + 1, minlength=len(values) + 1), ["", *values])
    merged = rows.groupby(meaning).transform("sum")
    common = rows[(rows >= _COMMON_ROWS) & (rows >= _COMMON_SHARE * merged)].index
    return first_alike(common, meaning)


def first_alike(values: Iterable[str], key: Callable[[str], object]) -> tuple[str, str] | None:
    seen: dict[object, str] = {}
    for value in values:
        if (first := seen.setdefault(key(value), value)) != value:
            return first, value
    return None


def likeness(text: str) -> str:
    """What is left of a value without a final full stop, or the width of its letters."""
    return normalize("NFKC", text).casefold().removesuffix(".")


def warn_of_lookalikes(name: object, values: Sequence[str]) -> None:
    but_for_case = {value.casefold(): value for value in reversed(values)}
    if (pair := first_alike(reversed(but_for_case.values()), likeness)) is not None:
        warn(f"{name!r} has both {pair[0]!r} and {pair[1]!r}. They count as different values.")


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
