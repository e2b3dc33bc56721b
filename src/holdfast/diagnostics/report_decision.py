"""The parts of the report that a decision to ship rests on."""

from typing import Any, NamedTuple

import numpy as np

from holdfast.diagnostics.drawing import draw_chart
from holdfast.diagnostics.evaluation import Scored
from holdfast.metrics.decisions import CLASS_TITLES, by_threshold, confusion
from holdfast.metrics.goal import described
from holdfast.metrics.groups import with_interval, worst_large_group
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.labels import Classes
from holdfast.metrics.metric import Metric
from holdfast.metrics.results import Evaluation
from holdfast.metrics.verdict import RIVAL_TITLES
from holdfast.model.model import Model

_THRESHOLDS = np.linspace(0, 1, 51)
_TICKS = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
_MOST_IN_A_MATRIX, _MOST_CLASSES = 12, 100


class Cell(NamedTuple):
    figure: str
    note: str
    is_best: bool


def headline(model: Model, scored: Scored) -> dict[str, Any]:
    """Each model's figures, with those of the chosen metric first."""
    result, main = scored.result, model.metric
    results: dict[str, Any] = {"ours": result, **result.baselines}
    lines = {}
    for name in result.metrics:
        lines[name] = _line(described(name), [own.metrics[name] for own in results.values()])
    each = (*scored.predictions, model.constant(len(scored.truth)))
    overall = [with_interval(main, scored.truth, own, scored.weights) for own in each]
    notes = [f"{main.show(low)} to {main.show(high)}" for _, low, high in overall]
    lines[main.name] = _line(main, [figure for figure, *_ in overall], notes)
    worst, groups = described(f"worst_group_{main.name}"), [own.groups for own in results.values()]
    large: list[Any] = [worst_large_group(main, own) for own in groups]
    lines[worst.name] = _line(worst, [np.nan] * len(groups))
    if large[0] is not None:
        notes = [
            f"{own.rows:.0f} rows, {main.show(own.low)} to {main.show(own.high)}" for own in large
        ]
        lines[worst.name] = _line(worst, [own[main.name] for own in large], notes)
    if result.groups.rows.min() < ENOUGH_FOR_A_GROUP:
        title, cells = lines[worst.name]
        lines[worst.name] = f"{title}, of those with {ENOUGH_FOR_A_GROUP} rows or more", cells
    first = [model.goal.aim(model.label_kind), main.name, worst.name]
    if isinstance(result, Evaluation) and result.causes is not None:
        figures = [own.worst_cause_accuracy for own in results.values()]
        lines["causes"] = "On the worst cause", _line(main, figures)[1]
        first.append("causes")
    return {
        "models": {name: RIVAL_TITLES.get(name, "holdfast") for name in results},
        "lines": [lines[name] for name in dict.fromkeys([*first, *lines])],
    }


def _line(
    metric: Metric, figures: list[float], notes: list[str] | None = None
) -> tuple[str, list[Cell]]:
    shown, merits = [metric.show(figure) for figure in figures], metric.merit(np.array(figures))
    # Neither more nor fewer flagged rows are better.
    has_best = metric.name != "flagged" and not np.isnan(merits).all()
    best = shown[np.nanargmax(merits)] if has_best else None
    cells = zip(shown, notes or [""] * len(shown), strict=True)
    return metric.title[0].upper() + metric.title[1:], [
        Cell(*cell, cell[0] == best) for cell in cells
    ]


def decision_sections(model: Model, scored: Scored) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(["classes", "confusion", "thresholds"])
    if not isinstance(result := scored.result, Evaluation):
        return found
    kind = model.label_kind
    assert isinstance(kind, Classes)
    truth, weights, count = scored.truth, scored.weights, len(kind.labels)
    shown = np.sort(result.classes.recall.to_numpy().argsort()[:_MOST_CLASSES])
    found["classes"] = {"titles": CLASS_TITLES, "table": result.classes.iloc[shown], "of": count}
    counts = confusion(count, truth, scored.predictions[0].decisions, weights / weights.mean())
    shown = np.sort((-counts.sum(axis=1)[:count]).argsort(kind="stable")[:_MOST_IN_A_MATRIX])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-12)
    found["confusion"] = {
        "labels": [kind.labels[code] for code in shown],
        "lines": [[*zip(counts[code, shown], shares[code, shown], strict=True)] for code in shown],
        "of": count,
    }
    if count != 2:
        return found
    positive, cost = model.goal.positive_code(kind), model.goal.miss_cost
    if (is_positive := truth == positive).any():
        # Labels alone have no threshold, and are the last of the models.
        scores = [own.scores[:, positive] for own in scored.predictions if own.has_scores]
        curves = [by_threshold(is_positive, own, weights, _THRESHOLDS, cost or 1) for own in scores]
        lines = (
            [own["cost"] for own in curves]
            if cost
            else [curves[0]["precision"], curves[0]["recall"]]
        )
        found["thresholds"] = draw_chart([_THRESHOLDS] * len(lines), lines, not cost, _TICKS)
    return found
