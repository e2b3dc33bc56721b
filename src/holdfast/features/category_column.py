"""A column of categories as features."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes
from holdfast.errors import listing, warn
from holdfast.tables.cells import (
    as_categories,
    factorize,
    is_declared,
    likeness,
    positions,
    refuse,
    spelling,
)
from holdfast.tables.dates import read_stamp
from holdfast.tables.numerals import are_answers, read_numeral, truth_of

MAX_CATEGORIES = 10_000

# Up to this many, categories serve a quantity about as well as numbers do.
_HARMLESS_VALUES = 20
# Where training had no more values, one new one is worth a warning; and else a share of the rows.
_FEW_VALUES, _UNSEEN_SHARE = 50, 0.2
_VALUES_SAMPLED = 500
# Fewer values are still refused from this many on, if so few rows keep them from their kind.
_FEWEST_OF_A_QUANTITY, _STRAY_SHARE = 6, 0.02
_FEW_STRAYS = 4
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
    # Whether training had values that it saw only once, and so did not keep.
    had_rare: bool = False
    # Whether Y may stand for yes, and a float for the same one in another type.
    takes_synonyms: bool = True
    # Whether a value is found by its `likeness`, or when it has lost its leading zeros.
    takes_lookalikes: bool = True
    kind: Literal["category"] = "category"

    @classmethod
    def fit(cls, column: pd.Series) -> "CategoryColumn":
        codes, values = factorize(column)
        if are_answers(values) and not is_declared(column):
            codes = _merge_answers(codes, values)
        elif not is_declared(column):
            _check_are_categories(column, values, codes)
        counts = np.bincount(codes[codes != MISSING], minlength=len(values))
        common = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        kept = [values[code] for code in sorted(common) if counts[code] > 1]
        closed = bool(counts[common][counts[common] > 1].sum() > 0.9 * counts.sum())
        has_blanks, had_rare = bool((codes == MISSING).any()), bool((counts == 1).any())
        return cls(str(column.name), kept, has_blanks, closed, had_rare)

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.values) + self.flags_blanks, 0

    @cached_property
    def unpadded(self) -> dict[str, int]:
        """Codes as a spreadsheet leaves them, where that tells which is meant."""
        padded = [(value.lstrip("0") or "0", code) for code, value in enumerate(self.values)]
        meant = Counter(short for short, _ in padded)
        return {
            short: code
            for short, code in padded
            if meant[short] == 1 and short.isdigit() and short != self.values[code]
        }

    def read(self, column: pd.Series) -> Codes:
        of_row, _, codes, blank = self._match(column)
        return np.where(blank & self.flags_blanks, len(self.values), codes)[of_row]

    def doubt(self, column: pd.Series, _: Codes) -> str | None:
        of_row, found, codes, blank = self._match(column)
        unseen = (codes == MISSING) & ~blank
        rows, is_complete = unseen[of_row].sum(), len(self.values) <= _FEW_VALUES
        is_complete &= not self.had_rare
        if (
            self.closed
            and self.values
            and rows > (0 if is_complete else _UNSEEN_SHARE * len(of_row))
        ):
            return (
                f"In {rows} of {len(of_row)} rows, {self.name!r} has a value that training never "
                f"saw{' twice' * self.had_rare}, such as {found[unseen.argmax()]!r}. It saw "
                f"{listing(self.values, 3)}."
            )
        words = [value for value in self.values if spelling(value) is None or value == "None"]
        if words and not self.flags_blanks and blank[of_row].any():
            return (
                f"{self.name!r} has missing values, where training had none but the value "
                f"{words[0]!r}. pandas.read_csv takes that for a missing value, unless "
                "keep_default_na=False."
            )
        return None

    def _match(self, column: pd.Series) -> tuple[Codes, list[str], Codes, np.ndarray]:
        """Each row's place among the column's values; those; their codes; and which are blank.

        NA is a blank unless training had it as a value.
        """
        of_row, found = factorize(column, as_written=True)
        codes = positions(found, self.values, likeness if self.takes_lookalikes else str.casefold)
        blank = (codes == MISSING) & np.array([*(spelling(v) is None for v in found), True])
        if self.takes_synonyms and len(unseen := np.flatnonzero((codes == MISSING) & ~blank)):
            meaning = truth_of if are_answers(self.values) else _shortest
            meant = Counter(map(meaning, self.values))
            code_of = {meaning(value): code for code, value in enumerate(self.values)}
            for place in unseen:
                if meant[key := meaning(found[place])] == 1:
                    codes[place] = code_of[key]
        if self.takes_lookalikes and self.unpadded:
            lost = np.array([*(self.unpadded.get(value, MISSING) for value in found), MISSING])
            codes = np.where(codes == MISSING, lost, codes)
        return of_row, found, codes, blank


def _merge_answers(codes: Codes, values: list[str]) -> Codes:
    """Each yes takes the commonest spelling of yes, and each no that of no."""
    counts = np.bincount(codes[codes != MISSING])
    commonest = {truth_of(values[code]): code for code in np.argsort(counts, kind="stable")}
    return np.array([*(commonest[truth_of(value)] for value in values), MISSING])[codes]


def _shortest(value: str) -> str:
    """A float as it was written before its type lengthened or rounded it."""
    if not _LONG_FLOAT.fullmatch(value):
        return value
    if "e" in value:
        return str(int(float(value)))
    is_single = abs(float(value)) < 1e30 and float(np.float32(value)) == float(value)
    return str(np.float32(value)) if is_single else value


def _has_strays(values: list[str], counts: Codes) -> bool:
    """Whether all but a very few rows are of one kind, and numbers in one unit."""

    def kind(value: str) -> object:
        numeral = read_numeral(value)
        return numeral.is_number, numeral.unit, read_stamp(value) is None

    usual = kind(values[counts.argmax()])
    strays = counts[[kind(value) != usual for value in values]].sum()
    return bool(0 < strays <= _STRAY_SHARE * counts.sum())


def _check_are_categories(column: pd.Series, values: list[str], codes: Codes) -> None:
    """The warnings are saved with the model, so they quote no value."""
    name, counts = column.name, np.bincount(codes[codes != MISSING])
    if len(values) <= _HARMLESS_VALUES and not (
        len(values) > _FEWEST_OF_A_QUANTITY and _has_strays(values, counts)
    ):
        return
    sample = values[:: len(values) // _VALUES_SAMPLED + 1]
    shapes, settle = {re.sub(r"\d+", "0", value) for value in sample}, as_categories(name)

    def refuse_values(strays: list[bool], reason: str) -> None:
        refuse(column, np.array([*strays, False])[codes], f"{reason}, or pass {settle}")

    if sum(read_numeral(value).is_number for value in sample) > len(sample) / 2:
        numerals = [*map(read_numeral, values)]
        units = Counter(numeral.unit for numeral in numerals if numeral.is_number)
        strays = [not numeral.is_number for numeral in numerals]
        # Diagnoses and part numbers have many codes with a letter, and many without.
        are_codes = sum(bool(re.match(r"[^\W\d]+-?\d", value)) for value in values) > _FEW_STRAYS
        if not are_codes and len(units) <= _FEW_STRAYS:
            refuse_values(strays, "among numbers. Correct such cells or leave them empty")
            usual = units.most_common(1)[0][0]
            others = [numeral.unit != usual and numeral.by_point != 0 for numeral in numerals]
            refuse_values(others, "among numbers in another unit. Convert them to one")
        warn(
            f"Column {name!r} is read as categories, since its numbers have letters or leading "
            f"zeros as codes do. For a continuous number, pass --type {name}=number; and else "
            f"{settle}."
        )
    elif sum(read_stamp(value) is not None for value in sample) > len(sample) / 2:
        strays = [read_stamp(value) is None for value in values]
        refuse_values(strays, "among dates. Write it like 2024-01-31 or leave it empty")
    elif len(shapes) < len(sample) / 3 and all(map(_LONE_NUMBER.search, shapes)):
        warn(
            f"Column {name!r} has numbers within words, which are read as categories. If they are "
            f"numbers or dates, write them like 1234.5 or 2024-01-31; and else pass {settle}."
        )
    elif len(values) > len(codes) / 2:
        warn(
            f"Column {name!r} has {len(values)} different values in {len(codes)} rows, so it is of "
            "little use as categories. Name it with --text if it is prose, or with --drop."
        )
