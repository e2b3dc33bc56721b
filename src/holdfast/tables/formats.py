"""Which format a file's name stands for, in reading and writing alike."""

from pathlib import Path

_SUFFIXES = {
    "TSV": (".tsv", ".tab"),
    "Parquet": (".parquet", ".pq"),
    "workbook": (".xlsx", ".xlsm", ".xls", ".ods"),
    "JSON Lines": (".jsonl", ".ndjson", ".json"),
}


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def format_of(path: Path) -> str:
    suffix = (path.with_suffix("") if is_gzip(path) else path).suffix.lower()
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes), "CSV")
