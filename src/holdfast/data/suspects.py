"""What should not be trained on as it is: identifiers, leaks, totals and merged spellings."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats, count, is_grouped, sizes
from holdfast.data.independence import dependence
from holdfast.data.spec import Roles, Spec
from holdfast.errors import HoldfastError, warn
from holdfast.tables.cells import (
    LONGEST_VALUE,
    as_categories,
    common_twins,
    factorize,
    is_declared,
    is_numeric,
    likeness,
    refuse,
    spelling,
)
from holdfast.tables.dates import date_format
from holdfast.tables.numerals import are_answers, truth_of
from holdfast.tables.quantities import looks_numeric, to_numbers, typed

_FEWEST_ROWS, _MOST_ROWS = 40, 5000
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|ssn|mrn)($|[\W_]))|[a-z]I[Dd]$|(ENT|ER|ECT|UCT|SON|ROW|ORD)ID$"
)
_MAYBE_ID_NAME = re.compile(r"(^|[\W_])(key|no|nr|number|code)$", re.IGNORECASE)
TIME_NAME = re.compile(r"year|day|week|month|time|date", re.IGNORECASE)
_SUBJECT_NAME = re.compile(
    r"(patient|person|subject|participant|user|customer|client|member|student|employee|speaker|"
    r"author|household|account|device|machine|shop|store)[\W_]?(no|nr|nbr|num|number|code|key)?",
    re.IGNORECASE,
)
MOMENT_NAME = re.compile(r"year|date|timestamp", re.IGNORECASE)
BIRTH_NAME = re.compile(r"birth|born|(^|[\W_])dob($|[\W_])", re.IGNORECASE)
_FEWEST_SUBJECTS, _LEAST_REPEATED = 10, 0.05
_FEWEST_IN_CLASS = 10
_AGREEMENT, _LEAST_FILLED, _SURE = 0.97, 0.2, 1e-4
_TOTAL = re.compile(
    r"\b(?:sub|eind)?tota+l[se]?\b|\bsum(?:a|me)?\b|\bgesamt|[合总總総小][计計]", re.IGNORECASE
)
_COLUMNS_WITH_TITLES, _COLUMNS_SUMMED = 4, 30
# A label is wild if it lies this many times farther out than any other.
_WILD = 20


class Suspect(NamedTuple):
    column: str
    kind: Literal["identifier", "leak", "subject", "time"]

    def __str__(self) -> str:
        why = {
            "identifier": "looks like an identifier, which tells nothing of new rows. fit leaves "
            "it out, unless --keep names it.",
            "leak": "gives the label away by itself. If it is not known at the time of a "
            "prediction, it is a leak: leave it out with --drop.",
            "subject": "looks like an id with several rows for each value. If new rows will come "
            "from new ones, declare it with --subject.",
            "time": "looks like a date. If new rows will come later, declare it with --time.",
        }
        return f"Column {self.column!r} {why[self.kind]}"


def find_suspects(
    table: pd.DataFrame, names: Iterable[str], y: Codes, roles: Roles
) -> Iterator[Suspect]:
    if len(table) < _FEWEST_ROWS:
        return
    rows = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    # What is the same in all of a subject's rows determines a label that is too.
    counts = np.full(len(rows), True)
    if roles.subject is not None and roles.subject in table:
        counts = ~table[roles.subject].iloc[rows].duplicated().to_numpy()
    for name in names:
        column = typed(table[name].iloc[rows])
        value = _ordered(column)
        if roles.subject is None and is_repeated_id(table[name], value):
            yield Suspect(name, "subject")
        elif _identifies(column, value, len(table)) or _numbers_sorted_rows(value, rows, y):
            yield Suspect(name, "identifier")
        elif (
            counts.sum() >= _FEWEST_ROWS and _determines(value[counts], y[rows][counts])
        ) or _is_filled_for_one_class(column, y[rows]):
            yield Suspect(name, "leak")
        elif roles.time is None and _tells_time(column, value):
            yield Suspect(name, "time")
    # Dropping an id does not keep its rows from both sides of a fold.
    for name in roles.drop if roles.subject is None else ():
        if name in table and is_repeated_id(table[name], np.empty(0)):
            yield Suspect(name, "subject")


def unfit_features(table: pd.DataFrame, spec: Spec, labels: pd.Series, y: Codes) -> list[str]:
    """Those to leave out: identifiers and copies of the label. A likely leak is refused."""
    roles, unfit = spec.roles, list[str]()
    features = roles.features(table, spec.graph)
    names = [name for name in features if name not in roles.names]
    # A cause is meant to determine the label.
    may_leak = not (roles.causes or spec.algorithm == "multicause")
    media = [name for name in (*roles.text, *roles.image) if name not in roles.keep]
    leaks = [Suspect(name, "leak") for name in media if _is_filled_for_one_class(table[name], y)]
    for suspect in (*find_suspects(table, names, y, roles), *leaks):
        column = table[name := suspect.column]
        is_spare = len(unfit) < len(features) - 1
        if suspect.kind == "identifier" and is_spare and name not in spec.types:
            unfit.append(name)
            warn(str(suspect))
        elif suspect.kind != "leak" or not may_leak:
            continue
        elif is_spare and [*map(spelling, column)] == [*map(spelling, labels)]:
            unfit.append(name)
            warn(f"Column {name!r} is a copy of the label, and is left out.")
        elif _is_filled_for_one_class(column, y):
            raise HoldfastError(
                f"Column {name!r} is filled in for one class only, as a leak is. If it is not "
                "known at the time of a prediction, name it with --drop; and else with --keep."
            )
        else:
            warn(str(suspect))
    return unfit


def refuse_telling_spellings(column: pd.Series, y: Codes) -> None:
    """Two common spellings count as one value. That may be wrong if the label tells them apart."""
    if is_declared(column) or is_numeric(column):
        return
    written, values = factorize(column, as_written=True)
    key = truth_of if are_answers([v for v in values if spelling(v)]) else likeness
    if not (pair := common_twins(column, key)):
        return
    meanings = np.array(["", *((spelling(v) and str(key(v))) or "" for v in values)], object)
    merged = pd.factorize(meanings)[0][written - MISSING]
    if dependence(written - MISSING, y, [merged]).p_value < _SURE:
        raise HoldfastError(
            f"{column.name!r} has both {pair[0]!r} and {pair[1]!r}, and their labels differ. If "
            f"they mean the same, spell them alike; and else pass {as_categories(column.name)}."
        )


def refuse_totals(table: pd.DataFrame, labels: pd.Series) -> None:
    """A row that is called a total, and has the sum of all others or of those since the last."""
    for name in table.columns[:_COLUMNS_WITH_TITLES]:
        codes, values = (None, []) if is_numeric(table[name]) else factorize(table[name])
        named = [code for code, value in enumerate(values) if _TOTAL.search(value[:LONGEST_VALUE])]
        if codes is None or not named:
            continue
        is_named = np.isin(codes, named)
        for column in (labels, *(table[other] for other in table.columns[:_COLUMNS_SUMMED])):
            if looks_numeric(column):
                numbers = np.nan_to_num(to_numbers(column))
                run = is_named.cumsum() - is_named
                parts = np.where(is_named, 0, numbers)
                sums = np.isclose(numbers, sizes(run, parts), 1e-3) & (sizes(run, parts != 0) > 2)
                sums |= np.isclose(numbers, parts.sum(), 1e-3) & (np.count_nonzero(parts) > 2)
                # Among many rows that only have the word, one may be a sum by chance.
                if sums[is_named].mean() >= 0.5:
                    refuse(table[name], is_named & sums, "a row of totals. Delete such rows")


def refuse_wild_label(labels: pd.Series, numbers: Floats) -> None:
    """Squared error lets one total, or one placeholder such as 99999, spoil a regression."""
    distance = abs(numbers - np.median(numbers))
    wildest = numbers == numbers[distance.argmax()]
    rest = numbers[~wildest]
    if len(rest) < _FEWEST_ROWS // 2 or rest.min() == rest.max():
        return
    times = distance.max() / distance[~wildest].max()
    is_sum = wildest.sum() == 1 and np.isclose(numbers[wildest][0], rest.sum(), rtol=1e-3)
    if (is_sum and times > 3) or (wildest.mean() < 0.05 and times > _WILD):
        what = "the sum of the other labels" if is_sum else "far beyond all other labels"
        remedy = f"Delete a total or a placeholder. If it is real, pass --keep {labels.name}"
        refuse(labels, wildest, f"{what}, so it would rule the fit. {remedy}")


def _numbers_sorted_rows(value: np.ndarray, rows: Codes, y: Codes) -> bool:
    """Whole numbers that rise or fall with the rows, in a table that is sorted by its label."""
    ordered = value[np.argsort(rows)]
    if value.dtype.kind != "f" or (value % 1 > 0).any() or not is_grouped(y):
        return False
    steps = np.sign(np.diff(ordered[~np.isnan(ordered)]))
    return bool(abs(steps.sum()) > _AGREEMENT * (len(value) - 1))


def is_repeated_id(column: pd.Series, sample: np.ndarray) -> bool:
    name = str(column.name).strip()
    if not (_ID_NAME.search(name) or _SUBJECT_NAME.fullmatch(name)) or (sample % 1 > 0).any():
        return False
    codes = factorize(column)[0]
    return _FEWEST_SUBJECTS <= count(codes) <= (1 - _LEAST_REPEATED) * (codes != MISSING).sum()


def _tells_time(column: pd.Series, value: np.ndarray) -> bool:
    name = str(column.name).strip()
    if BIRTH_NAME.search(name) or len(np.unique(value)) < 3:
        return False
    return bool(MOMENT_NAME.fullmatch(name) if is_numeric(column) else date_format(column))


def _ordered(column: pd.Series) -> np.ndarray:
    """Numbers as they are and anything else as codes. NaN or MISSING for a blank."""
    return to_numbers(column) if looks_numeric(column) else factorize(column)[0]


def _identifies(column: pd.Series, value: np.ndarray, rows: int) -> bool:
    name, distinct = str(column.name), len(np.unique(value)) / len(value)
    is_number = value.dtype.kind == "f"
    if distinct <= 0.5 or (is_number and (value % 1 > 0).any()):
        return False
    if _ID_NAME.search(name) or distinct < 1:
        return bool(_ID_NAME.search(name))
    if not is_number:
        return not (date_format(column) or column.astype(str).str.contains(r"\S\s\S|/").any())
    # Prices differ in every row too, but they do not count up.
    counts_up = np.ptp(value) < 2 * rows and not TIME_NAME.search(name)
    return bool(counts_up or _MAYBE_ID_NAME.search(name))


def _determines(value: np.ndarray, y: Codes) -> bool:
    """Whether, in the column's order, rows of every class nearly always have a like neighbour."""
    order = np.argsort(value, kind="stable")
    value, y, classes = value[order], y[order], y.max() + 1
    # Categories have no order, so only rows of one value are neighbours.
    paired = np.full(len(y) - 1, True) if value.dtype.kind == "f" else value[1:] == value[:-1]
    first, alike = y[:-1][paired], (y[1:] == y[:-1])[paired]
    pairs = np.bincount(first, minlength=classes)
    large = pairs >= _FEWEST_IN_CLASS
    # On a scale, each class has one last row, whose neighbour must differ.
    agreeing = np.bincount(first, alike, classes) + (value.dtype.kind == "f")
    return bool(
        paired.mean() > 0.5 and large.sum() > 1 and (agreeing >= _AGREEMENT * pairs)[large].all()
    )


def _is_filled_for_one_class(column: pd.Series, y: Codes) -> bool:
    """As a date of death is: the commonest leak."""
    filled = column.notna().to_numpy() if is_numeric(column) else factorize(column)[0] != MISSING
    if filled.sum() < _FEWEST_IN_CLASS:
        return False
    own = y == np.bincount(y[filled]).argmax()
    # How many rows of the other classes would be filled in at this one's rate.
    expected = filled[own].mean() * (~own).sum()
    is_alone = filled[~own].sum() <= (1 - _AGREEMENT) * min(expected, filled.sum())
    return bool(filled[own].mean() >= _LEAST_FILLED and expected >= _FEWEST_IN_CLASS and is_alone)
