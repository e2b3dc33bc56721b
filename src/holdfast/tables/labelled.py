"""The label column of a file, where blanks and stray spellings are to be expected."""

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING
from holdfast.errors import HoldfastError, warn
from holdfast.metrics.labels import warn_of_twins
from holdfast.tables.inputs import as_table, require, respell
from holdfast.tables.values import factorize, is_numeric, looks_numeric, place, spelling, to_numbers

# A few decimals may be grades or codes. More are a quantity, as they are in a typed file.
_MOST_DECIMAL_CLASSES = 10


def split_labels(table: pd.DataFrame, label: str) -> tuple[pd.DataFrame, pd.Series]:
    """A file's labelled rows, as the other columns and the labels."""
    table = respell(as_table(table), [label])
    require(table, [label], "is the label")
    labelled = factorize(table[label])[0] != MISSING
    if not labelled.any():
        raise HoldfastError(f"The label {label!r} is blank in every row.")
    unlabelled = table[~labelled].map(spelling).notna().any(axis=1)
    if unlabelled.any():
        warn(
            f"{unlabelled.sum()} of {len(table)} rows have no {label!r} (the first is "
            f"{place(unlabelled, int(unlabelled.argmax()))}) and are left out."
        )
    table = table[labelled]
    return table.drop(columns=label), _from_file(table[label])


def _from_file(column: pd.Series) -> pd.Series:
    """Labels as the file means them: one spelling for each class, and numbers as numbers."""
    if is_numeric(column):
        return column
    if looks_numeric(column) and len(factorize(column)[1]) > _MOST_DECIMAL_CLASSES:
        numbers = to_numbers(column)
        if (numbers % 1).any():
            return pd.Series(numbers, index=column.index, name=column.name)
    warn_of_twins(column.unique(), "are taken for one class")
    codes, values = factorize(column)
    classes = pd.Series(values, dtype=object)
    if set(values) <= {"True", "False"}:
        classes = classes == "True"
    elif classes.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        classes = classes.astype(np.int64)
    return pd.Series(classes.to_numpy()[codes], index=column.index, name=column.name)
