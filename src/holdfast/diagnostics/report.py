"""One self-contained HTML page on a model and some labelled rows."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from scipy.special import softmax

from holdfast import summary
from holdfast.data.guides import Guide
from holdfast.data.tables import respell
from holdfast.data.target import label_numbers
from holdfast.diagnostics.drawing import draw_chart, draw_graph
from holdfast.diagnostics.measures import POWERS, calibration, sweep_tie, violations
from holdfast.errors import HoldfastError
from holdfast.evaluation import Scored
from holdfast.files import replace_file
from holdfast.groups import Codes, Floats
from holdfast.metrics.groups import Evaluation, Grouping, all_groups
from holdfast.model import Model

_MOST_LINES = 200
_TIE_NAMES = {1.0: "training", 0.0: "no tie", -1.0: "reversed"}


def check_report_path(path: Path) -> None:
    """Before the work is done. The suffix also keeps a slip from overwriting a table or a model."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise HoldfastError(
            f"The report is a web page, so its name must end in .html, unlike {path}."
        )


def write_report(
    model: Model, scored: Scored, labels: pd.Series, table: pd.DataFrame, path: Path
) -> None:
    template = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    ).from_string(files(__package__).joinpath("report.html.jinja").read_text("utf-8"))
    page = template.render(_content(model, scored, labels, respell(table, model.graph.guides)))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, page.encode())
    except OSError as error:
        raise HoldfastError(f"Cannot write the report to {path}: {error.strerror}.") from error


def _content(
    model: Model, scored: Scored, labels: pd.Series, table: pd.DataFrame
) -> dict[str, Any]:
    result, label = scored.result, model.graph.label
    results = [result, *result.baselines.values()]
    guides = {g.name: g.encode(table[g.name]) for g in model.guides if g.name in table}
    if model.target is None:
        y, predictions = scored.grouping[label][0], softmax(scored.outputs, axis=2)
        outcomes = (predictions.argmax(axis=2) == y).astype(float)
        said, seen = predictions.max(axis=2), outcomes
    else:
        y, predictions = Guide(label, model.target.bins).encode(labels)[0], scored.outputs
        said, numbers = model.target.restore(predictions), label_numbers(labels)
        outcomes, seen = np.square(said - numbers), np.broadcast_to(numbers, said.shape)
    codes = {label: y, **{name: found[0] for name, found in guides.items()}}
    curves = list(map(calibration, said, seen))
    form = ".0%" if model.target is None else ".4g"
    tables = {"groups": _lines([r.groups for r in results], scored.grouping)}
    if isinstance(result, Evaluation) and result.causes is not None:
        tables |= {n: _lines([getattr(r, n) for r in results]) for n in ("causes", "subgroups")}
    return {
        "model": model,
        "rows": len(y),
        "regression": model.target is not None,
        "names": ["holdfast", *(summary.BASELINE_TITLES[name] for name in result.baselines)],
        "styles": ["ours", *result.baselines],
        "results": results,
        "tables": tables,
        "graph": draw_graph(model.graph),
        "violations": [(c, violations(predictions, c, codes)) for c in model.constraints],
        "calibration": draw_chart(
            [c.predicted for c in curves], [c.observed for c in curves], form
        ),
        "calibration_errors": [curve.error for curve in curves],
        "sweeps": _sweeps(model, outcomes, y, guides, form),
        "summary": summary.as_text(model),
    }


def _lines(frames: list[pd.DataFrame], grouping: Grouping | None = None) -> dict[str, Any]:
    """A table's lines with each model's figure and interval. An empty group has none."""

    def plain(key: Any) -> tuple[Any, ...]:
        return tuple(None if pd.isna(v) else v for v in (key if isinstance(key, tuple) else [key]))

    ours, figures = frames[0], np.stack([frame.to_numpy(float)[:, 1:] for frame in frames], axis=1)
    found = {
        plain(key): (rows, own)
        for key, rows, own in zip(ours.index, ours.rows, figures, strict=True)
    }
    keys = list(found if grouping is None else map(plain, all_groups(grouping)[0].index))
    if len(keys) > _MOST_LINES:
        worst_first = ours.iloc[:, 1].to_numpy().argsort()[:: 1 if "accuracy" in ours else -1]
        keys = [plain(key) for key in ours.index[worst_first[:_MOST_LINES]]]
    return {
        "titles": ours.index.names,
        "lines": [(key, *found.get(key, (0, None))) for key in keys],
        "left_out": len(set(found) - set(keys)),
        # Bars run from 0 to this. One wide interval must not squeeze all others.
        "top": 1.0 if "accuracy" in ours else 1.2 * figures[..., 0].max() or 1.0,
    }


def _sweeps(
    model: Model, outcomes: Floats, y: Codes, guides: Grouping, form: str
) -> list[dict[str, Any]]:
    ties, found = {tie.name: tie for tie in model.ties}, []
    for name in model.graph.attributes:
        sweep: dict[str, Any] = {"name": name, "chart": None}
        if name not in guides:
            sweep["why"] = "These rows do not have the column."
        elif name not in ties:
            sweep["why"] = "It has too many values for that."
        elif np.isnan((result := sweep_tie(outcomes, y, guides[name], ties[name])).means).all():
            sweep["why"] = "Too many combinations of it and the label have no rows here."
        else:
            means = result.means if model.target is None else result.means**0.5
            sweep["chart"] = draw_chart([POWERS] * len(means), list(means), form, _TIE_NAMES)
            sweep["ends"] = [
                [None if np.isnan(m) else m for m in line]
                for line in means[:, [0, len(POWERS) // 2, -1]]
            ]
            sweep["effective_rows"] = result.effective_rows[result.effective_rows > 0].min()
        found.append(sweep)
    return found
