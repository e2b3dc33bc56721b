"""The results of evaluate, check and adapt, as text and as JSON."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd
from tabulate import tabulate

from holdfast.api.adaptation import Adaptation
from holdfast.diagnostics.pages import effect_text, headline, predicted_lines
from holdfast.diagnostics.rivals import AGAINST, RIVAL_TITLES, STRONGEST_FIRST
from holdfast.metrics.goal import described
from holdfast.metrics.groups import worst_large_group
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.metric import METRICS
from holdfast.metrics.results import AnyEvaluation, Evaluation
from holdfast.metrics.sets import SetFigures, set_cells, set_titles
from holdfast.monitoring.check import Check

_WIDTH = 92
_OF_CAUSES = {"best cause": "best_cause_accuracy", "worst cause": "worst_cause_accuracy"}
_OF_SUBGROUPS = {"worst subgroup": "worst_subgroup_accuracy"}

_PROBLEMS_SHOWN = 10


def evaluation_json(result: AnyEvaluation) -> dict[str, Any]:
    found = {**_headline(result), "groups": [{"group": k, **v} for k, v in _lines(result.groups)]}
    if isinstance(result, Evaluation) and result.causes is not None:
        found["causes"] = [key | figures for key, figures in _lines(result.causes)]
        found["subgroups"] = [key | figures for key, figures in _lines(result.subgroups)]
    if (sets := result.sets) is not None:
        figures = {name: own for name, own in vars(sets).items() if isinstance(own, float)}
        found["sets"] = _with_nulls(figures) | {"groups": _by_group(sets.groups)}
    gaps: dict[str, dict[str, Any]] = defaultdict(dict)
    assert result.differences is not None
    for (rival, metric), value, low, high in result.differences.itertuples():
        gaps[rival][metric] = {"value": value, "interval": None if pd.isna(low) else [low, high]}
    return found | {
        "slices": _slices(result),
        "baselines": {
            n: _headline(b) | {"slices": _slices(b)} for n, b in result.baselines.items()
        },
        "differences": gaps,
        "verdict": result.verdict,
    }


def evaluation_text(result: AnyEvaluation) -> str:
    parts = [_table(result, "groups", _overall(result), "(blank)")]
    if isinstance(result, Evaluation) and result.causes is not None:
        parts.append(_table(result, "causes", _OF_CAUSES, "(none)"))
        parts.append(_table(result, "subgroups", _OF_SUBGROUPS, "(none)"))
    if result.slices is not None and len(result.slices) > 1:
        parts.append(_slice_table(result, result.slices))
    if result.sets is not None:
        parts.append(_set_table(result.sets))
    parts += [textwrap.fill(line, _WIDTH) for line in result.verdict.splitlines()]
    return "\n\n".join(parts)


def _overall(result: AnyEvaluation) -> dict[str, str]:
    """Headings, and the names of their figures. The main metric is first."""
    main, *others = map(described, result.metrics)
    worst = {"worst group": f"worst_group_{main.name}"}
    return {main.heading: main.name, **worst, **{m.heading: m.name for m in others}}


def _table(result: AnyEvaluation, field: str, totals: Mapping[str, str], blank: str) -> str:
    """One of an evaluation's tables beside the rivals', and under it the figures `totals`."""
    others = {t: result.baselines[n] for n, t in RIVAL_TITLES.items() if n in result.baselines}
    models: list[Any] = [result, *others.values()]
    frame = getattr(result, field)
    main = METRICS[frame.columns[1]]
    table: list[list[str]] = []
    for position, (key, line) in enumerate(_lines(frame)):
        ours, *rest = (main.show(getattr(m, field)[main.name].iloc[position]) for m in models)
        low, high = map(main.show, line["interval"])
        interval = f"{low.rstrip('%')}-{high}"
        table.append([_name(key, blank), str(line["rows"]), ours, interval, *rest])
    table.append([])
    for title, name in totals.items():
        show = (described(name) if name in result.metrics else main).show
        if title == "worst group" and frame.rows.min() < ENOUGH_FOR_A_GROUP <= frame.rows.max():
            lines: list[Any] = [worst_large_group(main, model.groups) for model in models]
            ours, *rest = (show(line[main.name]) for line in lines)
            table.append([f"worst of {ENOUGH_FOR_A_GROUP}+ rows", "", ours, "", *rest])
        ours, *rest = (show(_figure(model, name)) for model in models)
        table.append([title, str(frame.rows.sum()) if name == main.name else "", ours, "", *rest])
    return _rendered(frame, ["rows", "holdfast", "90% interval", *others], table)


def _slice_table(result: AnyEvaluation, slices: pd.DataFrame) -> str:
    """Ours, with the strongest rival's in brackets."""
    rival = next(name for name in (AGAINST, *STRONGEST_FIRST) if name in result.baselines)
    theirs, metrics = result.baselines[rival].slices, list(map(described, slices.columns[1:]))
    assert theirs is not None
    table = []
    for position, key in enumerate(_keys(slices)):
        pairs = ((m.show(f[m.name].iloc[position]) for f in (slices, theirs)) for m in metrics)
        cells = ("{} ({})".format(*pair) for pair in pairs)
        table.append([_name(key, "(blank)"), str(slices.rows.iloc[position]), *cells])
    titles = ["rows", *(metric.heading for metric in metrics)]
    return f"{_rendered(slices, titles, table)}\nIn brackets: {RIVAL_TITLES[rival]}."


def _set_table(sets: SetFigures) -> str:
    keys = (_name(key, "(blank)") for key in _keys(sets.groups))
    lines = [[key, *cells] for key, cells in zip(keys, set_cells(sets), strict=False)]
    titles, kind = set_titles(sets), "Intervals" if sets.single is None else "Sets"
    table = _rendered(sets.groups, titles, [*lines, [], ["all", *set_cells(sets)[-1]]])
    return f"{kind} for a coverage of {100 * sets.asked:g}%\n{table}"


def _name(key: dict[str, Any], blank: str) -> str:
    return ", ".join(blank if value is None else value for value in key.values())


def _rendered(frame: pd.DataFrame, titles: list[str], lines: list[list[str]]) -> str:
    """Under the names of the frame's index, and the titles."""
    head, sides = ", ".join(map(str, frame.index.names)), ["left", *["right"] * len(titles)]
    text = tabulate(lines, [head, *titles], "plain", disable_numparse=True, colalign=sides)
    first, *rest = text.splitlines()
    return "\n".join([first, "─" * len(first), *rest])


def _keys(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Each line's key, by the names of the index."""
    return list(map(_with_nulls, frame.index.to_frame().to_dict("records")))


def _lines(frame: pd.DataFrame) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    return [
        (key, {"rows": rows, frame.columns[1]: figure, "interval": [low, high]})
        for key, (_, rows, figure, low, high) in zip(_keys(frame), frame.itertuples(), strict=True)
    ]


def _slices(result: AnyEvaluation) -> list[dict[str, Any]]:
    return [] if result.slices is None else _by_group(result.slices)


def _by_group(frame: pd.DataFrame) -> list[dict[str, Any]]:
    lines = zip(_keys(frame), frame.to_dict("records"), strict=True)
    return [{"group": key, **_with_nulls(figures)} for key, figures in lines]


def _figure(result: AnyEvaluation, name: str) -> Any:
    return result.metrics.get(name, getattr(result, name, None))


def _headline(result: AnyEvaluation) -> dict[str, Any]:
    names = (_overall(result) | _OF_CAUSES | _OF_SUBGROUPS).values()
    figures = {name: _figure(result, name) for name in names}
    return _with_nulls({name: figure for name, figure in figures.items() if figure is not None})


def _with_nulls(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {name: None if pd.isna(value) else value for name, value in values.items()}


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
        "unfamiliar": _records(result.unfamiliar),
    }


def check_text(result: Check) -> str:
    lines = [headline(result)]
    for problem in result.problems.head(_PROBLEMS_SHOWN).itertuples():
        effect = effect_text(problem.effect, problem.decisions_changed)
        lines += [f"  {problem.kind}: {effect}", _wrapped(problem.message, 4)]
    if (rest := len(result.problems) - _PROBLEMS_SHOWN) > 0:
        lines.append(f"  {rest} more, which --json and --report list")
    lines += ["Predictions", _plain_table(predicted_lines(result), ["", "in training", "now"])]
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
        table = _plain_table(lines, ["", "before", "after", "change, 90% interval"])
        parts += ["On these rows", table, _wrapped(result.basis, 2)]
    return "\n".join(parts)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _plain_table(lines: list[list[str]], titles: list[str]) -> str:
    sides = ["left", *["right"] * (len(titles) - 1)]
    text = tabulate(lines, titles, "plain", disable_numparse=True, colalign=sides)
    return textwrap.indent(text, "  ")


def _wrapped(text: str, indent: int) -> str:
    return textwrap.indent(textwrap.fill(text, _WIDTH - indent), " " * indent)
