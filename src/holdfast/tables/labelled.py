"""The labels and the row weights, from a file or from Python."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from holdfast.base.groups import MISSING, Floats
from holdfast.errors import HoldfastError, warn
from holdfast.tables.cells import (
    as_categories,
    common_twins,
    distinct,
    factorize,
    is_declared,
    is_numeric,
    likeness,
    place,
    refuse,
    refuse_na_among_codes,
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
from holdfast.tables.numerals import TRUTHS, are_answers, read_numeral, truth_of
from holdfast.tables.quantities import looks_numeric, read_numbers, to_numbers

# A few decimals may be grades or codes. More are a quantity, as they are in a typed file.
_MOST_DECIMAL_CLASSES = 10

_LONGEST_CODE = 3
_MAY_BE_NAMES, _COMMON_CLASS = ("na", "n/a", "null", "nat"), 0.05


def split_labels(table: pd.DataFrame, label: str) -> tuple[pd.DataFrame, pd.Series]:
    """A file's labelled rows, as the other columns and the labels."""
    table = respell(as_table(table), [label])
    require(table, [label], "is the label")
    table = table[labelled := are_labelled(table[label])]
    return table.drop(columns=label), _from_file(table[label], had_blanks=not labelled.all())


def are_labelled(labels: pd.Series, classes: Iterable[object] = ()) -> np.ndarray:
    """Which rows have a label. A word such as NA is one, if it is among a model's `classes`."""
    if labels.dtype.kind in "biuf":
        labelled = labels.notna().to_numpy()
    elif any(spelling(known) is None for known in classes):
        labelled = factorize(labels, as_written=True)[0] != MISSING
    else:
        codes, values = factorize(labels)
        labelled = codes != MISSING
        if not labelled.all() and not is_declared(labels):
            _refuse_word_among_names(labels, values)
    name = "label" if labels.name is None else repr(labels.name)
    if not labelled.any():
        raise HoldfastError(f"No row has a {name}: it is missing (NaN) in all of them.")
    if not labelled.all():
        first = place(labels, int(labelled.argmin()))
        warn(
            f"{(~labelled).sum()} of {len(labels)} rows have no {name} (the first is {first}) and "
            "are left out."
        )
    return labelled


def counting_weights(
    labels: pd.Series, weights: Floats | None, classes: Iterable[object] = ()
) -> Floats:
    """With 0 for a row that has no label."""
    found = are_labelled(labels, classes) * (1.0 if weights is None else weights)
    if not found.any():
        raise HoldfastError("Every row with a label has a weight of zero. Check the weights.")
    return found


def _refuse_word_among_names(labels: pd.Series, others: list[str]) -> None:
    """Beside numbers, or yes and no, NA is a blank. A common one beside names may be a class."""
    refuse_na_among_codes(labels)
    if others and all(v.casefold() in TRUTHS or read_numeral(v).is_number for v in others):
        return
    codes, values = factorize(labels, as_written=True)
    for code, value in enumerate(values):
        if others and value.casefold() in _MAY_BE_NAMES and (codes == code).mean() >= _COMMON_CLASS:
            raise HoldfastError(
                f"{value!r} is a common label, which may be a class or a missing value. Empty "
                f"those cells, or keep it as a class with {as_categories(labels.name or 'LABEL')}."
            )


def in_one_spelling(labels: pd.Series) -> pd.Series:
    """Each class of text as most of its rows have it. Yes and YES are one; AA and Aa may be two."""
    if is_declared(labels) or pd.api.types.infer_dtype(labels) != "string":
        return labels
    pair = common_twins(labels, likeness)
    if pair and len(pair[0]) <= _LONGEST_CODE and likeness(pair[0]) not in TRUTHS:
        raise HoldfastError(
            f"The labels {pair[0]!r} and {pair[1]!r} may be one class or two. Spell them alike, or "
            f"keep both with {as_categories(labels.name)}."
        )
    (of_row, cells), (codes, values) = distinct(labels), factorize(labels)
    if are_answers(values) and len(values) > 2:
        codes = pd.factorize(np.array([*map(truth_of, values), ""], object))[0][codes]
    cells, rows = cells.tolist(), np.bincount(of_row - MISSING)[1:]
    of_cell = dict(zip(of_row.tolist(), codes.tolist(), strict=True))
    commonest = {of_cell[cell]: cell for cell in np.lexsort((-np.arange(len(rows)), rows))}
    chosen = [cells[commonest[of_cell[cell]]] for cell in range(len(cells))]
    return labels if chosen == cells else labels.map(dict(zip(cells, chosen, strict=True)))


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
    codes, values = factorize(in_one_spelling(column))
    classes = pd.Series(values, dtype=object)
    if set(values) <= {"True", "False"}:
        classes = classes == "True"
    elif classes.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        classes = classes.astype(np.int64)
    labels = pd.Series(classes.to_numpy()[codes], index=column.index, name=column.name)
    labels.attrs = column.attrs
    return labels.astype("category") if is_declared(column) and classes.dtype == object else labels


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


def label_key(label: str) -> str:
    return likeness(spelling(label) or label)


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
        name = None

    weights = to_numbers(column)
    refuse(
        column, np.isnan(weights), "a missing weight. Fill it in, or write 0 to leave the row out"
    )
    refuse(column, weights < 0, "a negative weight. Write how many rows each one stands for")
    if not weights.any():
        raise HoldfastError(
            f"The weights in {column.name!r} are all zero. At least one must be above zero."
        )
    weights = weights / weights.max()
    copies = (own for own in named if _is_multiple(named[own], weights))
    return weights, name or next(copies, None)


def _is_multiple(column: pd.Series, weights: Floats) -> bool:
    if not is_numeric(column) or weights.min() == 1:
        return False
    numbers = column.to_numpy(float, na_value=np.nan)
    return bool(np.allclose(numbers, weights * numbers[weights.argmax()]) and numbers.any())
