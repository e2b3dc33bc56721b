"""Predictions as a file."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from holdfast.errors import HoldfastError, listing, warn
from holdfast.groups import Floats

# What a spreadsheet would run as a formula. A number or a lone sign is harmless.
_FORMULA = re.compile(r"(?![+-][\d.]*$)\s*[=+\-@]")


def write_predictions(probabilities: Floats, classes: np.ndarray, path: Path | None) -> None:
    """In the format that the suffix names, or else as CSV. With no path, to standard output."""
    suffix = "" if path is None else path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise HoldfastError(f"Cannot write {path}. Use .csv, .tsv, .parquet or .jsonl.")
    exact = suffix in (".parquet", ".pq", ".jsonl", ".ndjson", ".json")
    table = pd.DataFrame(probabilities, columns=[f"probability_{name}" for name in classes])
    table.insert(0, "prediction", (classes if exact else _inert(classes))[probabilities.argmax(1)])
    try:
        if suffix in (".parquet", ".pq"):
            table.to_parquet(path, index=False)
        elif exact:
            table.to_json(
                path, orient="records", lines=True, force_ascii=False, double_precision=15
            )
        else:
            table.to_csv(
                path or sys.stdout.buffer, sep="\t" if suffix == ".tsv" else ",", index=False
            )
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HoldfastError(f"Cannot write {path}: {error.strerror or error}.") from error


def _inert(classes: np.ndarray) -> np.ndarray:
    risky = [name for name in classes if isinstance(name, str) and _FORMULA.match(name)]
    if not risky:
        return classes
    warn(
        f"A spreadsheet would take {listing(risky)} for a formula, so an apostrophe is written "
        "before it. For the exact values, use --out with .parquet or .jsonl."
    )
    return np.array([f"'{name}" if name in risky else name for name in classes], dtype=object)
