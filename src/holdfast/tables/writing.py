"""Predictions as a file."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from holdfast.base.files import replacing
from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError, listing, printable, warn
from holdfast.tables.cells import refuse
from holdfast.tables.formats import compressor, format_of

Types = Mapping[str, pa.DataType]

# What a spreadsheet would run as a formula, also behind the apostrophes that reading takes one of.
# A number, with any percent sign or currency, is harmless, and so is a lone sign.
_FORMULA = re.compile(r"(?![+-][$€£¥]?[\d.,]*+(?:[eE][+-]?\d+)?%?$)'*\s*[=+\-@]")
_OF_A_MODEL = re.compile(r"model\.json|.*\.safetensors")


def prediction_table(
    scores: Floats,
    decisions: np.ndarray,
    classes: np.ndarray | None,
    sets: pd.DataFrame,
    copied: pd.DataFrame,
) -> pd.DataFrame:
    """Decisions as codes into `classes`, with the probabilities; or else a regression's numbers.

    The `copied` columns of the input come first, and any `sets` or intervals last.
    """
    if classes is None:
        table = pd.DataFrame({"prediction": decisions})
    else:
        table = pd.DataFrame(scores, columns=[f"probability_{name}" for name in classes])
        table.insert(0, "prediction", classes[decisions])
    table = table.assign(**sets)
    if clash := [name for name in copied if name in table]:
        raise HoldfastError(f"The output has its own column {listing(clash)}. Rename the input's.")
    return pd.concat([copied.reset_index(drop=True), table], axis=1)


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Before the work is done."""
    for source in inputs:
        with suppress(OSError):
            if source.resolve() in path.resolve().parents or path.samefile(source):
                raise HoldfastError(
                    f"--out would overwrite or add to {source}, which is an input. Choose another "
                    "name."
                )
    if _OF_A_MODEL.fullmatch(path.name.lower()):
        raise HoldfastError(f"{path} is a name that saved models use. Choose another for --out.")
    kind = format_of(path)
    if kind == "workbook" or (kind == "Parquet" and compressor(path)):
        raise HoldfastError(f"Cannot write {path}. Use .csv, .tsv, .parquet or .jsonl.")


def write_table(table: pd.DataFrame, path: Path | None) -> None:
    write_parts([table], path, {})


def write_parts(parts: Iterable[pd.DataFrame], path: Path | None, types: Types) -> None:
    """In one step, in the format that the suffix names. With no path, CSV on standard output.

    `types` are those that columns had in the input, which one part's values may not show.
    """
    if path is None:
        shown = (table.map(_shown).rename(columns=_shown) for table in parts)
        _write(shown if sys.stdout.isatty() else parts, "CSV", sys.stdout.buffer, types)
        sys.stdout.flush()
        return
    packer = compressor(path)
    try:
        with replacing(path) as file, packer(file, "wb") if packer else nullcontext(file) as packed:
            _write(parts, format_of(path), packed, types)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HoldfastError(f"Cannot write {path}: {error.strerror or error}.") from error


def inert(text: str) -> str:
    """With an apostrophe before it, if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) else text


def _shown(cell: Any) -> Any:
    return printable(cell) if isinstance(cell, str) else cell


def _write(parts: Iterable[pd.DataFrame], kind: str, file: IO[bytes], types: Types) -> None:
    if kind == "Parquet":
        _write_parquet((_as_arrow(table, types) for table in parts), file)
        return
    for number, table in enumerate(parts):
        for name in [name for name in table if table[name].dtype == object]:
            is_binary = table[name].map(lambda cell: isinstance(cell, bytes)).to_numpy(bool)
            refuse(table[name], is_binary, "which is binary. Write it to a .parquet file")
        if kind == "JSON Lines":
            # pandas' own writer rounds floats and times.
            records = table.astype(object).where(table.notna(), None).to_dict("records")
            file.writelines(f"{json.dumps(row, default=_as_json)}\n".encode() for row in records)
        else:
            _write_delimited(table, "\t" if kind == "TSV" else ",", file, header=not number)


def _as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _as_arrow(table: pd.DataFrame, types: Types) -> pa.Table:
    # pandas holds decimals, dates and lists as objects, whose type would be guessed anew.
    known = {n: types[n] for n in table if n in types and table[n].dtype == object}
    rest = table.drop(columns=list(known))
    # A column of a workbook may hold text beside numbers, which one of Parquet cannot.
    mixed = [n for n in rest if pd.api.types.infer_dtype(rest[n]) in ("mixed", "mixed-integer")]
    found = pa.Table.from_pandas(rest.astype(dict.fromkeys(mixed, "string")), preserve_index=False)
    for name, kind in known.items():
        found = found.append_column(name, pa.array(table[name], kind))
    return found.select(list(table))


def _write_parquet(parts: Iterator[pa.Table], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(parts)
    schema = pa.schema(map(_roomy, first.schema), first.schema.metadata)
    with ParquetWriter(file, schema) as writer:
        for part in chain([first], parts):
            writer.write_table(part.cast(schema))


def _roomy(field: pa.Field) -> pa.Field:
    """A later part may have values where the first has none, or more categories."""
    if pa.types.is_dictionary(kind := field.type):
        return field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    return field.with_type(pa.large_string()) if pa.types.is_null(kind) else field


def _write_delimited(table: pd.DataFrame, separator: str, file: IO[bytes], header: bool) -> None:
    worded = table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz", "timedelta"])
    texts = {cell for name in worded for cell in worded[name].tolist() if isinstance(cell, str)}
    texts.update(table.columns)
    if risky := sorted(filter(_FORMULA.match, texts)):
        warn(
            f"A spreadsheet would take {listing(risky, 3)} for a formula, so an apostrophe is "
            "written before it, which holdfast takes off again. For other programs, use --out with "
            ".parquet or .jsonl."
        )
        safe = worded.astype(object).map(lambda c: inert(c) if isinstance(c, str) else c)
        table = table.assign(**safe).rename(columns=inert)
    # Python's writer leaves a lone carriage return unquoted.
    quoting = csv.QUOTE_NONNUMERIC if any("\r" in text for text in texts) else csv.QUOTE_MINIMAL
    table.to_csv(file, sep=separator, header=header, index=False, quoting=quoting, mode="wb")
