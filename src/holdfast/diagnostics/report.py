"""One self-contained HTML page on a model and some labelled rows."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from scipy.special import softmax

from holdfast.base.files import replace_file
from holdfast.base.groups import Codes, Floats
from holdfast.diagnostics.charts import draw_chart
from holdfast.diagnostics.drawing import draw_graph
from holdfast.diagnostics.evaluation import Scored
from holdfast.diagnostics.measures import POWERS, calibration, sweep_tie, violations, without_trend
from holdfast.errors import HoldfastError
from holdfast.metrics.groups import Evaluation, Grouping, all_groups
from holdfast.metrics.intervals import rmse_interval, wilson_interval
from holdfast.metrics.quantity import label_numbers
from holdfast.model import summary
from holdfast.model.attributes import AttributeEncoder
from holdfast.model.model import Model
from holdfast.tables.inputs import respell

_LINES_SHOWN, _MOST_LINES = 20, 500
_TIE_NAMES = {1.0: "training", 0.0: "no tie", -1.0: "reversed"}


def check_report_path(path: Path) -> None:
    """Before the work is done. The suffix also keeps a slip from overwriting a table or a model."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise HoldfastError(
            f"The report is a web page, so its name must end in .html, unlike {path}."
        )


def write_report(
    model: Model,
    scored: Scored,
    labels: pd.Series,
    table: pd.DataFrame,
    notes: list[str],
    path: Path,
) -> None:
    """`notes` are the warnings that scoring gave."""
    template = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).from_string(files(__package__).joinpath("report.html.jinja").read_text("utf-8"))
    content = _content(model, scored, labels, respell(table, model.graph.guides))
    page = template.render(content, notes=notes)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, page.encode())
    except OSError as error:
        raise HoldfastError(f"Cannot write the report to {path}: {error.strerror}.") from error


def _content(
    model: Model, scored: Scored, labels: pd.Series, table: pd.DataFrame
) -> dict[str, Any]:
    result, label, percent = scored.result, model.graph.label, model.target is None
    results = [result, *result.baselines.values()]
    guides = {g.name: g.encode(table[g.name]) for g in model.guides if g.name in table}
    if model.target is None:
        y, predictions = scored.grouping[label][0], softmax(scored.outputs, axis=2)
        outcomes = (predictions.argmax(axis=2) == y).astype(float)
        said, seen, given_label = predictions.max(axis=2), outcomes, predictions
        intervals = [wilson_interval(right.mean(), len(y)) for right in outcomes]
    else:
        y, predictions = (
            AttributeEncoder(label, model.target.bins).encode(labels)[0],
            scored.outputs,
        )
        said, numbers = model.target.restore(predictions), label_numbers(labels)
        outcomes, seen = np.square(said - numbers), np.broadcast_to(numbers, said.shape)
        given_label = without_trend(predictions, numbers, y)
        intervals = [rmse_interval(squares, np.ones(len(y))) for squares in outcomes]
    codes = {label: y, **{name: found[0] for name, found in guides.items()}}
    curves = list(map(calibration, said, seen))
    tables = {"groups": _lines([r.groups for r in results], scored.grouping)}
    if isinstance(result, Evaluation) and result.causes is not None:
        tables |= {n: _lines([getattr(r, n) for r in results]) for n in ("causes", "subgroups")}
    return {
        "model": model,
        "rows": len(y),
        "regression": not percent,
        "figure": summary.percent if percent else summary.quantity,
        "names": ["holdfast", *(summary.BASELINE_TITLES[name] for name in result.baselines)],
        "styles": ["ours", *result.baselines],
        "results": results,
        "overall": zip(outcomes.mean(axis=1) ** (1 if percent else 0.5), intervals, strict=True),
        "worst": [found.groups.iloc[_worst_first(found.groups)[0]].tolist() for found in results],
        "tables": tables,
        "graph": draw_graph(model.graph),
        "violations": [
            (c, violations(given_label if label in c.given else predictions, c, codes))
            for c in model.constraints
        ],
        "calibration": draw_chart(
            [c.predicted for c in curves], [c.observed for c in curves], percent
        ),
        "calibration_errors": [curve.error for curve in curves],
        "sweeps": [_sweep(model, name, outcomes, y, guides) for name in model.graph.attributes],
        "summary": summary.as_text(model),
    }


def _worst_first(frame: pd.DataFrame) -> Codes:
    figures = frame.accuracy if "accuracy" in frame else -frame.rmse
    return figures.to_numpy().argsort(kind="stable")


def _lines(frames: list[pd.DataFrame], grouping: Grouping | None = None) -> dict[str, Any]:
    """A table's lines with each model's figure and interval. An empty group has none."""

    def plain(key: Any) -> tuple[Any, ...]:
        return tuple(None if pd.isna(v) else v for v in (key if isinstance(key, tuple) else [key]))

    ours, figures = frames[0], np.stack([frame.to_numpy(float)[:, 1:] for frame in frames], axis=1)
    filled = [*zip(map(plain, ours.index), ours.rows, figures, strict=True)]
    by_key = {line[0]: line for line in filled}
    keys = by_key if grouping is None else map(plain, all_groups(grouping)[0].index)
    lines: list[Any] = [by_key.get(key, (key, 0, None)) for key in keys]
    if len(lines) > _LINES_SHOWN:
        lines = [filled[n] for n in _worst_first(ours)] + [line for line in lines if not line[1]]
    return {
        "titles": ours.index.names,
        "lines": lines[:_LINES_SHOWN],
        "folded": lines[_LINES_SHOWN:_MOST_LINES],
        "left_out": len(lines[_MOST_LINES:]),
        # Bars run from 0 to this. One wide interval must not squeeze all others.
        "top": 1.0 if "accuracy" in ours else 1.2 * figures[..., 0].max() or 1.0,
    }


def _sweep(model: Model, name: str, outcomes: Floats, y: Codes, guides: Grouping) -> dict[str, Any]:
    tie = next((tie for tie in model.ties if tie.name == name), None)
    if name not in guides:
        return {"name": name, "why_not": "These rows do not have the column."}
    if tie is None:
        return {"name": name, "why_not": "It has too many values for that."}
    found = sweep_tie(outcomes, y, guides[name], tie, guides.get(model.graph.env or ""))
    if np.isnan(found.means).all():
        return {"name": name, "why_not": "Too many of its values have no rows here in some class."}
    means = found.means if model.target is None else found.means**0.5
    return {
        "name": name,
        "found": found,
        "chart": draw_chart([POWERS] * len(means), list(means), model.target is None, _TIE_NAMES),
        "ends": [
            [None if np.isnan(m) else m for m in means[:, n]] for n in (0, len(POWERS) // 2, -1)
        ],
        "effective_rows": found.effective_rows[found.effective_rows > 0].min(),
    }
