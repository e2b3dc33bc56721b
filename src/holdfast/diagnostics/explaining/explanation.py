"""The columns and words that a model uses, and those whose tie to the label changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, Floats, count
from holdfast.base.printing import Printed
from holdfast.data.metadata import read_time
from holdfast.diagnostics.audit import period_codes, tie_change
from holdfast.diagnostics.explaining.probe import (
    Probe,
    column_effects,
    effects_in_row,
    word_effects,
)
from holdfast.diagnostics.words import Presence, change_p_values, discoveries
from holdfast.errors import HoldfastError
from holdfast.features.encoding import TableEncoder
from holdfast.model.model import Model, Reader
from holdfast.tables.cells import factorize, spelling
from holdfast.tables.inputs import require, respell
from holdfast.tables.labelled import as_labels

_FEWEST_ROWS, _MOST_ROWS, _MOST_ASKED = 10, 5000, 100
_REASONS, _MOST_COLUMNS_IN_REPORT = 5, 500
_NORMAL_95 = 1.645
_WORD_FIELDS = ["word", "class", "weight", "plain", "rows", "changes", "column"]
_REASON_FIELDS = ["row", "prediction", "column", "value", "effect"]


class Settings(NamedTuple):
    """For the labelled rows: the label's strata, and the environment and period by their names."""

    rows: Codes
    y: Codes
    codes: dict[str, Codes]

    @classmethod
    def read(cls, model: Model, table: pd.DataFrame, labels: pd.Series | None) -> "Settings":
        env, time, none = model.graph.env, model.outcome.time, np.empty(0, dtype=np.int64)
        if labels is None or not (env or time):
            return cls(none, none, {})
        if not len(rows := np.flatnonzero(factorize(labels)[0] != MISSING)):
            return cls(none, none, {})
        table, codes = respell(table, filter(None, (env, time))).iloc[rows], {}
        if env is not None and env in table:
            codes[env] = factorize(table[env])[0]
        if time is not None and time in table and table[time].nunique() > 1:
            codes[time] = period_codes(read_time(table[time]))
        read: np.ndarray = model.label_kind.read(labels.iloc[rows])[0]
        y = model.label_kind.strata(read)
        return cls(rows, y, {name: found for name, found in codes.items() if count(found) > 1})

    def of_columns(self, table: pd.DataFrame, kinds: dict[str, str]) -> list[bool | None]:
        p_values = np.full((len(self.codes), len(kinds)), np.nan)
        for row, (setting, codes) in enumerate(self.codes.items()):
            for place, (name, kind) in enumerate(kinds.items()):
                if kind in ("number", "category") and name != setting:
                    found = tie_change(table[name].iloc[self.rows], kind, self.y, codes)
                    p_values[row, place] = found.p_value if found.tested else np.nan
        return _in_any(p_values)

    def of_words(self, column: pd.Series, words: list[str]) -> list[bool | None]:
        if not self.codes:
            return [None] * len(words)
        matrix = Presence.of(column.iloc[self.rows], words).matrix
        return _in_any(np.array([change_p_values(matrix, self.y, c) for c in self.codes.values()]))


def _in_any(p_values: np.ndarray) -> list[bool | None]:
    least = np.fmin.reduce(p_values, axis=0, initial=np.nan)
    return discoveries((least * len(p_values)).clip(max=1))


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Printed):
    """In each table, `plain` is the same figure for plain training.

    `changes` says whether a tie to the label differs with the columns `changes_with`. It is None
    where that could not be tested.
    """

    # The most important first: how far a prediction moves, on average, when the column takes
    # another row's value. That is a probability, or for a regression in the label's units.
    columns: pd.DataFrame
    # The heaviest first: what a word adds to the log-odds of its class, or to a predicted number.
    words: pd.DataFrame
    # For the rows that were asked for: what a value or a word adds, in the same way.
    reasons: pd.DataFrame
    changes_with: list[str]
    regression: bool

    def _text(self) -> str:
        from holdfast.diagnostics.explaining.advice import as_text

        return as_text(self)


def suits_report(model: Model, table: Any) -> bool:
    """A report must not wait for the explanation of a wide table."""
    return not _why_not(model, table) and len(model.encoder.names) <= _MOST_COLUMNS_IN_REPORT


def _why_not(model: Model, table: Any) -> str | None:
    if not isinstance(model.encoder, TableEncoder) or not isinstance(table, pd.DataFrame):
        return (
            "explain reads a table's columns, not a sparse matrix or the inputs of your own "
            "module. For those, use scikit-learn's permutation_importance."
        )
    if len(table) < _FEWEST_ROWS:
        return (
            f"explain compares rows with one another, so it needs {_FEWEST_ROWS}, and has "
            f"{len(table)}. Add some usual rows, and name the one to explain with --row."
        )
    return None


def explain(
    model: Model,
    reader: Callable[[pd.DataFrame], Reader],
    table: pd.DataFrame,
    y: Any,
    asked: Sequence[int],
) -> Explanation:
    """`asked` are positions. Only the test of a change reads the labels."""
    if problem := _why_not(model, table):
        raise HoldfastError(problem)
    assert isinstance(model.encoder, TableEncoder)
    probe, places = Probe(model, model.encoder, reader), _checked(asked, len(table))
    table, kinds = respell(table, model.encoder.names), model.encoder.kinds
    require(table, kinds, "the model was trained on")
    labels = None if y is None else as_labels(y, len(table)).rename(model.graph.label)
    settings = Settings.read(model, table, labels)
    others = np.random.default_rng(0).permutation(len(table))[:_MOST_ROWS]
    effects = column_effects(probe, table, places, others)
    (ours, plain), margin = effects.importance, _NORMAL_95 * effects.error[0]
    columns = pd.DataFrame(
        {
            "column": [*kinds],
            "importance": ours,
            "low": (ours - margin).clip(min=0),
            "high": ours + margin,
            "plain": plain,
            "changes": np.array(settings.of_columns(table, kinds), dtype=object),
        }
    )
    texts = [name for name, kind in kinds.items() if kind == "text"]
    words = [line for name in texts for line in _words(probe, table, others, name, settings)]
    reasons = [
        (place, *line)
        for place, of_row in zip(places, effects.of_asked, strict=True)
        for line in _reasons(probe, table.iloc[[place]], of_row)
    ]
    return Explanation(
        _largest_first(columns, "importance"),
        _largest_first(pd.DataFrame(words, columns=_WORD_FIELDS), "weight"),
        pd.DataFrame(reasons, columns=_REASON_FIELDS),
        [*settings.codes],
        probe.classes is None,
    )


def _checked(asked: Sequence[int], rows: int) -> Codes:
    for place in asked:
        if not isinstance(place, int | np.integer) or not 0 <= place < rows:
            raise HoldfastError(f"rows holds positions from 0 to {rows - 1}, not {place!r}.")
    if len(asked) > _MOST_ASKED:
        raise HoldfastError(f"Ask for the reasons of {_MOST_ASKED} rows at most, not {len(asked)}.")
    return np.array([*dict.fromkeys(asked)], dtype=np.int64)


def _largest_first(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    return frame.sort_values(name, ascending=False, kind="stable", ignore_index=True)


def _words(
    probe: Probe, table: pd.DataFrame, others: Codes, name: str, settings: Settings
) -> Iterator[tuple[Any, ...]]:
    if (found := word_effects(probe, table.iloc[others], name)) is None:
        return
    effects, classes = found.effects, probe.classes or ["higher", "lower"]
    if probe.classes is None:
        effects = np.concatenate([effects, -effects], axis=2)
    for place, changes in enumerate(settings.of_words(table[name], found.words)):
        # By the model that uses it more, so that a word which we dropped keeps its class.
        code = effects[:, place].max(axis=0).argmax()
        weights = effects[:, place, code]
        yield found.words[place], classes[code], *weights, found.rows[place], changes, name


def _reasons(probe: Probe, row: pd.DataFrame, of_columns: Floats) -> list[tuple[Any, ...]]:
    [decision] = probe.decisions(row)
    output, prediction = (decision, probe.classes[decision]) if probe.classes else (0, decision)
    found = []
    for (name, kind), effect in zip(probe.encoder.kinds.items(), of_columns, strict=True):
        words = effects_in_row(probe, row, name) if kind == "text" else {}
        found += [(name, word, float(added[output])) for word, added in words.items()]
        if not words:
            found.append((name, spelling(row[name].iloc[0]) or "", float(effect[output])))
    found.sort(key=lambda reason: -abs(reason[2]))
    return [(prediction, *reason) for reason in found[:_REASONS]]
