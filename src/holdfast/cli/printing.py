"""An evaluation as a table and as JSON."""

from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from holdfast.metrics.groups import Evaluation
from holdfast.summary import BASELINE_TITLES


def evaluation_json(result: Evaluation) -> dict[str, Any]:
    names = result.groups.index.names
    groups = [
        {
            "group": {n: None if pd.isna(v) else v for n, v in zip(names, key, strict=True)},
            "rows": rows,
            "accuracy": accuracy,
            "interval": [low, high],
        }
        for key, rows, accuracy, low, high in result.groups.itertuples()
    ]
    baselines = {name: _headline(baseline) for name, baseline in result.baselines.items()}
    return {**_headline(result), "groups": groups, "baselines": baselines}


def evaluation_text(result: Evaluation) -> str:
    others = {BASELINE_TITLES[name]: other for name, other in sorted(result.baselines.items())}
    models = [result, *others.values()]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    # Text, so that brackets in the user's values are not read as markup.
    table.add_column(Text(", ".join(map(str, result.groups.index.names))))
    for title in ("rows", "holdfast", "90% interval", *others):
        table.add_column(title, justify="right")
    for position, (key, rows, _, low, high) in enumerate(result.groups.itertuples()):
        name = ", ".join("(blank)" if pd.isna(value) else value for value in key)
        ours, *rest = (f"{model.groups.accuracy.iloc[position]:.1%}" for model in models)
        table.add_row(Text(name), str(rows), ours, f"{100 * low:.1f}-{high:.1%}", *rest)
    table.add_section()
    ours, *rest = (f"{model.accuracy:.1%}" for model in models)
    table.add_row("accuracy", str(result.groups.rows.sum()), ours, "", *rest)
    ours, *rest = (f"{model.worst_group_accuracy:.1%}" for model in models)
    table.add_row("worst group", "", ours, "", *rest)
    # Wide enough that no figure is ever cut short.
    console = Console(width=10_000, color_system=None)
    with console.capture() as capture:
        console.print(table)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _headline(result: Evaluation) -> dict[str, float]:
    return {"accuracy": result.accuracy, "worst_group_accuracy": result.worst_group_accuracy}
