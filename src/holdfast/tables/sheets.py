"""Grids of cells, from delimited text or a workbook, as tables under their header."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd

from holdfast.errors import HoldfastError, listing, warn
from holdfast.tables.values import has_decimal_comma

_LONGEST_FIELD = 2**30
_ROWS_PER_BLOCK = 50_000
_SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_HEADER_HINT = "The first line must hold the column names, with no title above it."


def under_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    filled = cells.notna() & cells.apply(lambda column: column.astype(str).str.strip() != "")
    if not filled.any(axis=None):
        raise HoldfastError(f"{path} is empty. It needs a line of column names, then rows.")
    first = int(filled.any(axis=1).argmax())
    if 2 * filled.iloc[first].sum() < filled.any().sum():
        names = listing(cells.iloc[first][filled.iloc[first]])
        raise HoldfastError(f"Most columns of {path} have no name, only {names}. {_HEADER_HINT}")
    # Spreadsheets leave empty rows at the end. Inner ones stay, to keep the row numbers.
    used = filled.any(axis=1).to_numpy().nonzero()[0]
    if gaps := used[-1] + 1 - first - len(used):
        warn(
            f"{path} has {gaps} empty row(s) among its data. They count in row numbers, and "
            "predict gives each a line."
        )
    header = [str(name) for name in cells.iloc[first]]
    table = cells.iloc[first + 1 : used[-1] + 1].set_axis(header, axis=1)
    alike = table[table.iloc[:, -1] == header[-1]].astype(object)
    if len(header) > 1 and len(again := alike.index[(alike == header).all(axis=1)]):
        raise HoldfastError(
            f"Data row {again[0] - first} of {path} repeats the column names, as where two files "
            "were joined. Delete it."
        )
    return table.loc[:, filled.any().to_numpy()]


def read_delimited(file: IO[str], path: Path, spelling: str) -> pd.DataFrame:
    """`spelling` is the separator as the user wrote it."""
    csv.field_size_limit(_LONGEST_FIELD)
    separator = _separator(spelling)
    rows = _rows(file, path, separator)
    # In blocks, so that pandas packs the strings before all of them are in memory.
    blocks = iter(lambda: list(islice(rows, _ROWS_PER_BLOCK)), [])
    cells = [pd.DataFrame(block, dtype="string[pyarrow]") for block in blocks]
    table = under_header(pd.concat(cells or [pd.DataFrame()], ignore_index=True), path)
    if separator == ";" or any(has_decimal_comma(column.head(100)) for _, column in table.items()):
        _warn_of_thousands_points(table)
    return table


def _warn_of_thousands_points(table: pd.DataFrame) -> None:
    """Where semicolons separate or decimals have commas, 1.003 often means a thousand and three."""
    for name, column in table.items():
        pointed = column[column.str.contains(".", regex=False)]
        if len(pointed) and pointed.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").all():
            warn(
                f"Column {name!r} has values like {pointed.iloc[0]!r}, which are read as decimals. "
                "If the point separates thousands, save the file without it."
            )


def _rows(file: IO[str], path: Path, separator: str) -> Iterator[list[str]]:
    """Strictly: a lenient reader would take an open quote to swallow the rows that follow."""
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    other_separator = "If the separator is another, name it, as in --separator ';'."
    width, line = 0, 1
    try:
        for row in reader:
            if len(row) == width > 0:
                yield row
            elif width == 1 and not row:
                yield [""]
            elif "".join(row).strip():
                if width:
                    raise HoldfastError(
                        f"Line {line} of {path} has {len(row)} fields where the first has {width}. "
                        f"{_HEADER_HINT} A value with the separator in it needs quotes. "
                        + other_separator
                    )
                _check_separator(row, path, separator)
                width = len(row)
                yield row
            line = reader.line_num + 1
    except csv.Error as error:
        raise HoldfastError(
            f"Line {line} of {path} has a quote that does not close its field ({error}). Put such "
            f"a value in quotes, and double the quotes within it. {other_separator}"
        ) from error


def _check_separator(header: list[str], path: Path, separator: str) -> None:
    if "\0" in "".join(header):
        raise UnicodeError
    for other, option in _SEPARATORS.items():
        if len(header) == 1 and other != separator and other in header[0]:
            raise HoldfastError(
                f"The first line of {path} does not split into column names: "
                f"{header[0][:60]!r}. Pass --separator {option}. {_HEADER_HINT}"
            )


def _separator(spelling: str) -> str:
    separator = "\t" if spelling.lower() in ("tab", "\\t") else spelling
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise HoldfastError(f"The separator must be one character or 'tab', not {spelling!r}.")
    return separator
