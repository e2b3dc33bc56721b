"""One self-contained HTML page on a model and some labelled rows."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Cells, Coded, Codes, Floats, count
from holdfast.causal.graph import Constraint
from holdfast.data.independence import rake
from holdfast.diagnostics.drawing import Chart, draw_chart, draw_graph
from holdfast.diagnostics.evaluation import Scored
from holdfast.diagnostics.explaining import advice
from holdfast.diagnostics.explaining.explanation import Explanation
from holdfast.diagnostics.pages import write_page
from holdfast.diagnostics.report_decision import decision_sections, headline
from holdfast.metrics.goal import described
from holdfast.metrics.groups import Grouping, all_groups
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP, MIN_COVERAGE, effective_rows
from holdfast.metrics.labels import Classes, Predictions, Quantity
from holdfast.metrics.metric import ACCURACY, Metric, calibration, claims
from holdfast.metrics.results import Evaluation
from holdfast.metrics.sets import SetFigures, set_cells, set_titles
from holdfast.metrics.verdict import CONSTANT, RIVAL_TITLES
from holdfast.model import summary
from holdfast.model.model import Model, TrainingTie
from holdfast.tables.cells import positions
from holdfast.tables.inputs import respell

# From the training tie, through none, to its reverse.
POWERS = np.linspace(1, -1, 21)

_SHARES_LEFT = np.linspace(0.05, 1, 20)
_OUTPUTS_AT_ONCE = 50

_LINES_SHOWN, _MOST_LINES = 20, 500
_TIE_NAMES = {1.0: "training", 0.0: "none", -1.0: "reversed"}


class Sweep(NamedTuple):
    # [models, powers]. NaN where too much of the distribution has no rows.
    means: Floats
    # [powers]
    effective_rows: Floats
    # Whether some rows got the tie of all training environments together.
    pooled: bool
    # Rows with a blank, or with a value or class that training never saw.
    left_out: int


def violations(
    predictions: Sequence[Floats], constraint: Constraint, codes: Mapping[str, Codes]
) -> Floats | None:
    """The share of the predictions' variance within strata that the attribute explains.

    It is less what chance would explain. Each model's predictions are [rows, outputs].
    """
    if any(name not in codes for name in (constraint.attribute, *constraint.given)):
        return None
    cells = Cells.of(codes[constraint.attribute], [codes[name] for name in constraint.given])
    known = cells.cell != MISSING
    if cells.vacuous or count(cells.cell) == known.sum():
        return None

    starts = range(0, predictions[0].shape[1], _OUTPUTS_AT_ONCE)

    def variance_within(group: Codes) -> Floats:
        squares = [
            sum(
                _squares_within(of_model[known, start : start + _OUTPUTS_AT_ONCE], group)
                for start in starts
            )
            for of_model in predictions
        ]
        return np.array(squares) / (len(group) - count(group))

    in_cells, in_strata = variance_within(cells.cell[known]), variance_within(cells.stratum[known])
    return ((in_strata - in_cells) / in_strata.clip(min=1e-12)).clip(min=0)


def _squares_within(values: Floats, group: Codes) -> float:
    frame = pd.DataFrame(values, dtype=float)
    return float(np.square(frame - frame.groupby(group).transform("mean")).to_numpy().sum())


def without_trend(predictions: Floats, numbers: Floats, bins: Codes) -> Floats:
    """Less their line on a numeric label in each bin, which would pass for a violation."""
    left = predictions.copy()
    for rows in (bins == code for code in np.unique(bins)):
        centred = numbers[rows] - numbers[rows].mean()
        slopes = predictions[:, rows, 0] @ centred / (centred @ centred or 1)
        left[:, rows, 0] -= np.outer(slopes, centred)
    return left


def sweep_tie(
    outcomes: Floats,
    y: Codes,
    attribute: Coded,
    tie: TrainingTie,
    env: Coded | None = None,
    row_weights: Floats | None = None,
) -> Sweep:
    """The mean of `outcomes`, [models, rows], with the training odds ratios raised to each power.

    An environment that training had gets its own ratios, and all other rows the pooled ones.
    """
    tables = np.array([*tie.by_env.values(), tie.counts], dtype=float)
    value = positions(attribute[1], tie.values)[attribute[0]]
    table = np.full(len(y), MISSING) if env is None else positions(env[1], [*tie.by_env])[env[0]]
    known = (value != MISSING) & (y < tables.shape[2])
    cell, rows = (table[known], value[known], y[known]), np.zeros(tables.shape)
    own = np.ones(known.sum()) if row_weights is None else row_weights[known]
    np.add.at(rows, cell, own)
    # Classes keep their shares in these rows, and the attribute its shares in training.
    classes = rows.sum(axis=1, keepdims=True) / (own.sum() or 1)
    values = tables.sum(axis=2, keepdims=True) / tables.sum(axis=(1, 2), keepdims=True).clip(min=1)
    totals = {2: values * classes.sum(axis=2, keepdims=True), 1: classes}
    means, effective = np.full((len(outcomes), len(POWERS)), np.nan), np.zeros(len(POWERS))
    for place, power in enumerate(POWERS):
        # Half a row keeps the reverse of an empty cell finite.
        weights = rake((tables + 0.5) ** power, totals)[cell] * own / rows[cell]
        if weights.sum() >= MIN_COVERAGE:
            means[:, place] = np.average(outcomes[:, known], axis=1, weights=weights)
            effective[place] = effective_rows(weights)
    pooled = bool(tie.by_env) and bool((cell[0] == MISSING).any())
    return Sweep(means, effective, pooled, int((~known).sum()))


def write_report(
    model: Model,
    scored: Scored,
    notes: list[str],
    uses: Explanation | None,
    source: Mapping[str, str | None],
    path: Path,
) -> None:
    """`notes` are the warnings that scoring gave. `source` names the "model" and the "file"."""
    content = _content(model, scored, respell(scored.table, model.graph.nuisances))
    content |= {"source": source, "today": date.today(), "headline": headline(model, scored)}
    write_page(
        "report.html.jinja",
        path,
        **content,
        **decision_sections(model, scored),
        notes=notes,
        uses=uses and _uses(uses),
    )


class RowView(NamedTuple):
    """Each model's predictions as the report's measures read them. Ours is first."""

    # The label's strata.
    y: Codes
    # [models, rows]: what the main metric averages, what the model said, and what happened.
    outcomes: Floats
    said: Floats
    seen: Floats
    # For each model [rows, outputs], and the same for a constraint that is given the label.
    scores: Sequence[Floats]
    scores_given_label: Sequence[Floats]


def _of_classes(model: Model, truth: Codes, predictions: list[Predictions]) -> RowView:
    assert isinstance(model.label_kind, Classes)
    # Labels alone are a claim of certainty.
    certain = np.eye(len(model.label_kind.labels), dtype=np.float32)
    scores = [
        p.scores if p.has_scores else certain.take(p.decisions, 0, mode="clip") for p in predictions
    ]
    right = np.array([p.decisions == truth for p in predictions], dtype=float)
    positive = model.goal.positive_code(model.label_kind)
    said, seen = np.swapaxes([claims(truth, of_model, positive) for of_model in scores], 0, 1)
    return RowView(truth, right, said, seen, scores, scores)


def _of_quantity(model: Model, truth: Floats, predictions: list[Predictions]) -> RowView:
    kind = model.label_kind
    assert isinstance(kind, Quantity)
    y, said = kind.strata(truth), np.array([p.decisions for p in predictions])
    scores, seen = kind.targets(said)[..., None], np.broadcast_to(truth, said.shape)
    given_label = without_trend(scores, truth, y)
    return RowView(y, np.square(said - truth), said, seen, [*scores], [*given_label])


def _content(model: Model, scored: Scored, table: pd.DataFrame) -> dict[str, Any]:
    result, label, metric = scored.result, model.graph.label, model.metric
    rivals = {name: own for name, own in result.baselines.items() if name != CONSTANT}
    results, regression = [result, *rivals.values()], isinstance(model.label_kind, Quantity)
    nuisances = {g.name: g.encode(table[g.name]) for g in model.nuisances if g.name in table}
    view = _of_quantity if regression else _of_classes
    rows = view(model, scored.truth, scored.predictions)
    codes = {label: rows.y, **{name: found[0] for name, found in nuisances.items()}}
    curves = [calibration(*pair, scored.weights) for pair in zip(rows.said, rows.seen, strict=True)]
    tables = {"groups": _lines(metric, [r.groups for r in results], scored.grouping)}
    if isinstance(result, Evaluation) and result.causes is not None:
        tables |= {
            n: _lines(metric, [getattr(r, n) for r in results]) for n in ("causes", "subgroups")
        }
    return {
        "model": model,
        "rows": len(rows.y),
        "regression": regression,
        "measure": metric.title,
        "figure": metric.show,
        "share": ACCURACY.show,
        "names": ["holdfast", *(RIVAL_TITLES[name] for name in rivals)],
        "styles": ["ours", *rivals],
        "results": results,
        "enough": ENOUGH_FOR_A_GROUP,
        "slices": _slices(results),
        "positive": None if model.threshold is None else _positive(model),
        "tables": tables,
        "graph": draw_graph(model.graph),
        "violations": [
            (c, violations(rows.scores_given_label if label in c.given else rows.scores, c, codes))
            for c in model.constraints
        ],
        "calibration": draw_chart(
            [c.predicted for c in curves], [c.observed for c in curves], metric.is_share
        ),
        "selective": None if regression else _selective(rows, scored.weights),
        "sets": result.sets and _sets(result.sets),
        "calibration_errors": [curve.error for curve in curves],
        "sweeps": [
            _sweep(model, name, rows, nuisances, scored.weights) for name in model.graph.attributes
        ],
        "summary": summary.as_text(model),
    }


def _uses(found: Explanation) -> dict[str, Any]:
    """Bars run from 0 to the largest figure."""
    charts = {"columns": advice.shown_columns(found), "words": advice.shown_words(found)}
    return {"added": advice.show_added(found)} | {
        name: {
            "lines": [(line, advice.remarks(line, found)) for _, line in frame.iterrows()],
            "top": frame[["ours", "plain"]].to_numpy(float).max(initial=0) or 1.0,
            "left_out": len(getattr(found, name)) - len(frame),
        }
        for name, frame in charts.items()
    }


def _selective(rows: RowView, weights: Floats) -> Chart:
    """Each model's error rate on its surest rows, against their share."""
    curves = []
    for scores, right in zip(rows.scores, rows.outcomes, strict=True):
        order = np.lexsort((np.random.default_rng(0).random(len(right)), -scores.max(axis=1)))
        mass = weights[order].cumsum()
        errors = ((1 - right) * weights)[order].cumsum() / mass
        curves.append(np.interp(_SHARES_LEFT * mass[-1], mass, errors))
    names = {share: f"{share:.0%}" for share in (0, 0.25, 0.5, 0.75, 1)}
    return draw_chart([_SHARES_LEFT] * len(curves), curves, True, names)


def _sets(sets: SetFigures) -> dict[str, Any]:
    *cells, overall = set_cells(sets)
    worst = np.sort(sets.groups.coverage.to_numpy().argsort(kind="stable")[:_LINES_SHOWN])
    lines = [(_plain(sets.groups.index[n]), cells[n]) for n in worst]
    return {"found": sets, "titles": set_titles(sets), "lines": lines, "overall": overall}


def _positive(model: Model) -> object:
    assert isinstance(model.label_kind, Classes)
    return model.label_kind.labels[model.goal.positive_code(model.label_kind)]


def _worst_first(metric: Metric, frame: pd.DataFrame) -> Codes:
    """Groups with few rows go last, since chance makes many of them the worst."""
    return np.lexsort((metric.merit(frame[metric.name]), frame.rows < ENOUGH_FOR_A_GROUP))


def _plain(key: Any) -> tuple[Any, ...]:
    return tuple(None if pd.isna(v) else v for v in (key if isinstance(key, tuple) else [key]))


def _slices(results: list[Any]) -> dict[str, Any] | None:
    """The largest, each with every model's figures."""
    if (ours := results[0].slices) is None or len(ours) < 2:
        return None
    shown = np.sort((-ours.rows.to_numpy()).argsort(kind="stable")[:_LINES_SHOWN])
    return {
        "metrics": [described(name) for name in ours.columns[1:]],
        "titles": ours.index.names,
        "lines": [(_plain(ours.index[n]), [r.slices.iloc[n] for r in results]) for n in shown],
        "left_out": len(ours) - len(shown),
    }


def _lines(
    metric: Metric, frames: list[pd.DataFrame], grouping: Grouping | None = None
) -> dict[str, Any]:
    """A table's lines with each model's figure and interval. An empty group has none."""
    ours, figures = frames[0], np.stack([frame.to_numpy(float)[:, 1:] for frame in frames], axis=1)
    filled = [*zip(map(_plain, ours.index), ours.rows, figures, strict=True)]
    by_key = {line[0]: line for line in filled}
    keys = by_key if grouping is None else map(_plain, all_groups(grouping)[0].index)
    lines: list[Any] = [by_key.get(key, (key, 0, None)) for key in keys]
    if len(lines) > _LINES_SHOWN:
        lines = [filled[n] for n in _worst_first(metric, ours)] + [
            line for line in lines if not line[1]
        ]
    return {
        "titles": ours.index.names,
        "lines": lines[:_LINES_SHOWN],
        "folded": lines[_LINES_SHOWN:_MOST_LINES],
        "left_out": len(lines[_MOST_LINES:]),
        # Bars run from 0 to this. One wide interval must not squeeze all others.
        "top": 1.0 if metric.is_share else 1.2 * figures[..., 0].max() or 1.0,
    }


def _sweep(
    model: Model, name: str, rows: RowView, nuisances: Grouping, weights: Floats
) -> dict[str, Any]:
    tie = next((tie for tie in model.ties if tie.name == name), None)
    if name not in nuisances:
        return {"name": name, "why_not": "These rows do not have the column."}
    if tie is None:
        return {"name": name, "why_not": "It has too many values for that."}
    env = nuisances.get(model.graph.env or "")
    found = sweep_tie(rows.outcomes, rows.y, nuisances[name], tie, env, weights)
    if np.isnan(found.means).all():
        return {"name": name, "why_not": "Too many of its values have no rows here in some class."}
    means = found.means ** (1 / model.metric.power)
    return {
        "name": name,
        "found": found,
        "chart": draw_chart([POWERS] * len(means), list(means), model.metric.is_share, _TIE_NAMES),
        "ends": [
            [None if np.isnan(m) else m for m in means[:, n]] for n in (0, len(POWERS) // 2, -1)
        ],
        "effective_rows": found.effective_rows[found.effective_rows > 0].min(),
    }
