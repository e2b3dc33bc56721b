"""An evaluation as tables and as JSON."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from holdfast.metrics.errors import RegressionEvaluation
from holdfast.metrics.groups import Evaluation
from holdfast.model.summary import BASELINE_TITLES, percent, quantity

_OVERALL = {"accuracy": "accuracy", "worst group": "worst_group_accuracy"}
_ERRORS = {"RMSE": "rmse", "worst group": "worst_group_rmse", "mean absolute error": "mae"}
_OF_CAUSES = {"best cause": "best_cause_accuracy", "worst cause": "worst_cause_accuracy"}
_OF_SUBGROUPS = {"worst subgroup": "worst_subgroup_accuracy"}


AnyEvaluation = Evaluation | RegressionEvaluation


def evaluation_json(result: AnyEvaluation) -> dict[str, Any]:
    found = {**_headline(result), "groups": [{"group": k, **v} for k, v in _lines(result.groups)]}
    if isinstance(result, Evaluation) and result.causes is not None:
        found["causes"] = [key | figures for key, figures in _lines(result.causes)]
        found["subgroups"] = [key | figures for key, figures in _lines(result.subgroups)]
    return found | {"baselines": {name: _headline(b) for name, b in result.baselines.items()}}


def evaluation_text(result: AnyEvaluation) -> str:
    if isinstance(result, RegressionEvaluation):
        return _table(result, "groups", _ERRORS, "(blank)")
    tables = [_table(result, "groups", _OVERALL, "(blank)")]
    if result.causes is not None:
        tables.append(_table(result, "causes", _OF_CAUSES, "(none)"))
        tables.append(_table(result, "subgroups", _OF_SUBGROUPS, "(none)"))
    return "\n\n".join(tables)


def _table(result: AnyEvaluation, field: str, totals: Mapping[str, str], blank: str) -> str:
    """One of an evaluation's tables beside the baselines', and under it the figures `totals`."""
    others = {BASELINE_TITLES[name]: other for name, other in sorted(result.baselines.items())}
    models, frame = [result, *others.values()], getattr(result, field)
    measure, show = ("accuracy", percent) if isinstance(result, Evaluation) else ("rmse", quantity)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    # Text, so that brackets in the user's values are not read as markup.
    table.add_column(Text(", ".join(map(str, frame.index.names))))
    for title in ("rows", "holdfast", "90% interval", *others):
        table.add_column(title, justify="right")
    for position, (key, line) in enumerate(_lines(frame)):
        name = ", ".join(blank if value is None else value for value in key.values())
        ours, *rest = (show(getattr(m, field)[measure].iloc[position]) for m in models)
        low, high = map(show, line["interval"])
        table.add_row(Text(name), str(line["rows"]), ours, f"{low.rstrip('%')}-{high}", *rest)
    table.add_section()
    for title, figure in totals.items():
        ours, *rest = (show(getattr(model, figure)) for model in models)
        table.add_row(title, str(frame.rows.sum()) if figure == measure else "", ours, "", *rest)
    # Wide enough that no figure is ever cut short.
    console = Console(width=10_000, color_system=None)
    with console.capture() as capture:
        console.print(table)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _lines(frame: pd.DataFrame) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each line's key by the names of the index, and its figures."""
    keys = frame.index.to_frame().to_dict("records")
    return [
        (
            {name: None if pd.isna(value) else value for name, value in key.items()},
            {"rows": rows, frame.columns[1]: figure, "interval": [low, high]},
        )
        for key, (_, rows, figure, low, high) in zip(keys, frame.itertuples(), strict=True)
    ]


def _headline(result: AnyEvaluation) -> dict[str, Any]:
    names = [*(_OVERALL | _OF_CAUSES | _OF_SUBGROUPS).values(), *_ERRORS.values()]
    return {name: figure for name in names if (figure := getattr(result, name, None)) is not None}
