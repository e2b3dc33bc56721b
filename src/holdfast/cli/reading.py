"""A command's table, with its image paths made to work from here."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from holdfast.features.embedded import items_of
from holdfast.tables.inputs import respell
from holdfast.tables.labelled import split_labels
from holdfast.tables.reading import read_table


def read_rows(
    path: Path, images: Sequence[str] | None, encoding: str | None, separator: str | None
) -> pd.DataFrame:
    table = respell(read_table(path, encoding, separator), images or [])
    for name in set(images or []) & set(table.columns[~table.columns.duplicated(keep=False)]):
        table[name] = [item and str(path.parent / item) for item in items_of(table[name], "image")]
    return table


def read_labelled(
    path: Path,
    label: str,
    images: Sequence[str] | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> tuple[pd.DataFrame, pd.Series]:
    return split_labels(read_rows(path, images, encoding, separator), label)
