"""Table files as DataFrames. Text formats stay text here: `values` decides what a cell means."""

import codecs
import json
import re
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv
from python_calamine import CalamineError

from holdfast.errors import HoldfastError, listing, warn

MAX_COLUMNS = 20_000

_COMPRESSED = (".gz", ".bz2", ".zst")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_HEADER_HINT = "The first line must hold the column names, with no title above it."


def read_table(
    path: Path, encoding: str | None = None, separator: str | None = None
) -> pd.DataFrame:
    """Read the format that the suffix names; anything unknown is taken for CSV."""
    suffix = (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix.lower()
    try:
        if path.is_dir() or not path.exists():
            raise HoldfastError(f"There is no file {path}.")
        if path.is_file() and path.stat().st_size == 0:
            raise HoldfastError(f"{path} is empty. It needs a line of column names, then rows.")
        if suffix in (".parquet", ".pq"):
            _ignore(path, encoding=encoding, separator=separator)
            table = _read_parquet(path)
        elif suffix in _WORKBOOKS:
            _ignore(path, encoding=encoding, separator=separator)
            table = _read_workbook(path)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            _ignore(path, separator=separator)
            table = _read_json_lines(path, _codec(encoding))
        else:
            default = "\t" if suffix in (".tsv", ".tab") else ","
            table = _read_delimited(path, _codec(encoding), _separator(separator or default))
    except UnicodeError as error:
        raise HoldfastError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding "
            "cp1252 or --encoding utf-16, or save it as UTF-8."
        ) from error
    except (OSError, pa.ArrowException, CalamineError) as error:
        raise HoldfastError(f"Cannot read {path} as a {suffix or 'CSV'} file: {error}") from error
    return _tidy(table, path)


def _read_delimited(path: Path, codec: str, separator: str) -> pd.DataFrame:
    ragged: list[csv.InvalidRow] = []

    def note(row: csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}"):
            ragged.append(row)
        return "error" if ragged else "skip"

    try:
        table = csv.read_csv(
            path,
            csv.ReadOptions(
                autogenerate_column_names=True, encoding=codec, use_threads=False, block_size=2**24
            ),
            csv.ParseOptions(separator, newlines_in_values=True, invalid_row_handler=note),
            csv.ConvertOptions(column_types={f"f{n}": pa.string() for n in range(MAX_COLUMNS)}),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        raise HoldfastError(
            f"Row {row.number} of {path} has {row.actual_columns} fields where the first has "
            f"{row.expected_columns}: {row.text[:60]!r}. {_HEADER_HINT} Values that contain the "
            "separator need quotes. If the separator is another, name it, as in --separator ';' "
            "or --separator tab."
        ) from error
    header = str(table[0][0])
    for other, option in _SEPARATORS.items():
        if table.num_columns == 1 and other != separator and other in header:
            raise HoldfastError(
                f"{path} reads as one column, {header[:60]!r}. Pass --separator {option}."
            )
    return _under_header(table.to_pandas(), path)


def _read_workbook(path: Path) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        sheets = workbook.sheet_names
        if len(sheets) > 1:
            warn(f"{path} has {len(sheets)} sheets. Only the first, {sheets[0]!r}, is read.")
        cells = workbook.parse(0, header=None, dtype=object, na_filter=False)
    return _under_header(cells, path)


def _read_parquet(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    named = [name for name in table.index.names if name is not None and name not in table]
    return table.reset_index(named) if named else table


def _read_json_lines(path: Path, codec: str) -> pd.DataFrame:
    records = []
    with pa.input_stream(path) as stream:
        lines = stream.read().decode(codec).split("\n")
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                records.append({**json.loads(line)})
        except (json.JSONDecodeError, TypeError) as error:
            raise HoldfastError(
                f"Line {number} of {path} is not a JSON object: {line[:60]!r}. "
                "JSON Lines has one object on each line."
            ) from error
    return pd.DataFrame(records, dtype=object)


def _under_header(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    filled = _filled(cells)
    if not filled.any(axis=None):
        raise HoldfastError(f"{path} is empty. It needs a line of column names, then rows.")
    first = int(filled.any(axis=1).argmax())
    if 2 * filled.iloc[first].sum() < filled.any().sum():
        names = listing(cells.iloc[first][filled.iloc[first]])
        raise HoldfastError(f"Most columns of {path} have no name, only {names}. {_HEADER_HINT}")
    return cells.iloc[first + 1 :].set_axis([str(name) for name in cells.iloc[first]], axis=1)


def _tidy(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Drop the padding that spreadsheets leave. Inner empty rows stay, to keep row numbers."""
    if table.shape[1] > MAX_COLUMNS:
        raise HoldfastError(f"{path} has {table.shape[1]} columns; the limit is {MAX_COLUMNS}.")
    table = table.set_axis([str(name).strip() for name in table.columns], axis=1)
    filled = _filled(table)
    nameless = [bool(re.fullmatch(r"(Unnamed: \d+)?", name)) for name in table.columns]
    if filled.loc[:, nameless].any(axis=None):
        warn(f"{path} has a column with no name, such as a row index. It is left out.")
    used_rows = filled.any(axis=1).to_numpy().nonzero()[0]
    if len(used_rows) == 0:
        raise HoldfastError(f"{path} has no rows of data, only column names.")
    table = table.iloc[: used_rows[-1] + 1, [not flag for flag in nameless]]
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="data row"))


def _filled(table: pd.DataFrame) -> pd.DataFrame:
    return table.notna() & table.apply(lambda column: column.astype(str).str.strip() != "")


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
