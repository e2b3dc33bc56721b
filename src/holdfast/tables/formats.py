"""Which format a file's name stands for, in reading and writing alike."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

_SUFFIXES = {
    "TSV": (".tsv", ".tab"),
    "Parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".ods"),
    "JSON Lines": (".jsonl", ".ndjson", ".json"),
}
_COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# How the files that are not text begin, and what to call them.
_SIGNATURES = {
    b"PK\x03\x04": "a workbook or a zip archive. End its name in .xlsx or .ods, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. End its name in .xls",
    b"PAR1": "a Parquet file. End its name in .parquet",
    b"\x1f\x8b": "compressed. Add .gz to its name",
    b"BZh9": "compressed. Add .bz2 to its name",
    b"\xfd7zXZ": "compressed. Add .xz to its name",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it",
    b"$FL2@(#)": "a file of SPSS. Export it as CSV",
    b"<stata_d": "a file of Stata. Export it as CSV",
    b"ARROW1\0": "a Feather file. Save it as Parquet",
    b"SQLite f": "a database. Export the table as CSV",
}


def compressor(path: Path) -> Callable[..., IO[Any]] | None:
    """What opens the file, if its name says that it is compressed."""
    return _COMPRESSORS.get(path.suffix.lower())


def format_of(path: Path) -> str:
    suffix = (path.with_suffix("") if compressor(path) else path).suffix.lower()
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), "CSV")


def true_format(path: Path) -> str | None:
    """What a file is that has the name of a text format but is none, and the remedy."""
    if compressor(path) or not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(8)
    return next((what for mark, what in _SIGNATURES.items() if start.startswith(mark)), None)
