"""A table's rows as terminal text, Markdown, LaTeX, CSV or JSON."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd
from tabulate import tabulate

from holdfast.bench.table import CAUSE_FIGURES, FIGURES, Row
from holdfast.errors import one_of

FORMATS = ("text", "markdown", "latex", "csv", "json")


def format_rows(rows: Sequence[Row], name: str, settings: bool) -> str:
    name = one_of(name, FORMATS, "format")
    if name == "json":
        return json.dumps([_fields(row, settings) for row in rows], indent=2)
    if name == "csv":
        table = pd.DataFrame(_fields(row, settings) for row in rows)
        if settings:
            table["settings"] = table["settings"].map(json.dumps)
        return table.to_csv(index=False, lineterminator="\n").rstrip("\n")
    datasets = (list(group) for _, group in groupby(rows, lambda row: row.dataset))
    return "\n\n".join(_block(group, name, settings) for group in datasets)


def format_in_context(rows: Sequence[dict[str, Any]]) -> str:
    titles = ["dataset", "model", *(name.replace("_", " ") for name in FIGURES), "unparsable"]
    cells = [
        [row["dataset"], row["model"]]
        + [percent(row[name], row[f"{name}_se"]) for name in FIGURES]
        + [f"{row['unparsable']} of {row['rows']}"]
        for row in rows
    ]
    caption = f"Percent, as mean and standard error over seeds; {rows[0]['shots']} shots."
    return f"{caption}\n\n{_table(cells, titles, 'text')}"


def _fields(row: Row, settings: bool) -> dict[str, Any]:
    left_out = ("causes",) if settings else ("causes", "settings")
    return {key: value for key, value in asdict(row).items() if key not in left_out} | row.causes


def _block(rows: Sequence[Row], name: str, settings: bool) -> str:
    first = rows[0]
    ceiling = (
        f"The causal features alone score {first.ceiling:.1%}, and "
        f"{first.ceiling_worst_group:.1%} in the worst group."
    )
    groups = "A group is a class, and a subgroup a class with a cause."
    caption = (
        f"{first.dataset}. Test domain: {first.test_domain}.\n"
        f"{groups if first.causes else ceiling}\n"
        f"Percent, as mean and standard error over seeds; trials of {first.steps} steps."
    )
    columns: dict[str, Callable[[Row], object]] = {
        "algorithm": lambda row: row.algorithm,
        "variant": lambda row: row.variant,
        "selection": lambda row: row.selection,
        "accuracy": lambda row: percent(row.accuracy, row.accuracy_se),
        "worst group": lambda row: percent(row.worst_group, row.worst_group_se),
        **{
            figure.replace("_", " "): partial(_cause_cell, figure)
            for figure in (CAUSE_FIGURES if first.causes else ())
        },
        "seeds": lambda row: row.seeds,
        "trials": lambda row: row.trials,
        "failed": lambda row: row.failed,
    }
    for optional in ("variant", "failed"):
        if not any(map(columns[optional], rows)):
            del columns[optional]
    cells = [[column(row) for column in columns.values()] for row in rows]
    tables = [_table(cells, list(columns), name)]
    if settings:
        won = [[row.algorithm, row.variant, *_words(one)] for row in rows for one in row.settings]
        titles = ["algorithm", "variant", "seed", "winning setting"]
        if "variant" not in columns:
            won, titles = [[line[0], *line[2:]] for line in won], [titles[0], *titles[2:]]
        tables.append(_table(won, titles, name))
    if name != "latex":
        return "\n\n".join([caption, *tables])
    caption = caption.replace("%", r"\%")
    body = "\n\n".join(tables).replace("±", r"$\pm$")
    return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{body}\n\\end{{table}}"


def _cause_cell(figure: str, row: Row) -> str:
    return percent(row.causes[figure], row.causes[f"{figure}_se"])


def percent(mean: float | None, error: float | None) -> str:
    if mean is None:
        return "none"
    return f"{100 * mean:.1f}" + ("" if error is None else f" ± {100 * error:.1f}")


def _words(setting: dict[str, Any]) -> tuple[int, str]:
    words = [
        f"{key} {value if isinstance(value, str) else format(value, 'g')}"
        for key, value in setting.items()
        if key != "seed"
    ]
    return setting["seed"], ", ".join(words)


def _table(cells: list[list[Any]], titles: list[str], name: str) -> str:
    style = {"text": "simple", "markdown": "pipe", "latex": "latex_booktabs"}[name]
    words = ("dataset", "model", "algorithm", "variant", "selection", "winning setting")
    sides = ["left" if title in words else "right" for title in titles] if cells else None
    return tabulate(cells, titles, style, disable_numparse=True, colalign=sides)
