"""One input for each column, and from those one matrix of numbers and codes.

A single row's time goes with the number of operators, so all columns of a kind are read together.
"""

from collections import Counter
from functools import cache, partial
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes
from holdfast.errors import quietly
from holdfast.export.dates import date_parts
from holdfast.export.graph import ML, Graph
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import PlainColumn
from holdfast.features.date_column import DateColumn
from holdfast.features.number_column import NumberColumn
from holdfast.features.plan import parts_of
from holdfast.tables.cells import BLANKS, likeness
from holdfast.tables.numerals import TRUTHS, are_answers, read_numeral

_DESCRIPTIONS = {
    "number": "a number, or NaN",
    "category": "a category, or empty",
    "date": "a date like 2024-01-31T09:30:00, or empty",
}

# What Python trims and the runtime does not.
_PADDING = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and c != " ")
# A whole number with zeros after its mark, or a float that another type has lengthened.
_RESPELT_NUMBER = r"-?\d+(\.00+|,00?)|-?\d+\.\d{9,}|-?\d(\.\d+)?e\+\d\d"
_NOTHING = r"[^\s\S]"


class Inputs(NamedTuple):
    # [rows, parts], with NaN for a blank number, and for a value that has no feature.
    matrix: str
    # For each of the plan's parts, its place in that.
    places: Codes


def read_inputs(graph: Graph, columns: list[PlainColumn]) -> Inputs:
    for column in columns:
        graph.input(
            column.name, float if column.kind == "number" else str, _DESCRIPTIONS[column.kind]
        )
    numbers = [column for column in columns if isinstance(column, NumberColumn)]
    categories = [column for column in columns if isinstance(column, CategoryColumn)]
    dates = [column for column in columns if isinstance(column, DateColumn)]
    blocks = [_numbers(graph, numbers)] if numbers else []
    cased = [column for column in categories if _case_matters(column)]
    caseless = [column for column in categories if not _case_matters(column)]
    blocks += [_codes(graph, own) for own in (cased, caseless) if own]
    blocks += [date_parts(graph, column) for column in dates]

    laid_out = [*numbers, *cased, *caseless, *(part for column in dates for part in column.parts)]
    place = {id(part): position for position, part in enumerate(laid_out)}
    places = [place[id(part)] for column in columns for part in parts_of(column)]
    return Inputs(graph.beside(blocks), np.array(places))


def _numbers(graph: Graph, columns: list[NumberColumn]) -> str:
    names = [column.name for column in columns]
    found = graph("Transpose", _by_column(graph, graph("Concat", *names, axis=0), len(names)))
    # A column that never varied is read as 0, or else blank.
    varies = [float(column.scale > 0) for column in columns]
    return found if all(varies) else graph("Mul", found, varies)


def _case_matters(column: CategoryColumn) -> bool:
    return len({value.casefold() for value in column.values}) < len(column.values)


def _codes(graph: Graph, columns: list[CategoryColumn]) -> str:
    """Case matters in all of these columns, or in none."""
    # The last cell makes sure that the split has a field.
    cells = graph("Concat", *(column.name for column in columns), ["0"], axis=0)
    if lowers := not _case_matters(columns[0]):
        # The one locale that every machine has. It lowers only A to Z, as `bytes.lower` does.
        cells = graph("StringNormalizer", cells, case_change_action="LOWER", locale="C")
    # With no delimiter and no splits, this only trims.
    trimmed = graph("Slice", graph("StringSplit", cells, maxsplit=0, outputs=2), [0], [-1])
    prefixes = [f"{number}:" for number in range(len(columns))]
    keys = graph("StringConcat", np.c_[prefixes], _by_column(graph, trimmed, len(columns)))
    # An empty table is not allowed, and no key is empty.
    table = {"": np.nan} | {
        prefix + (spelling.encode().lower().decode() if lowers else spelling): code
        for prefix, column in zip(prefixes, columns, strict=True)
        for spelling, code in _spellings(column).items()
    }
    codes = graph(
        "LabelEncoder",
        keys,
        domain=ML,
        keys_strings=[*table],
        values_tensor=np.array([*table.values()]),
        default_tensor=np.array([np.nan]),
    )
    is_doubtful = graph("RegexFullMatch", keys, pattern=_unmatched_spellings(columns))
    remedy = "write each category as training did, in plain letters with no other padding"
    is_faulty = graph("And", graph("IsNaN", codes), is_doubtful)
    return graph("Transpose", graph.stop_if(is_faulty, codes, remedy))


def _unmatched_spellings(columns: list[CategoryColumn]) -> str:
    """A pattern for the keys that no table can list, though `predict` may know their value."""
    patterns, letters = [], set("".join([*BLANKS, *TRUTHS, ". "]))
    for number, column in enumerate(columns):
        keys = Counter(map(likeness, column.values))
        letters.update(*keys)
        own = []
        if are_answers(column.values) or any(read_numeral(v).is_number for v in column.values):
            own.append(_RESPELT_NUMBER)
        if _case_matters(column):
            words = [key for key, values in keys.items() if values == 1]
            words += sorted(BLANKS) if column.flags_blanks else []
            own.append(rf"(?i:{'|'.join(map(_literal, words)) or _NOTHING})\.?")
        patterns += [f"{number}:(?:{pattern})" for pattern in own]
    parts = {*normalize("NFD", "".join(letters))} - letters
    folding = [letter for letter, folded in _foldings() if letters.issuperset(folded)]
    marks = _literal("".join(sorted({*folding, *(c for c in parts if not c.isascii())})))
    padding = _literal(_PADDING)
    return "(?s)" + "|".join([*patterns, f".*[{marks}].*", rf"\d+:[{padding}].*|.*[{padding}]"])


@cache
def _foldings() -> list[tuple[str, str]]:
    """Each character past ASCII that `likeness` changes, with what it becomes."""
    pairs = ((c, normalize("NFKC", c).casefold()) for c in map(chr, range(128, 0x30000)))
    return [(letter, folded) for letter, folded in pairs if letter != folded]


def _literal(text: str) -> str:
    return "".join(rf"\x{{{ord(letter):x}}}" for letter in text)


def _spellings(column: CategoryColumn) -> dict[str, int]:
    """The column itself reads each likely spelling, so that its rules are not written twice."""
    words = {*column.values, *BLANKS, *TRUTHS, "NaN", "NaT"}
    words |= {f"{word}.0" for word in words if word.lstrip("-").isdigit()}
    words |= {*column.unpadded, *(f"{word}.0" for word in column.unpadded)}
    words |= {
        form for word in (*column.values, *TRUTHS) for form in (f"{word}.", word.removesuffix("."))
    }
    words |= {form(word) for word in words for form in (likeness, partial(normalize, "NFD"))}
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    spellings = sorted({case(word) for word in words for case in cases})
    with quietly():
        codes = column.read(pd.Series(spellings, dtype=object))
    return {text: code for text, code in zip(spellings, codes, strict=True) if code != MISSING}


def _by_column(graph: Graph, cells: str, columns: int) -> str:
    """[columns, rows]. The first input sets the rows, so one of another length stops the run."""
    shape = graph("Concat", [columns], graph.rows, axis=0)
    return graph(
        "Reshape", cells, shape, allowzero=1, name=graph.remedy("give each input every row")
    )
