"""The results of check and adapt, as text and as JSON."""

import textwrap
from typing import Any

import pandas as pd
from tabulate import tabulate

from holdfast.api.adaptation import Adaptation
from holdfast.diagnostics.check_page import effect_text, headline, predicted_lines
from holdfast.metrics.goal import described
from holdfast.monitoring.check import Check

_WIDTH, _PROBLEMS_SHOWN = 92, 10


def check_json(result: Check) -> dict[str, Any]:
    return {
        "rows": result.rows,
        "problems": _records(result.problems),
        "accuracy_estimate": result.accuracy_estimate,
        "accuracy_interval": result.accuracy_interval,
        "assumption": result.assumption,
        "fit_estimate": result.fit_estimate,
        "predicted": _records(result.predicted.rename_axis("label").reset_index()),
        "limits": result.limits,
    }


def check_text(result: Check) -> str:
    lines = [headline(result)]
    for problem in result.problems.head(_PROBLEMS_SHOWN).itertuples():
        effect = effect_text(problem.effect, problem.decisions_changed)
        lines += [f"  {problem.kind}: {effect}", _wrapped(problem.message, 4)]
    if (rest := len(result.problems) - _PROBLEMS_SHOWN) > 0:
        lines.append(f"  {rest} more, which --json and --report list")
    lines += ["Predictions", _table(predicted_lines(result), ["", "in training", "now"])]
    lines.append("Estimated accuracy")
    if result.accuracy_interval is not None:
        low, high = result.accuracy_interval
        fit = "" if result.fit_estimate is None else f"; fit expected {result.fit_estimate:.1%}"
        lines.append(
            f"  {result.accuracy_estimate:.1%}  (90% interval {low:.1%} to {high:.1%}{fit})"
        )
    return "\n".join([*lines, _wrapped(result.assumption, 2), _wrapped(result.limits, 0)])


def adaptation_json(result: Adaptation) -> dict[str, Any]:
    lines = [] if result.figures is None else result.figures.itertuples()
    return {
        "method": result.method,
        "reason": result.reason,
        "figures": {
            metric: {"before": before, "after": after, "difference_interval": [low, high]}
            for metric, before, after, low, high in lines
        },
        "basis": result.basis,
    }


def adaptation_text(result: Adaptation) -> str:
    parts = [f"Method: {result.method}", _wrapped(result.reason, 2)]
    if result.figures is not None:
        lines = []
        for name, before, after, low, high in result.figures.itertuples():
            metric = described(name)
            ends = " to ".join("+" * (end > 0) + metric.show(end) for end in (low, high))
            lines.append([metric.heading, metric.show(before), metric.show(after), ends])
        table = _table(lines, ["", "before", "after", "change, 90% interval"])
        parts += ["On these rows", table, _wrapped(result.basis, 2)]
    return "\n".join(parts)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _table(lines: list[list[str]], titles: list[str]) -> str:
    sides = ["left", *["right"] * (len(titles) - 1)]
    text = tabulate(lines, titles, "plain", disable_numparse=True, colalign=sides)
    return textwrap.indent(text, "  ")


def _wrapped(text: str, indent: int) -> str:
    return textwrap.indent(textwrap.fill(text, _WIDTH - indent), " " * indent)
