"""From a labelled table to proposed attributes, each with what sets its groups apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count as counting
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import (
    MISSING,
    Coded,
    Codes,
    bin_codes,
    bin_edges,
    bin_names,
    count,
    group_rows,
)
from holdfast.base.printing import Printed
from holdfast.data.independence import dependence
from holdfast.data.preparing import fit_encoder
from holdfast.data.spec import Spec
from holdfast.diagnostics.discovery.search import FEWEST_ROWS, Cost, Hidden, QuickFit, find_hidden
from holdfast.diagnostics.discovery.spaces import Space, spaces_of
from holdfast.diagnostics.words import Presence, association
from holdfast.errors import HoldfastError, listing, rounded, warn
from holdfast.features.columns import Column
from holdfast.features.encoding import TableEncoder
from holdfast.features.number_column import NumberColumn
from holdfast.features.text import as_texts, words_of
from holdfast.metrics.labels import Classes, Quantity
from holdfast.tables.cells import factorize
from holdfast.tables.inputs import as_table, loose, require, respell

_COLUMNS, _WORDS, _EXAMPLES = 4, 10, 12
_LEAST_CORRELATION, _SURE = 0.2, 5.0

_MOST_ROWS = 10_000


class Group(NamedTuple):
    name: str
    rows: int
    # Each class's share of them.
    classes: dict[str, float]
    # Values of columns, or words, the most telling first.
    marks: list[str]
    # Texts or paths of images, and the class of each.
    examples: list[str]
    example_classes: list[str]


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


def examples(cells: pd.Series, inside: np.ndarray, y: Codes) -> pd.Series:
    """At random, from each class in turn, so that what they share is not the label. By class."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(inside & cells.notna().to_numpy()))
    turn = np.zeros(len(rows))
    for places in group_rows(y[rows]):
        turn[places] = np.arange(len(places))
    rows = rows[np.argsort(turn, kind="stable")[:_EXAMPLES]]
    return cells.iloc[rows].astype(str).set_axis(y[rows])


class Proposal(NamedTuple):
    column: str
    # Cramér's V with the label.
    tie: float
    # "columns", "text" or "image"; or "words" for those that the user chose.
    medium: str
    groups: list[Group]
    cost: Cost
    # The columns that it reads, and each row's place among the groups.
    reads: list[str]
    rule: Callable[[pd.DataFrame], Codes]
    # Those that the user chose.
    words: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return " ".join(f"{group.name}: {self.traits(group)}." for group in self.groups)

    def traits(self, group: Group) -> str:
        if self.medium == "image":
            return f"pictures such as {', '.join(group.examples[:3])}"
        if self.medium == "text" and group.marks:
            return f"the words {', '.join(group.marks)}"
        return "; ".join(group.marks) or "nothing that stands out by itself"


@dataclass(frozen=True, repr=False)
class Discovery(Printed):
    """The attributes that `discover` proposes."""

    label: str
    # How many rows were searched.
    rows: int
    proposals: list[Proposal]

    def _text(self) -> str:
        from holdfast.diagnostics.discovery.advice import as_text

        return as_text(self)

    def _headline(self) -> str:
        return "" if self.proposals else self._text()

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"attributes": self.attributes}

    @property
    def attributes(self) -> pd.DataFrame:
        """One line for each, the likeliest first."""
        lines = [(p.column, p.tie, p.description, *p.cost) for p in self.proposals]
        return pd.DataFrame(lines, columns=["column", "tie", "description", *Cost._fields])

    def assign(self, X: Any) -> pd.DataFrame:
        """X with a column for each attribute. Its rows may be new, and need no labels."""
        table, added = as_table(X), {}
        for proposal in self.proposals:
            if proposal.column in table:
                raise HoldfastError(f"The data has a column {proposal.column!r}. Rename it.")
            read = respell(table, proposal.reads)
            require(read, proposal.reads, f"{proposal.column} is made from")
            names = np.array([group.name for group in proposal.groups])
            added[proposal.column] = names[proposal.rule(read)]
        return table.assign(**added)


def discover(
    table: pd.DataFrame, labels: pd.Series, spec: Spec, word_lists: Sequence[Sequence[str]]
) -> Discovery:
    """Each of `word_lists` makes an attribute too, which comes before those that are found."""
    if len(table) < FEWEST_ROWS:
        raise HoldfastError(
            f"discover needs {FEWEST_ROWS} labelled rows to tell groups from chance, and has "
            f"{len(table)}."
        )
    if word_lists and not spec.roles.text:
        raise HoldfastError("--words has no text to look in. Name a column with --text.")
    y, classes = _classes(labels, spec)
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS])
    table, y = table.iloc[rows], y[rows]
    encoder = fit_encoder(table, spec)
    assert isinstance(encoder, TableEncoder)
    features, basic_width = encoder.views(table)["scaled"]
    if not basic_width:
        raise HoldfastError(
            f"No feature is of any use: each of {listing(encoder.names)} has one value, or no "
            "value twice. Name a column of prose with --text, or of paths with --image."
        )
    proposer = _Proposer(table, encoder, QuickFit(features[:, :basic_width], y), classes, spec)
    chosen = [proposer.of_words(words) for words in word_lists]
    hidden = find_hidden(spaces_of(encoder, table), table, proposer.trial)
    return Discovery(spec.graph.label, len(y), [*chosen, *map(proposer.of_hidden, hidden)])


def _classes(labels: pd.Series, spec: Spec) -> Coded:
    """A numeric label is cut at its median."""
    if spec.label_kind is Quantity:
        numbers = Quantity.fit(labels)[1]
        edges = bin_edges(numbers, 2)
        return bin_codes(numbers, edges), bin_names(edges)
    kind, y = Classes.fit(labels)
    return y, [str(label) for label in kind.labels]


class _Proposer:
    def __init__(
        self,
        table: pd.DataFrame,
        encoder: TableEncoder,
        trial: QuickFit,
        classes: list[str],
        spec: Spec,
    ) -> None:
        self.trial, self._table, self._encoder, self._classes = trial, table, encoder, classes
        self._texts = [*spec.roles.text]
        self._taken = {loose(name) for name in (*table.columns, spec.graph.label)}

    def of_hidden(self, hidden: Hidden) -> Proposal:
        group, space = hidden.groups(self._table), hidden.space
        groups = [
            self._group(ascii_uppercase[code], group == code, *self._traits(space, group == code))
            for code in range(len(hidden.splits) + 1)
        ]
        name = self._free(f"hidden_{number}" for number in counting(1))
        figures = self._tie(group), space.medium, groups, self.trial.cost(group)
        return Proposal(name, *figures, space.names, hidden.groups)

    def of_words(self, words: Sequence[str]) -> Proposal:
        phrases = [words_of(text) for text in as_texts(pd.array(words, dtype=object), True)]
        if not phrases or not all(phrases):
            raise HoldfastError(
                f"--words takes words and commas, as in horror,scary, not {listing(words)}."
            )
        rule, y = partial(_has_any, phrases, self._texts), self.trial.y
        if count(group := rule(self._table)) < 2:
            raise HoldfastError(
                f"{'Every' if group[0] else 'No'} row has {'one' if group[0] else 'any'} of the "
                f"words {listing(words)}. Words match whole, in any case; audit lists some."
            )
        if any(count(y[group == code]) < 2 for code in (0, 1)):
            warn(
                f"The rows with {listing(words)}, or those without, are all of one class. Weights "
                "cannot separate them: collect some rows of another class."
            )
        shown, cells = ", ".join(map(" ".join, phrases)), self._table[self._texts[0]]
        groups = [
            self._group(name, rows, [f"{how} of the words {shown}"], examples(cells, rows, y))
            for name, how, rows in [("no", "none", group == 0), ("yes", "any", group == 1)]
        ]
        stem = "_".join(["has", *phrases[0]])
        name = self._free(f"{stem}_{number}" if number > 1 else stem for number in counting(1))
        figures = self._tie(group), "words", groups, self.trial.cost(group)
        return Proposal(name, *figures, self._texts, rule, tuple(map(" ".join, phrases)))

    def _traits(self, space: Space, inside: np.ndarray) -> tuple[list[str], pd.Series]:
        if space.medium == "columns":
            columns = [column for column in self._encoder.columns if column.name in space.names]
            return telling_columns(self._table, columns, inside), pd.Series()
        cells, y = self._table[space.names[0]], self.trial.y
        marks = telling_words(Presence.find(cells), inside, y) if space.medium == "text" else []
        return marks, examples(cells, inside, y)

    def _group(self, name: str, inside: np.ndarray, marks: list[str], shown: pd.Series) -> Group:
        rows = int(inside.sum())
        shares = np.bincount(self.trial.y[inside], minlength=len(self._classes)) / rows
        classes = dict(zip(self._classes, shares.tolist(), strict=True))
        return Group(name, rows, classes, marks, [*shown], [self._classes[y] for y in shown.index])

    def _tie(self, group: Codes) -> float:
        return dependence(group, self.trial.y).strength

    def _free(self, names: Any) -> str:
        name = next(name for name in names if loose(name) not in self._taken)
        self._taken.add(loose(name))
        return name


def _has_any(phrases: list[list[str]], names: list[str], table: pd.DataFrame) -> Codes:
    wanted = [f" {' '.join(phrase)} " for phrase in phrases]
    found = np.zeros(len(table), dtype=np.int64)
    for name in names:
        spaced = (f" {' '.join(words_of(text))} " for text in as_texts(table[name].array))
        found |= [any(phrase in text for phrase in wanted) for text in spaced]
    return found
