"""A Parquet file, or a folder of them with any columns that the names of its subfolders hold."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from holdfast.errors import HoldfastError
from holdfast.tables.inputs import with_whole_numbers
from holdfast.tables.sheets import check_width, rows_in_a_part

# What a cell is taken to weigh, as text.
_CHARACTERS_IN_A_CELL = 8

_DASKS_INDEX = "__null_dask_index__"
_TABLE_LOGS = ("_delta_log", ".hoodie")


def read_parquet(path: Path, in_parts: bool) -> Iterator[pd.DataFrame]:
    files = _dataset(path)
    size, rows = rows_in_a_part(_CHARACTERS_IN_A_CELL * len(files.schema)), files.count_rows()
    if not in_parts or rows <= size:
        yield _as_frame(files.to_table())
        return
    ranges, start = _named_ranges(files.schema, rows), 0
    for content in _parts(files, size):
        table, end = _as_frame(content), start + len(content)
        yield table.assign(**{n: own[start:end] for n, own in ranges.items() if n not in table})
        start = end


def stored_types(path: Path) -> dict[str, pa.DataType]:
    return {field.name.strip(): field.type for field in _dataset(path).schema}


def _dataset(path: Path) -> Any:
    from pyarrow import dataset

    if any((path / log).is_dir() for log in _TABLE_LOGS) or any(path.glob("metadata/*.avro")):
        raise HoldfastError(
            f"{path} is a Delta, Hudi or Iceberg table, whose files also hold removed rows. "
            "Export its current rows to Parquet."
        )
    files = dataset.dataset(path, format="parquet")
    if not files.files:
        raise HoldfastError(f"{path} is a folder with no Parquet files. Name a table.")
    # One file may have a column that the first lacks, or has only blanks in.
    schemas = [files.schema, *(file.physical_schema for file in files.get_fragments())]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    check_width(len(schema), path)
    # The names of folders are text, in which 01 need not be 1. polars has them in the files too.
    folders = Path(files.files[0]).parent.parts[len(path.parts) :]
    keys = [unquote(name.partition("=")[0]) for name in folders if "=" in name]
    keyed = pa.schema([(key, pa.string()) for key in keys if key not in schema.names])
    return dataset.dataset(
        sorted(files.files, key=_by_number),
        pa.unify_schemas([schema, keyed]),
        "parquet",
        partitioning=dataset.HivePartitioning(keyed),
        partition_base_dir=str(path),
    )


def _by_number(name: str) -> list[int | str]:
    """So that Dask's part.2 comes before its part.10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name))]


def _parts(files: Any, size: int) -> Iterator[pa.Table]:
    """A row group at a time, since a scan of them all runs far ahead of a slow consumer."""
    held, rows = [], 0
    for file in files.get_fragments():
        for group in file.split_by_row_group():
            for batch in group.to_batches(files.schema, batch_size=size, batch_readahead=1):
                held.append(batch)
                if (rows := rows + len(batch)) >= size:
                    joined = pa.Table.from_batches(held)
                    yield joined[:size]
                    held, rows = joined[size:].to_batches(), rows - size
    if rows:
        yield pa.Table.from_batches(held)


def _named_ranges(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas keeps an index that counts evenly as a note, which fits only the whole table."""
    notes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {
        note["name"]: range(note["start"], note["stop"], note["step"])
        for note in notes
        if isinstance(note, dict) and note["name"] not in (None, _DASKS_INDEX)
    }
    return {name: numbers for name, numbers in ranges.items() if len(numbers) == rows}


def _as_frame(content: pa.Table) -> pd.DataFrame:
    try:
        table = content.to_pandas()
    except TypeError:
        # pandas notes types in the file that it cannot read back, such as Arrow's lists.
        content = content.drop_columns([n for n in content.column_names if "__index_level_" in n])
        table = content.to_pandas(ignore_metadata=True)
    table = with_whole_numbers(table, content)
    named = [name for name in table.index.names if name not in (None, _DASKS_INDEX, *table)]
    return table.reset_index(named) if named else table
