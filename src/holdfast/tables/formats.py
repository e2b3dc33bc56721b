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


def compressor(path: Path) -> Callable[..., IO[Any]] | None:
    """What opens the file, if its name says that it is compressed."""
    return _COMPRESSORS.get(path.suffix.lower())


def format_of(path: Path) -> str:
    suffix = (path.with_suffix("") if compressor(path) else path).suffix.lower()
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), "CSV")
