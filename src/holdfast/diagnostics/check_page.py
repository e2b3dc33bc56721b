"""The result of `check` as one self-contained page, and the words that it shares with the text."""

from pathlib import Path

import numpy as np

from holdfast.diagnostics.pages import write_page
from holdfast.metrics.metric import ACCURACY, RMSE
from holdfast.monitoring.check import Check


def write_check_page(result: Check, path: Path) -> None:
    write_page(
        "check.html.jinja",
        path,
        result=result,
        label=result.predicted.index.name,
        headline=headline(result),
        predicted=predicted_lines(result),
        largest=result.problems.effect.max(),
        effect_text=effect_text,
        share=ACCURACY.show,
    )


def headline(result: Check) -> str:
    count, rows = len(result.problems), f"{result.rows} row{'s' * (result.rows > 1)}"
    if count > 1:
        return f"{count} problems in {rows}, the largest effect first"
    return f"{'1 problem' if count else 'No problem found'} in {rows}"


def effect_text(effect: float, decisions_changed: float) -> str:
    if np.isnan(effect):
        return "effect unknown"
    changed = (
        "" if np.isnan(decisions_changed) else f", changes {decisions_changed:.1%} of decisions"
    )
    return f"effect {effect:.2f}{changed}"


def predicted_lines(result: Check) -> list[list[str]]:
    """A regression has the one line of its mean."""
    show = RMSE.show if len(result.predicted) == 1 else ACCURACY.show
    return [[str(label), show(old), show(new)] for label, old, new in result.predicted.itertuples()]
