"""The result of evaluate, as text and as JSON."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.printing import plain_table, records, with_nulls, wrapped
from holdfast.metrics.decisions import CLASS_TITLES
from holdfast.metrics.goal import described
from holdfast.metrics.groups import worst_large_group
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.metric import ACCURACY, METRICS
from holdfast.metrics.results import AnyEvaluation, Evaluation
from holdfast.metrics.sets import SetFigures, set_cells, set_titles
from holdfast.metrics.verdict import AGAINST, RIVAL_TITLES

_OF_CAUSES = {"best cause": "best_cause_accuracy", "worst cause": "worst_cause_accuracy"}
_OF_SUBGROUPS = {"worst subgroup": "worst_subgroup_accuracy"}

_CLASSES_SHOWN = 20
_METRICS_ABREAST = 5


def evaluation_json(result: AnyEvaluation) -> dict[str, Any]:
    found = {**_headline(result), "groups": [{"group": k, **v} for k, v in _lines(result.groups)]}
    if isinstance(result, Evaluation):
        found["classes"] = records(result.classes.rename_axis("class").reset_index())
    if isinstance(result, Evaluation) and result.causes is not None:
        found["causes"] = [key | figures for key, figures in _lines(result.causes)]
        found["subgroups"] = [key | figures for key, figures in _lines(result.subgroups)]
    if (sets := result.sets) is not None:
        figures = {name: own for name, own in vars(sets).items() if isinstance(own, float)}
        found["sets"] = with_nulls(figures) | {"groups": _by_group(sets.groups)}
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
    parts = ["\n".join(wrapped(line, hanging=2) for line in result.verdict.splitlines())]
    parts.append(_table(result, "groups", _overall(result), "(missing)"))
    if isinstance(result, Evaluation):
        parts.append(_class_table(result.classes))
    if isinstance(result, Evaluation) and result.causes is not None:
        parts.append(_table(result, "causes", _OF_CAUSES, "(none)"))
        parts.append(_table(result, "subgroups", _OF_SUBGROUPS, "(none)"))
    if result.slices is not None and len(result.slices) > 1:
        parts.append(_slice_table(result, result.slices))
    if result.sets is not None:
        parts.append(_set_table(result.sets))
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
    rival = next(name for name in (AGAINST, *RIVAL_TITLES) if name in result.baselines)
    theirs, tables = result.baselines[rival].slices, []
    assert theirs is not None
    for start in range(1, len(slices.columns), _METRICS_ABREAST):
        metrics, table = [*map(described, slices.columns[start : start + _METRICS_ABREAST])], []
        for position, key in enumerate(_keys(slices)):
            pairs = ((m.show(f[m.name].iloc[position]) for f in (slices, theirs)) for m in metrics)
            cells = ("{} ({})".format(*pair) for pair in pairs)
            table.append([_name(key, "(missing)"), str(slices.rows.iloc[position]), *cells])
        tables.append(_rendered(slices, ["rows", *(metric.heading for metric in metrics)], table))
    return "\n\n".join(tables) + f"\nIn brackets: {RIVAL_TITLES[rival]}."


def _class_table(classes: pd.DataFrame) -> str:
    shown = classes.iloc[np.sort(classes.recall.to_numpy().argsort()[:_CLASSES_SHOWN])]
    lines = [
        [str(label), str(rows), *map(ACCURACY.show, shares)]
        for label, rows, *shares in shown[["rows", *CLASS_TITLES]].itertuples()
    ]
    rest = f"\nThose with the least recall, of {len(classes)}." * (len(shown) < len(classes))
    return _rendered(classes, ["rows", *CLASS_TITLES.values()], lines) + rest


def _set_table(sets: SetFigures) -> str:
    keys = (_name(key, "(missing)") for key in _keys(sets.groups))
    lines = [[key, *cells] for key, cells in zip(keys, set_cells(sets), strict=False)]
    titles, kind = set_titles(sets), "Intervals" if sets.single is None else "Sets"
    table = _rendered(sets.groups, titles, [*lines, [], ["all", *set_cells(sets)[-1]]])
    return f"{kind} for a coverage of {100 * sets.asked:g}%\n{table}"


def _name(key: dict[str, Any], blank: str) -> str:
    return ", ".join(blank if value is None else value for value in key.values())


def _rendered(frame: pd.DataFrame, titles: list[str], lines: list[list[str]]) -> str:
    """Under the names of the frame's index, and the titles."""
    text = plain_table(lines, [", ".join(map(str, frame.index.names)), *titles])
    first, *rest = text.splitlines()
    return "\n".join([first, "─" * len(first), *rest])


def _keys(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Each line's key, by the names of the index."""
    return list(map(with_nulls, frame.index.to_frame().to_dict("records")))


def _lines(frame: pd.DataFrame) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    return [
        (key, {"rows": rows, frame.columns[1]: figure, "interval": [low, high]})
        for key, (_, rows, figure, low, high) in zip(_keys(frame), frame.itertuples(), strict=True)
    ]


def _slices(result: AnyEvaluation) -> list[dict[str, Any]]:
    return [] if result.slices is None else _by_group(result.slices)


def _by_group(frame: pd.DataFrame) -> list[dict[str, Any]]:
    lines = zip(_keys(frame), frame.to_dict("records"), strict=True)
    return [{"group": key, **with_nulls(figures)} for key, figures in lines]


def _figure(result: AnyEvaluation, name: str) -> Any:
    return result.metrics.get(name, getattr(result, name, None))


def _headline(result: AnyEvaluation) -> dict[str, Any]:
    names = [
        *(_overall(result) | _OF_CAUSES | _OF_SUBGROUPS).values(),
        "mean_prediction",
        "mean_label",
    ]
    figures = {name: _figure(result, name) for name in names}
    return with_nulls({name: figure for name, figure in figures.items() if figure is not None})
