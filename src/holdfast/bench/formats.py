"""A table's rows as terminal text, Markdown, LaTeX, CSV or JSON."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd
from tabulate import LATEX_ESCAPE_RULES, tabulate

from holdfast.bench.table import CAUSE_FIGURES, FIGURES, Row
from holdfast.errors import one_of
from holdfast.metrics.labels import Classes
from holdfast.metrics.metric import ACCURACY, METRICS, Metric
from holdfast.tables.writing import inert

FORMATS = ("text", "markdown", "latex", "csv", "json")

_OTHERS_SHOWN = (
    "accuracy",
    "rmse",
    "balanced_accuracy",
    "auc",
    "log_loss",
    "calibration_error",
    "mae",
)


def format_rows(rows: Sequence[Row], name: str, settings: bool) -> str:
    name = one_of(name, FORMATS, "format")
    if name == "json":
        return json.dumps([_fields(row, settings) for row in rows], indent=2)
    if name == "csv":
        table = pd.DataFrame(_fields(row, settings) for row in rows)
        # A task's name and description are the user's own text.
        table[["dataset", "test_domain"]] = table[["dataset", "test_domain"]].map(inert)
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
    """The keys of JSON and CSV."""
    values = asdict(row)
    figures = [values.pop(key) for key in ("score", "score_se", "worst_group", "worst_group_se")]
    of_accuracy = ["accuracy", "accuracy_se", "worst_group", "worst_group_se"]
    own = [
        row.metric,
        f"{row.metric}_se",
        f"worst_group_{row.metric}",
        f"worst_group_{row.metric}_se",
    ]
    found = {key: values.pop(key) for key in ("dataset", "algorithm", "variant", "selection")}
    found |= zip(of_accuracy if row.metric == ACCURACY.name else own, figures, strict=True)
    left_out = ("metric", "causes", "others", *["settings"] * (not settings))
    kept = {key: values[key] for key in values if key not in left_out}
    return found | kept | row.causes | row.others


def _block(rows: Sequence[Row], name: str, settings: bool) -> str:
    first, metric = rows[0], METRICS[rows[0].metric]
    caption, cell = _caption(first, metric), partial(_cell, metric)
    columns: dict[str, Callable[[Row], object]] = {
        "algorithm": lambda row: row.algorithm,
        "variant": lambda row: row.variant,
        "selection": lambda row: row.selection,
        metric.heading: lambda row: cell(row.score, row.score_se),
        "worst group": lambda row: cell(row.worst_group, row.worst_group_se),
        **{
            figure.replace("_", " "): partial(_cause_cell, figure)
            for figure in (CAUSE_FIGURES if first.causes else ())
        },
        **{
            METRICS[other].heading: partial(_other_cell, METRICS[other])
            for other in _OTHERS_SHOWN
            if any(other in row.others for row in rows)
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
    caption = caption.translate(str.maketrans(LATEX_ESCAPE_RULES))
    body = "\n\n".join(tables).replace("±", r"$\pm$")
    return f"\\begin{{table}}\n\\centering\n\\caption{{{caption}}}\n{body}\n\\end{{table}}"


def _caption(row: Row, metric: Metric) -> str:
    lines = [f"{row.dataset}. Test domain: {row.test_domain}."]
    if row.causes:
        lines.append("A group is a class, and a subgroup a class with a cause.")
    elif row.ceiling is not None:
        lines.append(
            f"The causal features alone score {row.ceiling:.1%}, and "
            f"{row.ceiling_worst_group:.1%} in the worst group."
        )
    unit = "Percent" if metric.is_share else "In the label's units (lower is better)"
    unit = metric.title if metric.label_kind is Classes and not metric.is_share else unit
    lines.append(f"{unit}, as mean and standard error over seeds; trials of {row.steps} steps.")
    return "\n".join(lines)


def _cell(metric: Metric, mean: float | None, error: float | None) -> str:
    if metric.is_share or mean is None:
        return percent(mean, error)
    return metric.show(mean) + ("" if error is None else f" ± {error:.2g}")


def _other_cell(metric: Metric, row: Row) -> str:
    return _cell(metric, row.others.get(metric.name), row.others.get(f"{metric.name}_se"))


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
