"""A trained model and its baselines on labelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from holdfast.data.causes import read_causes
from holdfast.data.guides import Guide
from holdfast.data.labels import match_labels
from holdfast.data.tables import require, respell
from holdfast.data.target import label_numbers
from holdfast.errors import listing, warn
from holdfast.groups import Codes
from holdfast.metrics.causes import evaluate_causes
from holdfast.metrics.errors import RegressionEvaluation, evaluate_errors
from holdfast.metrics.groups import Evaluation, evaluate_groups
from holdfast.model import Model, Reader, outputs


def evaluate(
    model: Model,
    read: Reader,
    labels: pd.Series,
    table: pd.DataFrame,
    by: Sequence[str],
    causes: Sequence[str],
) -> Evaluation:
    """`table` holds the columns to group by: those in `by`, or else the model's attributes.

    So too for `causes`, and the model's own.
    """
    y, names = match_labels(labels, model.classes)
    grouping = {model.graph.label: (y, names), **_grouping(model, table, by)}
    columns = _cause_columns(model, table, causes)
    present = read_causes(columns) if columns else None

    def score(correct: np.ndarray) -> Evaluation:
        result = evaluate_groups(correct, grouping)
        if present is None or not (
            found := evaluate_causes(correct, y, names, present, [*columns])
        ):
            return result
        return replace(result, **vars(found))

    result, *others = map(score, outputs(model.blends, read).argmax(axis=2) == y)
    baselines = dict(zip(model.outcome.baselines, others, strict=True))
    if never := [n for n in columns if result.causes is None or n not in result.causes.index]:
        warn(f"No row has {listing(never)} as its only cause, so there is no figure for that.")
    return replace(result, baselines=baselines)


def evaluate_regression(
    model: Model, read: Reader, labels: pd.Series, table: pd.DataFrame, by: Sequence[str]
) -> RegressionEvaluation:
    assert model.target is not None
    numbers, name = label_numbers(labels), model.graph.label
    grouping = {name: Guide(name, model.target.edges).encode(labels), **_grouping(model, table, by)}
    errors = model.target.restore(outputs(model.blends, read)) - numbers
    result, *others = (evaluate_errors(row, grouping) for row in errors)
    return replace(result, baselines=dict(zip(model.outcome.baselines, others, strict=True)))


def _cause_columns(model: Model, table: pd.DataFrame, named: Sequence[str]) -> dict[str, pd.Series]:
    wanted = named or model.causes
    table = respell(table, wanted)
    require(table, named, "is named as a cause")
    if absent := [name for name in wanted if name not in table]:
        warn(f"The data has no column {listing(absent)}, so there are no figures for the causes.")
        return {}
    return {name: table[name] for name in wanted}


def _grouping(
    model: Model, table: pd.DataFrame, by: Sequence[str]
) -> Mapping[str, tuple[Codes, list[str]]]:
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
    return {n: (fitted.get(n) or Guide.fit(table[n])).encode(table[n]) for n in present}
