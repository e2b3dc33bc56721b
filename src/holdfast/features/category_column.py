"""A column of categories as features."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes
from holdfast.errors import listing, warn
from holdfast.tables.cells import (
    factorize,
    is_declared,
    likeness,
    positions,
    spelling,
    warn_of_lookalikes,
    warn_of_merged,
)
from holdfast.tables.dates import read_stamp
from holdfast.tables.numerals import TRUTHS, read_numeral

MAX_CATEGORIES = 10_000

# Up to this many, categories serve a quantity about as well as numbers do.
_HARMLESS_VALUES = 20
# Where training had no more values, one new one is worth a warning; and else a share of the rows.
_FEW_VALUES, _UNSEEN_SHARE = 50, 0.2
_VALUES_SAMPLED = 500
# Fewer values still draw a warning from this many on, if so few rows keep them from their kind.
_FEWEST_OF_A_QUANTITY, _STRAY_SHARE = 6, 0.02
_OTHER_ANSWERS = 3
# A number that stands by itself, unlike those of A12 and SKU-12.
_LONE_NUMBER = re.compile(r"(?<![\w-])0(?!-)")
_LONG_FLOAT = re.compile(r"-?\d+\.\d{9,}|-?\d(?:\.\d+)?e\+\d\d")


@dataclass(frozen=True)
class CategoryColumn:
    """One-hot. A blank has its own feature; a value unseen in training has none."""

    name: str
    values: list[str]
    flags_blanks: bool
    # Whether `values` covered nearly all training rows, so that new ones are a surprise.
    closed: bool
    # Those that training saw only once, where it saw few in all.
    rare: list[str] = field(default_factory=list)
    # Whether Y may stand for yes, and a float for the same one in another type.
    takes_synonyms: bool = True
    kind: Literal["category"] = "category"

    @classmethod
    def fit(cls, column: pd.Series) -> "CategoryColumn":
        codes, values = factorize(column)
        warn_of_lookalikes(column.name, values)
        if _are_answers(values) and not is_declared(column):
            warn_of_merged(column, _truth)
            codes = _merge_answers(codes, values)
        elif not is_declared(column):
            warn_of_merged(column)
            _warn_if_not_categories(str(column.name), values, codes)
        counts = np.bincount(codes[codes != MISSING], minlength=len(values))
        common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        kept = [values[code] for code in sorted(common) if counts[code] > 1]
        closed = bool(counts[common][counts[common] > 1].sum() > 0.9 * counts.sum())
        once = np.flatnonzero((counts == 1) & (len(values) <= _FEW_VALUES))
        rare, has_blanks = [values[code] for code in once], bool((codes == MISSING).any())
        return cls(str(column.name), kept, has_blanks, closed, rare)

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.values) + self.flags_blanks, 0

    def read(self, column: pd.Series) -> Codes:
        of_row, _, codes, blank = self._match(column)
        return np.where(blank & self.flags_blanks, len(self.values), codes)[of_row]

    def doubt(self, column: pd.Series, _: Codes) -> str | None:
        of_row, found, codes, blank = self._match(column)
        unseen = (codes == MISSING) & ~blank & (positions(found, self.rare) == MISSING)
        new = [found[code] for code in np.flatnonzero(unseen)]
        if respelt := _respelling(self.name, new, self.values):
            return respelt
        share, is_few = unseen[of_row].mean(), len(self.values) <= _FEW_VALUES
        if self.closed and self.values and share > (0 if is_few else _UNSEEN_SHARE):
            return (
                f"In {unseen[of_row].sum()} of {len(of_row)} rows, {self.name!r} has a value that "
                f"training never saw, such as {new[0]!r}. It saw {listing(self.values, 3)}."
            )
        words = [value for value in self.values if spelling(value) is None or value == "None"]
        if words and not self.flags_blanks and blank[of_row].any():
            return (
                f"{self.name!r} has blanks, where training had none but the value {words[0]!r}. "
                "pandas.read_csv takes that for a blank, unless keep_default_na=False."
            )
        return None

    def _match(self, column: pd.Series) -> tuple[Codes, list[str], Codes, np.ndarray]:
        """Each row's place among the column's values; those; their codes; and which are blank.

        NA is a blank unless training had it as a value.
        """
        of_row, found = factorize(column, as_written=True)
        codes = positions(found, self.values)
        blank = (codes == MISSING) & np.array([*(spelling(v) is None for v in found), True])
        if self.takes_synonyms and len(unseen := np.flatnonzero((codes == MISSING) & ~blank)):
            meaning = _truth if _are_answers(self.values) else _shortest
            meant = Counter(map(meaning, self.values))
            code_of = {meaning(value): code for code, value in enumerate(self.values)}
            for place in unseen:
                if meant[key := meaning(found[place])] == 1:
                    codes[place] = code_of[key]
        return of_row, found, codes, blank


def _truth(value: str) -> object:
    return TRUTHS.get(value.casefold(), value.casefold())


def _are_answers(values: list[str]) -> bool:
    """Yes and no, perhaps beside "unknown". Another letter or a number shows them to be codes."""
    words = {value.casefold() for value in values}
    truths, others = {TRUTHS[word] for word in words & TRUTHS.keys()}, words - TRUTHS.keys()
    are_codes = bool(words & {"t", "f"} and words & {"y", "n"})
    are_codes |= len(others) > _OTHER_ANSWERS or any(len(w) < 3 or w[0].isdigit() for w in others)
    # A box that is ticked, or else left blank.
    is_tick = truths == {1} and not others
    return is_tick or (truths == {0, 1} and not are_codes)


def _merge_answers(codes: Codes, values: list[str]) -> Codes:
    """Each yes takes the commonest spelling of yes, and each no that of no."""
    counts = np.bincount(codes[codes != MISSING])
    commonest = {_truth(values[code]): code for code in np.argsort(counts, kind="stable")}
    return np.array([*(commonest[_truth(value)] for value in values), MISSING])[codes]


def _shortest(value: str) -> str:
    """A float as it was written before its type lengthened or rounded it."""
    if not _LONG_FLOAT.fullmatch(value):
        return value
    if "e" in value:
        return str(int(float(value)))
    is_single = abs(float(value)) < 1e30 and float(np.float32(value)) == float(value)
    return str(np.float32(value)) if is_single else value


def _respelling(name: str, unseen: list[str], seen: list[str]) -> str | None:
    def key(value: str) -> str:
        return value.lstrip("0") if value.isdigit() else likeness(value)

    by_key = {key(value): value for value in seen} if unseen else {}
    for value in unseen:
        if twin := by_key.get(key(value)):
            hint = "Spreadsheets drop leading zeros unless the column is text."
            return (
                f"{name!r} has {value!r} where training had {twin!r}, and they count as different. "
                + (hint if value.isdigit() else "Spell it as in training.")
            )
    return None


def _has_strays(values: list[str], counts: Codes) -> bool:
    """Whether all but a very few rows are of one kind, and numbers in one unit."""

    def kind(value: str) -> object:
        numeral = read_numeral(value)
        return numeral.is_number, numeral.unit, read_stamp(value) is None

    usual = kind(values[counts.argmax()])
    strays = counts[[kind(value) != usual for value in values]].sum()
    return bool(0 < strays <= _STRAY_SHARE * counts.sum())


def _warn_if_not_categories(name: str, values: list[str], codes: Codes) -> None:
    rows, counts = len(codes), np.bincount(codes[codes != MISSING])
    if len(values) <= _HARMLESS_VALUES and not (
        len(values) > _FEWEST_OF_A_QUANTITY and _has_strays(values, counts)
    ):
        return
    sample = values[:: len(values) // _VALUES_SAMPLED + 1]
    numbers = sum(read_numeral(value).is_number for value in sample)
    dates = sum(read_stamp(value) is not None for value in sample)
    shapes = {re.sub(r"\d+", "0", value) for value in sample}
    settle = f"or pass --type {name}=category."
    if numbers > len(sample) / 2:
        warn(f"Column {name!r} {_why_not_numbers(name, values)}, {settle}")
    elif dates > len(sample) / 2:
        odd = next((value for value in values if read_stamp(value) is None), values[0])
        warn(
            f"Column {name!r} is mostly dates, but values like {odd!r} make it categories. Write "
            f"them like 2024-01-31 or leave them blank, {settle}"
        )
    elif len(shapes) < len(sample) / 3 and all(map(_LONE_NUMBER.search, shapes)):
        warn(
            f"Column {name!r} has values like {values[0]!r}, which are read as categories. If they "
            f"are quantities or dates, write them like 1234.5 or 2024-01-31; {settle}"
        )
    elif len(values) > rows / 2:
        warn(
            f"Column {name!r} has {len(values)} different values in {rows} rows, so it is of "
            "little use as categories. Name it with --text if it is prose, or with --drop."
        )


def _why_not_numbers(name: str, values: list[str]) -> str:
    numerals = {value: read_numeral(value) for value in values}
    if stray := [value for value, numeral in numerals.items() if not numeral.is_number]:
        return (
            f"is mostly numbers, but values like {stray[0]!r} make it categories. If it is a "
            "quantity, correct them or leave them blank"
        )
    if len(units := {numeral.unit: value for value, numeral in numerals.items()}) > 1:
        return (
            f"has units that differ, as in {listing(units.values(), 2)}, which make it categories. "
            "Convert them to one"
        )
    return (
        f"has leading zeros, as in {values[0]!r}, so it is read as categories. For a quantity, "
        f"pass --type {name}=number"
    )
