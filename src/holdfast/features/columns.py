"""Fitted transforms from one column to numeric features. All their state is plain JSON.

Each `read`s a column by what it learned in training. From that come *basic* features, which a
textbook linear model would get, and *extra* ones; `widths` counts both. Trees get *raw* ones
instead. A column's `doubt` says how new rows are unlike training's.
"""

import pandas as pd

from holdfast.features.category_column import CategoryColumn
from holdfast.features.date_column import DateColumn
from holdfast.features.embedded import EmbeddedColumn
from holdfast.features.number_column import NumberColumn
from holdfast.features.text import TextColumn
from holdfast.tables.dates import ISO, date_format
from holdfast.tables.kinds import as_kind, inferred_kind

Column = NumberColumn | CategoryColumn | DateColumn | TextColumn | EmbeddedColumn
# Those whose features a `FeaturePlan` computes. The others `encode` their own.
PlainColumn = NumberColumn | CategoryColumn | DateColumn


def fit_column(column: pd.Series, curved: bool, kind: str | None = None) -> Column:
    """Fit the transform of a kind, or else the one that suits the column's values."""
    match kind or inferred_kind(column):
        case "number":
            return NumberColumn.fit(column, curved)
        case "date":
            return DateColumn.fit(column, date_format(column) or ISO)
    return CategoryColumn.fit(as_kind(column, kind))
