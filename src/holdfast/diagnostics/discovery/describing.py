"""What sets a group's rows apart, in terms that a person can judge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, group_rows
from holdfast.diagnostics.words import Presence, association
from holdfast.errors import rounded
from holdfast.features.columns import Column
from holdfast.features.number_column import NumberColumn
from holdfast.tables.values import factorize

_COLUMNS, _WORDS, _EXAMPLES = 4, 10, 12
_LEAST_CORRELATION, _SURE = 0.2, 5.0


class Group(NamedTuple):
    name: str
    rows: int
    # Each class's share of them.
    classes: dict[str, float]
    # Values of columns, or words, the most telling first.
    marks: list[str]
    # Texts or paths of images.
    examples: list[str]


def telling_columns(
    table: pd.DataFrame, columns: Sequence[Column], inside: np.ndarray
) -> list[str]:
    found = [
        _telling_number(column, table[column.name], inside)
        if isinstance(column, NumberColumn)
        else _telling_value(table[column.name], inside)
        for column in columns
    ]
    found.sort(key=lambda entry: -entry[0])
    return [text for strength, text in found[:_COLUMNS] if strength >= _LEAST_CORRELATION]


def _telling_number(
    column: NumberColumn, cells: pd.Series, inside: np.ndarray
) -> tuple[float, str]:
    numbers = column.read(cells)
    known = ~np.isnan(numbers)
    own, rest = numbers[known & inside], numbers[known & ~inside]
    if not (len(own) and len(rest) and numbers[known].std()):
        return 0.0, ""
    strength = abs(own.mean() - rest.mean()) * inside[known].std() / numbers[known].std()
    # A few filled cells may differ by chance, and say nothing of the other rows.
    strength *= known.mean() ** 0.5
    here, elsewhere = rounded(own.mean()), rounded(rest.mean())
    return strength, f"{column.name} averages {here} ({elsewhere} elsewhere)"


def _telling_value(cells: pd.Series, inside: np.ndarray) -> tuple[float, str]:
    """The value that parts the rows best, whether the group has it or lacks it."""
    codes, values = factorize(cells)
    every, own, rest = (
        np.bincount(some - MISSING, minlength=len(values) + 1) / len(some)
        for some in (codes, codes[inside], codes[~inside])
    )
    strength = abs(own - rest) * inside.std() / np.sqrt(every * (1 - every)).clip(min=1e-9)
    # Of two values that tell the same, name the one that the group has.
    best = int((strength + 1e-9 * own).argmax())
    value = ["blank", *values][best]
    text = f"{cells.name} is {value} in {own[best]:.0%} ({rest[best]:.0%} elsewhere)"
    return strength[best], text


def telling_words(presence: Presence, inside: np.ndarray, y: Codes) -> list[str]:
    """Those that tell the group within a class too come before the label's own words."""
    target = inside[:, None].astype(float)
    scores = (association(presence.matrix, target) + association(presence.matrix, target, y))[:, 0]
    order = np.argsort(-scores, kind="stable")[:_WORDS]
    return [presence.words[place] for place in order if scores[place] > _SURE]


def examples(cells: pd.Series, inside: np.ndarray, y: Codes) -> list[str]:
    """At random, from each class in turn, so that what they share is not the label."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(inside & cells.notna().to_numpy()))
    turn = np.zeros(len(rows))
    for places in group_rows(y[rows]):
        turn[places] = np.arange(len(places))
    return [str(cell) for cell in cells.iloc[rows[np.argsort(turn, kind="stable")[:_EXAMPLES]]]]
