"""The labels and the row weights, from a file or from Python."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from holdfast.base.groups import MISSING, Floats
from holdfast.errors import HoldfastError, warn
from holdfast.tables.cells import (
    factorize,
    first_alike,
    first_of,
    is_declared,
    is_numeric,
    place,
    refuse,
    spelling,
)
from holdfast.tables.inputs import (
    Table,
    as_pandas,
    as_series,
    as_table,
    loose,
    on_host,
    require,
    respell,
)
from holdfast.tables.quantities import looks_numeric, read_numbers, to_numbers

# A few decimals may be grades or codes. More are a quantity, as they are in a typed file.
_MOST_DECIMAL_CLASSES = 10
_FEWEST_ROWS_FOR_OUTLIER = 20
# A label is wild if it lies this many times farther out than any other.
_WILD = 20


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
    return table.drop(columns=label), _from_file(table[label], had_blanks=not labelled.all())


def _from_file(column: pd.Series, had_blanks: bool) -> pd.Series:
    """Labels as the file means them: one spelling for each class, and numbers as numbers."""
    # Blanks turn whole numbers into floats.
    if is_numeric(column) and not had_blanks and not (to_numbers(column) % 1).any():
        return column
    codes, values = factorize(column)
    if len(values) > _MOST_DECIMAL_CLASSES and not is_declared(column) and looks_numeric(column):
        numbers, notation = read_numbers(column)
        # As a class, 1.000 is spelt 1, which would lose a thousand.
        is_grouped = notation.mark == "," and "." in "".join(values)
        if (numbers % 1).any() or is_grouped:
            return pd.Series(numbers, index=column.index, name=column.name)
    if not is_declared(column):
        warn_of_twins(column.unique(), "are taken for one class")
    classes = pd.Series(values, dtype=object)
    if set(values) <= {"True", "False"}:
        classes = classes == "True"
    elif classes.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        classes = classes.astype(np.int64)
    labels = pd.Series(classes.to_numpy()[codes], index=column.index, name=column.name)
    labels.attrs = column.attrs
    return labels


def as_labels(y: Any, rows: int) -> pd.Series:
    """A Series of the labels, named as `y` is, if it has a name."""
    if y is None:
        raise HoldfastError("This requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise HoldfastError(f"y takes the labels, not their column's name. Pass X[{y!r}].")
    if isinstance(y := as_pandas(y), pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    # NumPy would turn a NaN among strings into the class "nan".
    if isinstance(y, pd.api.extensions.ExtensionArray) or (isinstance(y, list) and np.ndim(y) == 1):
        y = pd.Series(y)
    if not isinstance(y, pd.Series):
        array = column_or_1d(on_host(y), warn=True)
        y = pd.Series(array, dtype=object if array.dtype.kind in "OSU" else None)
    if len(y) != rows:
        raise HoldfastError(f"X has {rows} rows, but y has {len(y)} labels.")
    return y


def warn_of_twins(labels: Iterable[object], fate: str) -> None:
    if (pair := first_alike(map(str, labels), label_key)) is not None:
        warn(f"The labels {pair[0]!r} and {pair[1]!r} differ only in spelling. They {fate}.")


def warn_of_wild_label(labels: pd.Series, numbers: Floats) -> None:
    """Squared error lets one total, or one placeholder such as 99999, spoil a regression."""
    distance = abs(numbers - np.median(numbers))
    wildest = numbers == numbers[distance.argmax()]
    rest = numbers[~wildest]
    if len(rest) < _FEWEST_ROWS_FOR_OUTLIER or rest.min() == rest.max():
        return
    is_sum = wildest.sum() == 1 and np.isclose(numbers[wildest][0], rest.sum(), rtol=1e-3)
    if is_sum and distance.max() > 3 * distance[~wildest].max():
        warn(f"{first_of(labels, wildest)}, the sum of the other labels. Delete a row of totals.")
    elif wildest.mean() < 0.05 and distance.max() > _WILD * distance[~wildest].max():
        warn(
            f"{first_of(labels, wildest)}, far beyond all other labels, so it will rule the fit. "
            "If it is a total or a placeholder, leave such rows out."
        )


def label_key(label: str) -> str:
    return (spelling(label) or label).casefold()


def read_weights(sample_weight: Any, table: Table) -> tuple[Floats | None, str | None]:
    """From values or a column's name. And the column of the table that holds them, if one does."""
    if sample_weight is None:
        return None, None
    named = table if isinstance(table, pd.DataFrame) else pd.DataFrame()
    if isinstance(name := sample_weight, str):
        require(found := respell(named, [name]), [name], "is named as the weight")
        column = found[name]
        name = next((own for own in named.columns if loose(own) == loose(name)), None)
    else:
        column = as_series(sample_weight, "sample_weight", table.shape[0])
        name = getattr(sample_weight, "name", None)
        is_copy = name in named and np.array_equal(named[name].astype(str), column.astype(str))
        name = name if is_copy else None
    weights = to_numbers(column)
    refuse(column, np.isnan(weights), "a blank weight. Fill it in, or write 0 to leave the row out")
    refuse(column, weights < 0, "a negative weight. Write how many rows each one stands for")
    if not weights.any():
        raise HoldfastError(
            f"The weights in {column.name!r} are all zero. At least one must be above zero."
        )
    return weights / weights.max(), name
