"""Which columns and words are tied to the label differently from one setting to the next."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Codes, bin_codes, bin_edges, count
from holdfast.data.origins import Origins
from holdfast.data.roles import Roles
from holdfast.diagnostics.audit import tie_change
from holdfast.diagnostics.words import Presence, change_p_values, discoveries
from holdfast.model.model import Model
from holdfast.tables.inputs import respell
from holdfast.tables.values import factorize

_PERIODS = 4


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
            codes[time] = _periods(table[time])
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


def _periods(column: pd.Series) -> Codes:
    times = Origins.read(Roles(time=str(column.name)), {str(column.name): column}).time
    assert times is not None
    known = np.isfinite(times)
    return np.where(known, bin_codes(times, bin_edges(times[known], _PERIODS)), MISSING)


def _in_any(p_values: np.ndarray) -> list[bool | None]:
    least = np.fmin.reduce(p_values, axis=0, initial=np.nan)
    return discoveries((least * len(p_values)).clip(max=1))
