"""Table files as DataFrames. Text formats stay text here: `cells` decides what a cell means."""

import codecs
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from holdfast.errors import HoldfastError, warn
from holdfast.tables.delimited import read_delimited
from holdfast.tables.formats import compressor, format_of
from holdfast.tables.parquet import read_parquet, stored_types
from holdfast.tables.sheets import check_width, no_content, note_decimal_mark
from holdfast.tables.workbooks import read_workbook

_UNREADABLE = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pa.ArrowException,
    CalamineError,
)


def read_table(
    path: Path,
    encoding: str | None = None,
    separator: str | None = None,
    needed: Collection[str] = (),
    has_options: bool = True,
) -> pd.DataFrame:
    """Read the format that the suffix names; anything unknown is taken for CSV.

    `needed` are the columns that the caller will ask for. They tell the header and the separator.
    `has_options` says whether --encoding applies to this file.
    """
    (table,) = _parts(path, encoding, separator, needed, has_options, in_parts=False)
    return _tidy(table, path, first_row=1)


def read_parts(
    path: Path,
    encoding: str | None = None,
    separator: str | None = None,
    needed: Collection[str] = (),
) -> Iterator[pd.DataFrame]:
    """The table in runs of rows, one at least. Only delimited text and Parquet give several."""
    first = 1
    for part in _parts(path, encoding, separator, needed, has_options=True, in_parts=True):
        yield _tidy(part, path, first)
        first += len(part)


def column_types(path: Path) -> dict[str, pa.DataType]:
    """Only Parquet declares them. Where it is unreadable, reading it says so."""
    with suppress(*_UNREADABLE):
        if path.is_dir() or format_of(path) == "Parquet":
            return stored_types(path)
    return {}


def _parts(
    path: Path,
    encoding: str | None,
    separator: str | None,
    needed: Collection[str],
    has_options: bool,
    in_parts: bool,
) -> Iterator[pd.DataFrame]:
    kind = format_of(path)
    try:
        if not path.exists():
            raise HoldfastError(f"There is no file {path}.")
        if path.suffix.lower() == ".zip":
            raise HoldfastError(
                f"{path} is an archive. Unpack it, or compress the table with gzip."
            )
        if path.is_dir():
            kind = "Parquet"
        elif kind != "JSON Lines" and path.is_file() and path.stat().st_size == 0:
            raise no_content(path)
        if kind == "Parquet":
            _ignore(path, encoding=encoding, separator=separator)
            yield from read_parquet(path, in_parts)
        elif kind == "workbook":
            _ignore(path, encoding=encoding, separator=separator)
            yield read_workbook(path, needed)
        elif kind == "JSON Lines":
            _ignore(path, separator=separator)
            with _open(path, encoding) as file:
                yield _read_json_lines(file, path)
        else:
            with _open(path, encoding) as file:
                yield from read_delimited(file, path, separator, needed, kind == "TSV", in_parts)
    except UnicodeError as error:
        option = ", or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        raise HoldfastError(
            f"{path} is not {encoding or 'UTF-8'} text. If it is a workbook, Parquet or "
            "compressed, end its name in .xlsx, .parquet or .gz. Otherwise save it as "
            f"UTF-8{option * has_options}."
        ) from error
    except _UNREADABLE as error:
        raise HoldfastError(f"Cannot read {path} as a {kind} file: {error}") from error


def _open(path: Path, encoding: str | None) -> IO[str]:
    return (compressor(path) or open)(path, "rt", encoding=_codec(encoding), newline="")


def _json_records(file: IO[str], path: Path) -> Iterator[Any]:
    """One on each line, all in one array, or a single one over several lines."""
    lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
    for place, (number, line) in enumerate(lines):
        is_array = place == 0 and line.lstrip().startswith("[")
        is_whole = is_array or (place == 0 and line.strip() == "{")
        try:
            found = json.loads(line + file.read() if is_whole else line)
            yield from ({**record} for record in (found if is_array else [found]))
        except (json.JSONDecodeError, TypeError, RecursionError) as error:
            number += getattr(error, "lineno", 1) - 1 if is_whole else 0
            fault = (
                "part of a list of objects" if is_array else f"a JSON object: {line.strip()[:60]!r}"
            )
            raise HoldfastError(
                f"Line {number} of {path} is not {fault}. Write one object "
                "on each line, or one list of them."
            ) from error


def _read_json_lines(file: IO[str], path: Path) -> pd.DataFrame:
    records: list[dict[str, Any]] = []
    names: set[str] = set()
    for record in _json_records(file, path):
        records.append(record)
        names.update(record)
        check_width(len(names), path)
    if len(records) == 1 and all(isinstance(part, dict | list) for part in records[0].values()):
        raise HoldfastError(
            f"{path} is one JSON object of columns, and not JSON Lines. From pandas, write it with "
            "to_json(orient='records', lines=True)."
        )
    table = pd.DataFrame(records, dtype=object)
    note_decimal_mark(table, has_semicolons=False)
    return table


def _tidy(table: pd.DataFrame, path: Path, first_row: int) -> pd.DataFrame:
    table.columns = [str(name).strip() for name in table.columns]
    table.index = pd.RangeIndex(first_row, first_row + len(table), name="data row")
    named = [not re.fullmatch(r"(Unnamed: \d+)?", name) for name in table.columns]
    if all(named):
        return table
    warn(f"{path} has a column with no name, such as a row index. It is left out.")
    return table.loc[:, named]


def _codec(encoding: str | None) -> str:
    try:
        name = codecs.lookup(encoding or "utf-8").name
        b"".decode(name)  # refuses codecs such as hex, which do not give text
    except LookupError as error:
        raise HoldfastError(
            f"Unknown encoding {encoding!r}. Try utf-8, cp1252 or utf-16."
        ) from error
    return "utf-8-sig" if name == "utf-8" else name


def _ignore(path: Path, **options: str | None) -> None:
    for name, value in options.items():
        if value is not None:
            warn(f"--{name} has no effect on {path}.")
