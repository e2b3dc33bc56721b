"""The result of check, as text and as JSON."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.printing import plain_table, records, wrapped
from holdfast.errors import listing
from holdfast.metrics.metric import ACCURACY, RMSE
from holdfast.monitoring.check import Check

_FAULTS_SHOWN, _DRIFTS_SHOWN = 10, 3


def check_json(result: Check) -> dict[str, Any]:
    return {
        "rows": result.rows,
        "problems": records(result.problems),
        "accuracy_estimate": result.accuracy_estimate,
        "accuracy_interval": result.accuracy_interval,
        "assumption": result.assumption,
        "fit_estimate": result.fit_estimate,
        "predicted": records(result.predicted.rename_axis("label").reset_index()),
        "limits": result.limits,
        "unfamiliar": records(result.unfamiliar),
        "periods": records(result.periods.reset_index()),
        "distributions": records(result.distributions),
    }


def check_text(result: Check) -> str:
    lines, found = [headline(result)], result.problems
    for is_fault, most in ((True, _FAULTS_SHOWN), (False, _DRIFTS_SHOWN)):
        if len(own := found[found.is_fault == is_fault]):
            lines.append("Faults" if is_fault else "Drift")
        for problem in own.head(most).itertuples():
            effect = effect_text(problem.effect, problem.decisions_changed)
            lines += [f"  {problem.kind}: {effect}", wrapped(problem.message, 4)]
        if len(rest := own[most:]):
            lines.append(wrapped(f"And less so: {listing(rest.column.dropna(), 6)}.", 2))
    lines += ["Predictions", _indented(predicted_lines(result), ["", "in training", "now"])]
    if len(result.periods):
        titles, *cells = period_lines(result)
        lines += ["By period", _indented(cells, titles)]
    lines.append("Estimated accuracy")
    if result.accuracy_interval is not None:
        low, high = result.accuracy_interval
        fit = "" if result.fit_estimate is None else f"; fit expected {result.fit_estimate:.1%}"
        lines.append(
            f"  {result.accuracy_estimate:.1%}  (90% interval {low:.1%} to {high:.1%}{fit})"
        )
    return "\n".join([*lines, wrapped(result.assumption, 2), wrapped(result.limits)])


def headline(result: Check) -> str:
    def counted(number: int, noun: str) -> str:
        return f"{number} {noun}{'s' * (number > 1)}"

    faults, rows = int(result.problems.is_fault.sum()), counted(result.rows, "row")
    if not len(result.problems):
        return f"No problem found in {rows}"
    drifts = len(result.problems) - faults
    first = f"{counted(faults, 'fault') if faults else 'No fault'} in {rows}"
    return first + f", {'and' if faults else 'but'} {counted(drifts, 'sign')} of drift" * bool(
        drifts
    )


def effect_text(effect: float, decisions_changed: float) -> str:
    if np.isnan(effect):
        return "effect unknown"
    changed = f", changes {decisions_changed:.1%} of decisions"
    return f"effect {effect:.2f}{'' if np.isnan(decisions_changed) else changed}"


def predicted_lines(result: Check) -> list[list[str]]:
    """A regression has the one line of its mean."""
    show = RMSE.show if len(result.predicted) == 1 else ACCURACY.show
    return [[str(label), show(old), show(new)] for label, old, new in result.predicted.itertuples()]


def period_lines(result: Check) -> list[list[str]]:
    """The titles come first."""
    periods = result.periods
    cells = {"": periods.index, "rows": periods.rows}
    if "class" in periods.attrs:
        cells[f"predicted {periods.attrs['class']}"] = periods.predicted.map(ACCURACY.show)
        cells["estimated accuracy"] = periods.accuracy_estimate.map(ACCURACY.show)
    else:
        cells["mean prediction"] = periods.predicted.map(RMSE.show)
    cells["faults"] = periods.faults.map(lambda names: listing(names, 3) or "none")
    return [[*cells], *pd.DataFrame(cells).astype(str).to_numpy().tolist()]


def _indented(lines: list[list[str]], titles: list[str]) -> str:
    return textwrap.indent(plain_table(lines, titles), "  ")
