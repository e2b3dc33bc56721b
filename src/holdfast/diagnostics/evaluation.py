"""A trained model and its baselines on labelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Coded
from holdfast.data.causes import read_causes
from holdfast.errors import listing, warn
from holdfast.features.attributes import AttributeEncoder
from holdfast.metrics.causes import evaluate_causes
from holdfast.metrics.groups import Grouping
from holdfast.metrics.label_kind import Predictions
from holdfast.metrics.results import AnyEvaluation, Evaluation, evaluate_predictions
from holdfast.model.model import Model, Reader, ensemble_outputs
from holdfast.tables.inputs import require, respell


class Scored(NamedTuple):
    result: AnyEvaluation
    # The label's values, and each ensemble's predictions of them, ours first.
    truth: np.ndarray
    predictions: list[Predictions]
    grouping: Grouping


def evaluate(
    model: Model,
    read: Reader,
    labels: pd.Series,
    table: pd.DataFrame,
    by: Sequence[str],
    causes: Sequence[str],
) -> Scored:
    """`table` holds the columns to group by: those in `by`, or else the model's attributes.

    So too for `causes`, and the model's own.
    """
    kind, label = model.label_kind, model.graph.label
    truth, by_label = kind.read(labels)
    grouping = {label: by_label, **_grouping(model, table, by)}
    columns = _cause_columns(model, table, causes)
    predictions = [model.decide(outputs) for outputs in ensemble_outputs(model.ensembles, read)]
    results: list[Any] = [evaluate_predictions(kind, truth, p, grouping) for p in predictions]
    if columns:
        results = _with_causes(results, predictions, by_label, columns)
    baselines = dict(zip(model.outcome.baselines, results[1:], strict=True))
    return Scored(replace(results[0], baselines=baselines), truth, predictions, grouping)


def _with_causes(
    results: list[Evaluation],
    predictions: list[Predictions],
    label: Coded,
    causes: dict[str, pd.Series],
) -> list[Evaluation]:
    present, (y, classes) = read_causes(causes), label
    for place, predicted in enumerate(predictions):
        if found := evaluate_causes(y, predicted.decisions, classes, present, [*causes]):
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
        n for n in by or model.graph.attributes or model.graph.guides if n != model.graph.label
    ]
    table = respell(table, wanted)
    if by:
        require(table, wanted, "is named to group by")
    present = [name for name in wanted if name in table]
    if absent := [name for name in wanted if name not in table]:
        label = model.label_kind.group_noun
        others = f" and {listing(present)}" if present else " only"
        warn(f"The data has no column {listing(absent)}, so the groups are by {label}{others}.")
    fitted = {guide.name: guide for guide in model.guides}
    return {n: (fitted.get(n) or AttributeEncoder.fit(table[n])).encode(table[n]) for n in present}
