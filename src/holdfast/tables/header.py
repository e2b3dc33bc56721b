"""Which row of a grid holds the column names: the one with those that the command needs."""

import re
from collections.abc import Collection, Sequence
from statistics import median_low, mode
from typing import NamedTuple

from holdfast.tables.inputs import loose

# How many rows may stand above the header.
MAX_TITLE_ROWS = 200

_ROWS_COMPARED = 20
_NUMBER = re.compile(r"[+-]?\d[\d.,]*")

Row = Sequence[str]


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
