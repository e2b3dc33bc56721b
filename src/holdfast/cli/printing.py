"""An evaluation as tables and as JSON."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from holdfast.metrics.metric import METRICS
from holdfast.metrics.results import AnyEvaluation, Evaluation
from holdfast.model.summary import BASELINE_TITLES

_OF_CAUSES = {"best cause": "best_cause_accuracy", "worst cause": "worst_cause_accuracy"}
_OF_SUBGROUPS = {"worst subgroup": "worst_subgroup_accuracy"}


def evaluation_json(result: AnyEvaluation) -> dict[str, Any]:
    found = {**_headline(result), "groups": [{"group": k, **v} for k, v in _lines(result.groups)]}
    if isinstance(result, Evaluation) and result.causes is not None:
        found["causes"] = [key | figures for key, figures in _lines(result.causes)]
        found["subgroups"] = [key | figures for key, figures in _lines(result.subgroups)]
    return found | {"baselines": {name: _headline(b) for name, b in result.baselines.items()}}


def evaluation_text(result: AnyEvaluation) -> str:
    tables = [_table(result, "groups", _overall(result), "(blank)")]
    if isinstance(result, Evaluation) and result.causes is not None:
        tables.append(_table(result, "causes", _OF_CAUSES, "(none)"))
        tables.append(_table(result, "subgroups", _OF_SUBGROUPS, "(none)"))
    return "\n\n".join(tables)


def _overall(result: AnyEvaluation) -> dict[str, str]:
    """Headings, and the names of their figures. The main metric is first."""
    main, *others = (METRICS[name] for name in result.metrics)
    worst = {"worst group": f"worst_group_{main.name}"}
    return {main.heading: main.name, **worst, **{m.heading: m.name for m in others}}


def _table(result: AnyEvaluation, field: str, totals: Mapping[str, str], blank: str) -> str:
    """One of an evaluation's tables beside the baselines', and under it the figures `totals`."""
    others = {BASELINE_TITLES[name]: other for name, other in sorted(result.baselines.items())}
    models: list[Any] = [result, *others.values()]
    frame = getattr(result, field)
    main = METRICS[frame.columns[1]]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    # Text, so that brackets in the user's values are not read as markup.
    table.add_column(Text(", ".join(map(str, frame.index.names))))
    for title in ("rows", "holdfast", "90% interval", *others):
        table.add_column(title, justify="right")
    for position, (key, line) in enumerate(_lines(frame)):
        name = ", ".join(blank if value is None else value for value in key.values())
        ours, *rest = (main.show(getattr(m, field)[main.name].iloc[position]) for m in models)
        low, high = map(main.show, line["interval"])
        table.add_row(Text(name), str(line["rows"]), ours, f"{low.rstrip('%')}-{high}", *rest)
    table.add_section()
    for title, figure in totals.items():
        ours, *rest = (METRICS.get(figure, main).show(_headline(model)[figure]) for model in models)
        table.add_row(title, str(frame.rows.sum()) if figure == main.name else "", ours, "", *rest)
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
    names = (_overall(result) | _OF_CAUSES | _OF_SUBGROUPS).values()
    figures = {name: result.metrics.get(name, getattr(result, name, None)) for name in names}
    return {name: figure for name, figure in figures.items() if figure is not None}
