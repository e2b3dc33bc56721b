"""Table files as DataFrames. Text formats stay text here: `values` decides what a cell means."""

import codecs
import gzip
import json
import re
import zlib
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from holdfast.errors import HoldfastError, warn
from holdfast.tables.formats import format_of, is_gzip
from holdfast.tables.sheets import read_delimited, under_header

MAX_COLUMNS = 20_000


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
        if path.suffix.lower() == ".zip":
            raise HoldfastError(
                f"{path} is an archive. Unpack it, or compress the table with gzip."
            )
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
            with _open(path, _codec(encoding)) as file:
                table = read_delimited(file, path, separator or default)
    except UnicodeError as error:
        raise HoldfastError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding "
            "cp1252 or --encoding utf-16, or save it as UTF-8."
        ) from error
    except (OSError, EOFError, zlib.error, pa.ArrowException, CalamineError) as error:
        raise HoldfastError(f"Cannot read {path} as a {kind} file: {error}") from error
    return _tidy(table, path)


def _open(path: Path, codec: str) -> IO[str]:
    opener = gzip.open if is_gzip(path) else open
    return opener(path, "rt", encoding=codec, newline="")


def _read_workbook(path: Path) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        sheets = workbook.sheet_names
        if len(sheets) > 1:
            warn(f"{path} has {len(sheets)} sheets. Only the first, {sheets[0]!r}, is read.")
        cells = pd.read_excel(workbook, header=None, dtype=object, na_filter=False)
    return under_header(cells, path)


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
    if len(records) == 1 and all(isinstance(part, dict | list) for part in records[0].values()):
        raise HoldfastError(
            f"{path} is one JSON object of columns, and not JSON Lines. From pandas, write it with "
            "to_json(orient='records', lines=True)."
        )
    return pd.DataFrame(records, dtype=object)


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


def _ignore(path: Path, **options: str | None) -> None:
    for name, value in options.items():
        if value is not None:
            warn(f"--{name} has no effect on {path}.")
