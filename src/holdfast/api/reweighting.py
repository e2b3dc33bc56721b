"""Balancing weights and the reweighted score, for any estimator or training loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.declaration import GraphSource, declare
from holdfast.causal.graph import DEFAULT_ENV, DEFAULT_LABEL
from holdfast.data.coded_rows import CodedRows
from holdfast.data.metadata import Metadata
from holdfast.data.preparing import checked_rows, refuse_contradicted
from holdfast.errors import HoldfastError, listing, warn
from holdfast.metrics.intervals import MIN_COVERAGE
from holdfast.metrics.labels import Classes, Quantity
from holdfast.tables.inputs import as_pandas, check_row_order, nuisance_columns, on_host
from holdfast.tables.labelled import as_labels

_MOST_FLOAT_CLASSES = 20


def balancing_weights(
    y: Any,
    attributes: Any,
    shifts: Mapping[str, str] | None = None,
    *,
    env: Any = None,
    graph: GraphSource | None = None,
    anti_causal: bool = False,
) -> Floats:
    """Importance weights that remove the attributes' correlation with the label.

    Args:
        y: Classes, or floats for regression.
        attributes: A DataFrame or dict by name, or the values of a single attribute.
        shifts: Each attribute's type. With neither this nor `graph`, all are taken as "selected".
        env: Each row's environment.
        graph: Instead of `shifts`. Its nodes are named as `y` and `env` are, or "label" and "env".
        anti_causal: The label causes the causal features, rather than the reverse.

    Returns:
        Weights with a mean of 1 over the rows that have every value. The others get 0.

    Examples:
        >>> from holdfast import balancing_weights
        >>> y, lamp = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1, 0]
        >>> balancing_weights(y, {"lamp": lamp}).round(2).tolist()
        [0.67, 0.67, 0.67, 2.0, 0.67, 0.67, 0.67, 2.0]
    """
    rows = read_coded_rows(y, attributes, shifts, env, graph, anti_causal)
    refuse_unresolved(rows)
    if (coverage := rows.plan.coverage(rows.codes)) < MIN_COVERAGE:
        warn(
            f"Cells with data cover only {coverage:.0%} of the balanced distribution, so weights "
            "leave some of the correlation in place. Use more rows, or merge values."
        )
    weights = rows.for_scoring.weights
    return weights / weights[weights > 0].mean()


def shift_accuracy(
    y: Any,
    predictions: Any,
    attributes: Any,
    shifts: Mapping[str, str] | None = None,
    *,
    env: Any = None,
    graph: GraphSource | None = None,
    anti_causal: bool = False,
) -> float:
    """The accuracy of predicted labels under `balancing_weights`: a score to choose models by.

    Call it on all held-out rows at once, since a batch has too few to measure the correlation.

    Examples:
        >>> from holdfast import shift_accuracy
        >>> y, lamp = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1, 0]
        >>> round(shift_accuracy(y, predictions=lamp, attributes={"lamp": lamp}), 2)
        0.5
    """
    weights = balancing_weights(
        y, attributes, shifts, env=env, graph=graph, anti_causal=anti_causal
    )
    check_row_order(y=y, predictions=predictions)
    truth, predicted = as_labels(y, len(weights)).to_numpy(), np.asarray(on_host(predictions))
    if predicted.shape != truth.shape or not (seen := pd.Series(predicted).isin(truth)).any():
        raise HoldfastError(
            f"predictions must be {len(truth)} labels in y's own values, such as "
            f"{listing(pd.unique(truth), 2)}. From logits, take the class at the argmax."
        )
    if not seen.all():
        warn(f"y never has the predicted {listing(pd.unique(predicted[~seen]))}. Is it a class?")
    return float(np.average(predicted == truth, weights=weights))


def refuse_unresolved(rows: CodedRows) -> None:
    if rows.plan.unresolved:
        raise HoldfastError(
            f"No weighting removes the label's correlation with {listing(rows.plan.unresolved)}: "
            "the graph has a hidden confounder. Rely on the penalty, or let the estimator's search "
            "choose."
        )


def read_coded_rows(
    y: Any,
    attributes: Any,
    shifts: Mapping[str, str] | None,
    env: Any,
    source: GraphSource | None,
    anti_causal: bool,
    constrained: bool = False,
) -> CodedRows:
    y, attributes, env = map(as_pandas, (y, attributes, env))
    labels = as_labels(y, len(y) if hasattr(y, "__len__") else 0)
    check_row_order(y=y, attributes=attributes, env=env)
    if isinstance(env, str):
        raise HoldfastError(f"Here env holds the values, as in env=table[{env!r}].")
    if shifts is None and source is None:
        named = isinstance(attributes, Mapping | pd.DataFrame)
        shifts = dict.fromkeys(
            attributes if named else [_name(attributes, "attribute")], "selected"
        )
    env_name = None if env is None else _name(env, DEFAULT_ENV)
    graph = declare(
        shifts, source, label=_name(labels, DEFAULT_LABEL), env=env_name, anti_causal=anti_causal
    )
    if isinstance(attributes, pd.DataFrame):
        columns = nuisance_columns(graph, attributes.rename(columns=str), None, env)
        if len(attributes) != len(labels):
            raise HoldfastError(f"attributes has {len(attributes)} rows, but y has {len(labels)}.")
    else:
        columns = nuisance_columns(graph, pd.DataFrame(index=range(len(labels))), attributes, env)
    is_quantity = labels.dtype.kind == "f" and (
        (labels % 1).any() or labels.nunique() > _MOST_FLOAT_CLASSES
    )
    label = (Quantity if is_quantity else Classes).fit(labels.rename(graph.label))
    constraints = derive_constraints(graph) if constrained else []
    refuse_contradicted(metadata := Metadata.read(graph, constraints, label, columns))
    return checked_rows(metadata)


def _name(values: Any, default: str) -> str:
    return (
        values.name if isinstance(values, pd.Series) and isinstance(values.name, str) else default
    )
