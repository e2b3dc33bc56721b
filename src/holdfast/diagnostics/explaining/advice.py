"""An explanation in words and as JSON, and the lines of it that deserve a place on a page."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from holdfast.diagnostics.explaining.explanation import Explanation
from holdfast.metrics.metric import ACCURACY, RMSE

_SHOWN, _DROPPED_SHOWN, _WIDTH = 12, 6, 96
# A fall is worth a mention from this share of the largest figure, and to this share of its own.
_NOTABLE, _FALLEN = 0.15, 0.6


def shown_columns(found: Explanation) -> pd.DataFrame:
    columns = found.columns.rename(columns={"column": "name", "importance": "ours"})
    return _shown(columns, columns.ours.to_numpy(), columns.plain.to_numpy())


def shown_words(found: Explanation) -> pd.DataFrame:
    """A word counts for more the more rows have it."""
    words = found.words.rename(columns={"word": "name", "weight": "ours"})
    if words.column.nunique() > 1:
        words["name"] = words.column + ": " + words.name
    reach = np.sqrt(words.rows.to_numpy(float))
    ours, plain = (words[name].to_numpy(float) * reach for name in ("ours", "plain"))
    # A model without the shortcut is less sure of everything, and that is no word's fall.
    return _shown(words, ours * max(abs(plain).sum() / (abs(ours).sum() or 1), 1), plain)


def _shown(frame: pd.DataFrame, ours: np.ndarray, plain: np.ndarray) -> pd.DataFrame:
    """Those that we use most, and those that only plain training does, or whose tie changes."""
    largest = np.maximum(ours, plain).max(initial=0)
    fallen = (ours < _FALLEN * plain) & (plain - ours > _NOTABLE * largest)
    changes = frame.changes.eq(True).to_numpy()
    by_fall = np.argsort(ours - plain, kind="stable")
    places = {
        *np.argsort(-ours, kind="stable")[:_SHOWN],
        *by_fall[fallen[by_fall]][:_DROPPED_SHOWN],
        *np.flatnonzero(changes)[:_DROPPED_SHOWN],
    }
    return frame.assign(fallen=fallen, changes=changes).iloc[sorted(places)]


def remarks(line: Any, found: Explanation) -> str:
    said = {
        "holdfast relies on it less": line.fallen,
        f"its correlation changes with {' or '.join(found.changes_with)}": line.changes,
    }
    return "; ".join(remark for remark, holds in said.items() if holds)


def show_added(found: Explanation) -> Callable[[float], str]:
    """What a word or a value adds is in log-odds, or in a label's units, which have any size."""
    return RMSE.show if found.regression else "{:.2f}".format


def as_json(found: Explanation) -> dict[str, Any]:
    """Rows count from 1, as in the command's --row."""
    columns = found.columns.to_dict("records")
    for line in columns:
        line["interval"] = [line.pop("low"), line.pop("high")]
    return {
        "columns": columns,
        "words": found.words.to_dict("records"),
        "changes_with": found.changes_with,
        "reasons": found.reasons.assign(row=found.reasons.row + 1).to_dict("records"),
    }


def as_text(found: Explanation) -> str:
    show, added = RMSE.show if found.regression else ACCURACY.show, show_added(found)
    moved = "the prediction" if found.regression else "the probability"
    unit = "the prediction" if found.regression else "the log-odds"
    columns = [
        [c.name, show(c.ours), f"{show(c.low)} to {show(c.high)}", show(c.plain), remarks(c, found)]
        for c in shown_columns(found).itertuples()
    ]
    words = [
        [w["name"], w["class"], w.rows, added(w.ours), added(w.plain), remarks(w, found)]
        for _, w in shown_words(found).iterrows()
    ]
    parts = [
        _section(
            f"Columns: how far {moved} moves, on average, when one takes another row's value",
            columns,
            ["column", "holdfast", "90% interval", "ERM", ""],
            len(found.columns),
        )
    ]
    if words:
        titles = ["word", "for", "rows", "holdfast", "ERM", ""]
        parts.append(_section(f"Words: what each adds to {unit}", words, titles, len(found.words)))
    for row, reasons in found.reasons.groupby("row", sort=False):
        said = reasons.prediction.iloc[0]
        said = show(said) if found.regression else said
        title = f"Row {row + 1} is predicted {said}. What adds to {unit}:"
        lines = [
            ["+" * (r.effect >= 0) + added(r.effect), r.column, _cut(r.value)]
            for r in reasons.itertuples()
        ]
        parts.append(_section(title, lines, [], len(lines)))
    return "\n\n".join(parts)


def _cut(value: str) -> str:
    return value if 0 < len(value) <= 60 else value[:59] + "…" if value else "(missing)"


def _section(title: str, lines: list[list[Any]], titles: list[str], total: int) -> str:
    table = tabulate(lines, titles, "plain", disable_numparse=True)
    rest = f"\nand {total - len(lines)} more; --json has all" * (total > len(lines))
    return f"{textwrap.fill(title, _WIDTH)}\n{textwrap.indent(table + rest, '  ')}"
