"""A trained model and its baselines on labelled rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.data.causes import read_causes
from holdfast.errors import listing, warn
from holdfast.metrics.causes import evaluate_causes
from holdfast.metrics.errors import evaluate_errors
from holdfast.metrics.groups import Evaluation, Grouping, evaluate_groups
from holdfast.metrics.labels import match_labels
from holdfast.metrics.quantity import label_numbers
from holdfast.model.attributes import AttributeEncoder
from holdfast.model.model import Model, Reader, outputs
from holdfast.tables.inputs import require, respell


class Scored(NamedTuple):
    # An Evaluation or a RegressionEvaluation.
    result: Any
    # [ensembles, rows, outputs]
    outputs: Floats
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
    name, target = model.graph.label, model.target
    results: Sequence[Any]
    if target is None:
        grouping = {name: match_labels(labels, model.classes), **_grouping(model, table, by)}
        columns, found = _cause_columns(model, table, causes), outputs(model.ensembles, read)
        results = _accuracies(found.argmax(axis=2) == grouping[name][0], grouping, name, columns)
    else:
        numbers = label_numbers(labels)
        grouping = {
            name: AttributeEncoder(name, target.edges).encode(labels),
            **_grouping(model, table, by),
        }
        found = outputs(model.ensembles, read)
        results = [evaluate_errors(errors, grouping) for errors in target.restore(found) - numbers]
    baselines = dict(zip(model.outcome.baselines, results[1:], strict=True))
    return Scored(replace(results[0], baselines=baselines), found, grouping)


def _accuracies(
    correct: np.ndarray, grouping: Grouping, label: str, causes: dict[str, pd.Series]
) -> list[Evaluation]:
    results = [evaluate_groups(right, grouping) for right in correct]
    if not causes:
        return results
    present = read_causes(causes)
    for place, right in enumerate(correct):
        if found := evaluate_causes(right, *grouping[label], present, [*causes]):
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
        label = "class" if model.target is None else "the label"
        others = f" and {listing(present)}" if present else " only"
        warn(f"The data has no column {listing(absent)}, so the groups are by {label}{others}.")
    fitted = {guide.name: guide for guide in model.guides}
    return {n: (fitted.get(n) or AttributeEncoder.fit(table[n])).encode(table[n]) for n in present}
