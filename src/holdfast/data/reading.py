"""Table files as DataFrames. Text formats stay text here: `values` decides what a cell means."""

import codecs
import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from holdfast.data.formats import format_of, is_gzip
from holdfast.errors import HoldfastError, listing, warn

MAX_COLUMNS = 20_000

_LONGEST_FIELD = 2**30
_ROWS_PER_BLOCK = 50_000
_SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_HEADER_HINT = "The first line must hold the column names, with no title above it."


def read_table(
    path: Path, encoding: str | None = None, separator: str | None = None
) -> pd.DataFrame:
    """Read the format that the suffix names; anything unknown is taken for CSV."""
    kind = format_of(path)
    try:
        if path.is_dir() or not path.exists():
            raise HoldfastError(f"There is no file {path}.")
        if path.is_file() and path.stat().st_size == 0:
            raise HoldfastError(f"{path} is empty. It needs a line of column names, then rows.")
        if kind == "Parquet":
            _ignore(path, encoding=encoding, separator=separator)
            table = _read_parquet(path)
        elif kind == "workbook":
            _ignore(path, encoding=encoding, separator=separator)
            table = _read_workbook(path)
        elif kind == "JSON Lines":
            _ignore(path, separator=separator)
            table = _read_json_lines(path, _codec(encoding))
        else:
            default = "\t" if kind == "TSV" else ","
            table = _read_delimited(path, _codec(encoding), _separator(separator or default))
    except UnicodeError as error:
        raise HoldfastError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding "
            "cp1252 or --encoding utf-16, or save it as UTF-8."
        ) from error
    except (OSError, EOFError, zlib.error, pa.ArrowException, CalamineError) as error:
        raise HoldfastError(f"Cannot read {path} as a {kind} file: {error}") from error
    return _tidy(table, path)


def _read_delimited(path: Path, codec: str, separator: str) -> pd.DataFrame:
    csv.field_size_limit(_LONGEST_FIELD)
    with _open(path, codec) as file:
        rows = _rows(file, path, separator)
        # In blocks, so that pandas packs the strings before all of them are in memory.
        blocks = iter(lambda: list(islice(rows, _ROWS_PER_BLOCK)), [])
        cells = [pd.DataFrame(block, dtype="string[pyarrow]") for block in blocks]
    table = _under_header(pd.concat(cells or [pd.DataFrame()], ignore_index=True), path)
    if separator == ";":
        _warn_of_thousands_points(table)
    return table


def _warn_of_thousands_points(table: pd.DataFrame) -> None:
    """Where semicolons separate, 1.003 often means a thousand and three."""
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


def _open(path: Path, codec: str) -> IO[str]:
    opener = gzip.open if is_gzip(path) else open
    return opener(path, "rt", encoding=codec, newline="")


def _read_workbook(path: Path) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        sheets = workbook.sheet_names
        if len(sheets) > 1:
            warn(f"{path} has {len(sheets)} sheets. Only the first, {sheets[0]!r}, is read.")
        cells = pd.read_excel(workbook, header=None, dtype=object, na_filter=False)
    return _under_header(cells, path)


def _read_parquet(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table


def _read_json_lines(path: Path, codec: str) -> pd.DataFrame:
    records = []
    with _open(path, codec) as file:
        lines = list(file)
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                records.append({**json.loads(line)})
        except (json.JSONDecodeError, TypeError) as error:
            raise HoldfastError(
                f"Line {number} of {path} is not a JSON object: {line.strip()[:60]!r}. "
                "JSON Lines has one object on each line."
            ) from error
    return pd.DataFrame(records, dtype=object)


def _under_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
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
    return table.loc[:, filled.any().to_numpy()]


def _tidy(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    if table.shape[1] > MAX_COLUMNS:
        raise HoldfastError(f"{path} has {table.shape[1]} columns; the limit is {MAX_COLUMNS}.")
    if len(table) == 0:
        raise HoldfastError(f"{path} has no rows of data.")
    table = table.set_axis([str(name).strip() for name in table.columns], axis=1)
    named = [not re.fullmatch(r"(Unnamed: \d+)?", name) for name in table.columns]
    if not all(named):
        warn(f"{path} has a column with no name, such as a row index. It is left out.")
    return table.loc[:, named].set_axis(pd.RangeIndex(1, len(table) + 1, name="data row"))


def _codec(encoding: str | None) -> str:
    try:
        name = codecs.lookup(encoding or "utf-8").name
        b"".decode(name)  # refuses codecs such as hex, which do not give text
    except LookupError as error:
        raise HoldfastError(
            f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16."
        ) from error
    return "utf-8-sig" if name == "utf-8" else name


def _separator(spelling: str) -> str:
    separator = "\t" if spelling.lower() in ("tab", "\\t") else spelling
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise HoldfastError(f"The separator must be one character or 'tab', not {spelling!r}.")
    return separator


def _ignore(path: Path, **options: str | None) -> None:
    for name, value in options.items():
        if value is not None:
            warn(f"--{name} has no effect on {path}.")
