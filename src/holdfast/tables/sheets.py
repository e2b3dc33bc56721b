"""A grid of cells, from delimited text or a workbook, as a table under its header."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import median_low, mode
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.errors import HoldfastError, listing, warn
from holdfast.tables.cells import LONGEST_VALUE
from holdfast.tables.inputs import loose
from holdfast.tables.numerals import groups_thousands, proven_mark, read_numeral
from holdfast.tables.quantities import FILE_MARK, SEMICOLONS

# How many rows may stand above the header.
MAX_TITLE_ROWS = 200

_ROWS_COMPARED = 20
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")

Row = Sequence[str]

MAX_COLUMNS = 20_000

_CELLS_SAMPLED = 100_000
_ROWS_IN_A_PART, _CHARACTERS_IN_A_PART = 100_000, 16_000_000
_MARKED_NUMBER = re.compile(r"\D{0,4}\d[\d' \u00a0\u202f]*[.,][\d.,]*\d\D{0,8}")


class Header(NamedTuple):
    """Of two ways to split a file, the one with the greater header is the better."""

    names_found: int
    heads_columns: bool
    earliness: int
    width: int
    fits: bool

    @property
    def row(self) -> int:
        return -self.earliness


def find_header(rows: Sequence[Row], needed: Collection[str]) -> Header | None:
    """None if all rows are empty. With no name to go by, the first row that fits those below."""
    wanted = set(map(loose, needed))
    filled = [(number, row) for number, row in enumerate(rows) if any(map(str.strip, row))]
    best = None
    for place, (number, row) in enumerate(filled):
        below = [other for _, other in filled[place + 1 : place + 1 + _ROWS_COMPARED]]
        names = wanted.intersection(map(loose, row))
        if best and (len(names), True) <= best[:2]:
            continue
        if best and (best.fits or not names) and _is_data(row, rows[best.row + 1 :], names):
            continue
        fits = _fits(row, below) if below else bool(names) or not best
        found = Header(len(names), fits and len(row) > 1, -number, len(row), fits)
        best = max(best or found, found)
    return best


def _fits(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has as many fields as the rows below, and a name over most of their values."""
    start = min(next(n for n, cell in enumerate(other) if cell.strip()) for other in below)
    reach = median_low(map(_reach, below))
    named = sum(bool(cell.strip()) for cell in row)
    same_width = len(row) == mode(map(len, below))
    return same_width and _reach(row) >= reach and 2 * named >= reach - start


def _is_data(row: Row, rows: Sequence[Row], names: Collection[str]) -> bool:
    """A value may happen to be the name of a column. It then comes again, or beside numbers."""
    for place, cell in enumerate(row):
        others = (other for other in rows if len(other) == len(row) and other != row)
        if loose(cell) in names and any(other[place] == cell for other in others):
            return True
    return len(names) < 2 and any(_NUMBER.fullmatch(cell.strip()) for cell in row)


def _reach(row: Row) -> int:
    return next(len(row) - n for n, cell in enumerate(reversed(row)) if cell.strip())


def check_width(columns: int, path: Path) -> None:
    if columns > MAX_COLUMNS:
        raise HoldfastError(f"{path} has {columns} columns; the limit is {MAX_COLUMNS}.")


def rows_in_a_part(characters_in_a_row: float) -> int:
    """Of a file that is read in parts."""
    return int(min(_ROWS_IN_A_PART, _CHARACTERS_IN_A_PART // max(characters_in_a_row, 1) + 1))


def no_content(path: Path) -> HoldfastError:
    return HoldfastError(f"{path} is empty. It needs a line of column names, then rows.")


def under_header(cells: pd.DataFrame, filled: np.ndarray, path: Path) -> pd.DataFrame:
    """The first row of `cells` is the header. `filled` says which cells hold anything."""
    if 2 * filled[0].sum() < filled.any(axis=0).sum():
        raise HoldfastError(
            f"Most columns of {path} have no name, only {listing(cells.iloc[0][filled[0]])}. Put "
            "the column names in one row."
        )
    # Spreadsheets leave empty rows at the end. Inner ones stay, to keep the row numbers.
    used = np.flatnonzero(filled.any(axis=1))
    if gaps := used[-1] + 1 - len(used):
        warn(
            f"{path} has {gaps} empty row(s) among its data. They count in row numbers, and "
            "predict gives each a line."
        )
    kept = np.flatnonzero(filled.any(axis=0))
    header = [str(name) for name in cells.iloc[0, kept]]
    table = cells.iloc[1 : used[-1] + 1, kept].set_axis(header, axis=1)
    alike = table[table.iloc[:, -1] == header[-1]]
    if len(header) > 1 and len(alike) and (again := (alike.to_numpy() == header).all(axis=1)).any():
        raise HoldfastError(
            f"Data row {alike.index[again][0]} of {path} repeats the column names, as where two "
            "files were joined. Delete it."
        )
    return table


def note_decimal_mark(table: pd.DataFrame, has_semicolons: bool, earlier: str = "") -> str:
    """A file has one decimal mark, so 172,5 in one column settles 1,032 in another.

    `earlier` is what its earlier parts showed.
    """
    sample = table.iloc[:: table.size // _CELLS_SAMPLED + 1].to_numpy(dtype=object)
    texts = {
        cell for cell in sample.ravel() if isinstance(cell, str) and len(cell) <= LONGEST_VALUE
    }
    marked = {text: read_numeral(text) for text in filter(_MARKED_NUMBER.fullmatch, texts)}
    mark = proven_mark(marked.values())
    if has_semicolons and not any(numeral.decimal_mark for numeral in marked.values()):
        pointed = {text for text, numeral in marked.items() if numeral.is_number and "." in text}
        doubtful = [n for n, cells in enumerate(sample.T) if not pointed.isdisjoint(cells)]
        grouped = any(groups_thousands(map(read_numeral, sample[:, n]), ".") for n in doubtful)
        mark = "," if grouped else ""
    if has_semicolons:
        table.attrs[SEMICOLONS] = True
    table.attrs[FILE_MARK] = mark = mark or earlier
    return mark
