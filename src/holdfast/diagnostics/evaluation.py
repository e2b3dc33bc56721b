"""A trained model and its baselines on labelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Coded, Codes, Floats, sizes
from holdfast.data.causes import read_causes
from holdfast.diagnostics.rivals import read_against
from holdfast.errors import listing, warn
from holdfast.features.attributes import AttributeEncoder
from holdfast.metrics.differences import Figures, differences
from holdfast.metrics.goal import warn_of_one_class
from holdfast.metrics.groups import Grouping, by_group, evaluate_causes, index_groups
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.labels import Predictions
from holdfast.metrics.metric import Metric
from holdfast.metrics.results import AnyEvaluation, Evaluation, evaluate_predictions
from holdfast.metrics.sets import set_figures
from holdfast.metrics.verdict import AGAINST, CONSTANT, Comparison, flaws, verdict
from holdfast.model.model import Model, Reader
from holdfast.tables.cells import factorize
from holdfast.tables.inputs import require, respell


class Scored(NamedTuple):
    result: AnyEvaluation
    # The label's values, and the predictions of each model but the constant one, ours first.
    truth: np.ndarray
    predictions: list[Predictions]
    grouping: Grouping
    # The rows that count, which are those with a weight, and their weights.
    table: pd.DataFrame
    weights: Floats


class Request(NamedTuple):
    # The columns to group by, and those of the causes. By default the model's own.
    by: Sequence[str]
    causes: Sequence[str]
    # The user's own predictions.
    against: Any
    # A row with none is left out.
    weights: Floats
    # That of the sets or intervals to score, if any.
    coverage: float | None


class Predicted(NamedTuple):
    # Of the chosen model, then of each baseline.
    each: list[Predictions]
    sets: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Predicted":
        sets = None if self.sets is None else self.sets[rows]
        return Predicted([own.take(rows) for own in self.each], sets)

    @classmethod
    def joined(cls, parts: list["Predicted"]) -> "Predicted":
        by_model = zip(*(part.each for part in parts), strict=True)
        each = [Predictions._make(map(np.concatenate, zip(*own, strict=True))) for own in by_model]
        sets = [part.sets for part in parts if part.sets is not None]
        return cls(each, np.concatenate(sets) if sets else None)


class Streamed(NamedTuple):
    """What is left of rows that were read a part at a time."""

    predicted: Predicted
    # Some of the rows with their features, for a report to explain.
    sample: pd.DataFrame
    # The warnings that predicting gave.
    notes: list[str]
    # How many rows each stands for, if they are a sample in which that differs.
    weights: pd.Series | None


def predict(model: Model, read: Reader, coverage: float | None) -> Predicted:
    sets = None if coverage is None else model.predict_sets(read, coverage)[1]
    return Predicted(model.predict_each(model.ensembles, read), sets)


def evaluate(
    model: Model, predicted: Predicted, labels: pd.Series, table: pd.DataFrame, request: Request
) -> Scored:
    """`table` holds the columns that the request or the model names."""
    kind, label, metrics = model.label_kind, model.graph.label, model.metrics
    weights, kept, own = request.weights, np.flatnonzero(request.weights), {}
    if request.against is not None:
        own[AGAINST] = read_against(
            request.against, model, table, kind.read(labels.iloc[kept])[0], kept
        )
    predictions, sets = predicted.each, None if predicted.sets is None else predicted.sets[kept]
    if len(kept) < len(weights):
        predictions = [found.take(kept) for found in predictions]
        labels, table, weights = labels.iloc[kept], table.iloc[kept], weights[kept]
    (truth, by_label), (ours, *others) = kind.read(labels), predictions
    grouping = {label: by_label, **_grouping(model, table, request.by)}
    columns = _cause_columns(model, table, request.causes)
    warn_of_one_class(kind, model.goal, truth, ours.decisions, weights, "rows")
    rivals = dict(zip(model.outcome.baselines, others, strict=True)) | own
    rivals[CONSTANT] = model.constant(len(truth))
    results: list[Any] = [
        evaluate_predictions(kind, model.goal, truth, found, grouping, weights)
        for found in (ours, *rivals.values())
    ]
    if columns:
        results = _with_causes(results, [ours, *rivals.values()], by_label, columns, weights)
    figures = _figures(metrics, truth, grouping, weights)
    gaps = differences(figures, ours, rivals, _units(model, table))
    result = replace(
        results[0],
        baselines=dict(zip(rivals, results[1:], strict=True)),
        differences=gaps,
        verdict=_verdict(
            model,
            gaps,
            figures(ours, np.arange(len(truth))),
            flaws(kind, model.goal, truth, ours, weights),
        ),
    )
    if sets is not None and request.coverage is not None:
        result = replace(result, sets=set_figures(sets, truth, grouping, weights, request.coverage))
    return Scored(result, truth, [*predictions, *own.values()], grouping, table, weights)


def _verdict(model: Model, gaps: pd.DataFrame, ours: Mapping[str, float], wrong: list[str]) -> str:
    aim = model.goal.aim(model.label_kind)
    comparisons = {
        rival: Comparison(ours[aim], ours[aim] - gap, None if np.isnan(low) else (low, high))
        for (rival, metric), gap, low, high in gaps.itertuples()
        if metric == aim
    }
    return verdict(aim, comparisons, wrong)


def _figures(
    metrics: Sequence[Metric], truth: np.ndarray, grouping: Grouping, weights: Floats
) -> Figures:
    """Every metric, and the main one in the worst of the groups that have enough rows."""
    main, group = metrics[0], index_groups(grouping, len(truth))[0]
    is_large = sizes(group) >= ENOUGH_FOR_A_GROUP

    def figures(predictions: Predictions, rows: Codes) -> dict[str, float]:
        taken = predictions if len(rows) == len(truth) else predictions.take(rows)
        found = {metric.name: metric(truth[rows], taken, weights[rows]) for metric in metrics}
        if len(large := rows[is_large[rows]]):
            decided = Predictions.of_decisions(predictions.decisions[large])
            each = by_group(main, truth[large], decided, group[large], weights[large])
            found[f"worst_group_{main.name}"] = main.worst(each)
        return found

    return figures


def _units(model: Model, table: pd.DataFrame) -> Codes:
    """Each row's subject, where the table says. Otherwise rows are taken to be independent."""
    name, rows = model.outcome.subject, np.arange(len(table))
    if name is None or name not in (table := respell(table, [name])):
        return rows
    codes = factorize(table[name])[0]
    return np.where(codes == MISSING, codes.max() + 1 + rows, codes)


def _with_causes(
    results: list[Evaluation],
    predictions: list[Predictions],
    label: Coded,
    causes: dict[str, pd.Series],
    weights: Floats,
) -> list[Evaluation]:
    present, (y, classes) = read_causes(causes), label
    for place, predicted in enumerate(predictions):
        if found := evaluate_causes(y, predicted.decisions, classes, present, [*causes], weights):
            results[place] = replace(results[place], **vars(found))
    scored = () if results[0].causes is None else results[0].causes.index
    if never := [name for name in causes if name not in scored]:
        warn(f"No row has {listing(never)} as its only cause, so there is no figure for that.")
    return results


def _cause_columns(model: Model, table: pd.DataFrame, named: Sequence[str]) -> dict[str, pd.Series]:
    wanted = named or model.causes
    table = respell(table, wanted)
    require(table, named, "is named as a cause")
    if absent := [name for name in wanted if name not in table]:
        warn(f"The data has no column {listing(absent)}, so there are no figures for the causes.")
        return {}
    return {name: table[name] for name in wanted}


def _grouping(model: Model, table: pd.DataFrame, by: Sequence[str]) -> Grouping:
    wanted = [
        n for n in by or model.graph.attributes or model.graph.nuisances if n != model.graph.label
    ]
    table = respell(table, wanted)
    if by:
        require(table, wanted, "is named to group by")
    present = [name for name in wanted if name in table]
    if absent := [name for name in wanted if name not in table]:
        label = model.label_kind.group_noun
        others = f" and {listing(present)}" if present else " only"
        warn(f"The data has no column {listing(absent)}, so the groups are by {label}{others}.")
    fitted = {nuisance.name: nuisance for nuisance in model.nuisances}
    return {n: (fitted.get(n) or AttributeEncoder.fit(table[n])).encode(table[n]) for n in present}
