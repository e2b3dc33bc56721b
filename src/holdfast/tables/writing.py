"""Predictions as a file."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError, listing, warn
from holdfast.tables.formats import format_of, is_gzip

# What a spreadsheet would run as a formula. A number or a lone sign is harmless.
_FORMULA = re.compile(r"(?![+-][\d.]*$)\s*[=+\-@]")


def write_predictions(
    scores: Floats, decisions: np.ndarray, classes: np.ndarray | None, path: Path | None
) -> None:
    """Decisions as codes into `classes`, with the probabilities; or else a regression's numbers.

    In the format that the suffix names, or else as CSV. With no path, to standard output.
    """
    kind = "CSV" if path is None else format_of(path)
    if kind == "workbook" or (kind == "Parquet" and path is not None and is_gzip(path)):
        raise HoldfastError(f"Cannot write {path}. Use .csv, .tsv, .parquet or .jsonl.")
    exact = kind in ("Parquet", "JSON Lines")
    compression = "gzip" if path is not None and is_gzip(path) else None
    if classes is None:
        table = pd.DataFrame({"prediction": decisions})
    else:
        table = pd.DataFrame(scores, columns=[f"probability_{name}" for name in classes])
        table.insert(0, "prediction", (classes if exact else _inert_classes(classes))[decisions])
    try:
        if kind == "Parquet":
            table.to_parquet(path, index=False)
        elif exact:
            table.to_json(
                path, orient="records", lines=True, double_precision=15, compression=compression
            )
        else:
            separator = "\t" if kind == "TSV" else ","
            table.to_csv(
                path or sys.stdout.buffer, sep=separator, index=False, compression=compression
            )
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HoldfastError(f"Cannot write {path}: {error.strerror or error}.") from error


def inert(text: str) -> str:
    """With an apostrophe before it, if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def _inert_classes(classes: np.ndarray) -> np.ndarray:
    risky = [name for name in classes if isinstance(name, str) and _FORMULA.match(name)]
    if not risky:
        return classes
    warn(
        f"A spreadsheet would take {listing(risky)} for a formula, so an apostrophe is written "
        "before it. For the exact values, use --out with .parquet or .jsonl."
    )
    return np.array([inert(name) if name in risky else name for name in classes], dtype=object)
