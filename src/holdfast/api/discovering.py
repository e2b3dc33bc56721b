"""The function discover."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from holdfast.api.arguments import without_label
from holdfast.causal.graph import from_shifts
from holdfast.data.spec import Roles, Spec
from holdfast.diagnostics.discovery import proposals
from holdfast.diagnostics.discovery.advice import write_sheet
from holdfast.diagnostics.pages import check_report_path
from holdfast.errors import HoldfastError, one_of
from holdfast.metrics.labels import Classes, Quantity
from holdfast.tables.inputs import Names, as_names, as_table, check_row_order, respell
from holdfast.tables.kinds import checked_types, declare_types
from holdfast.tables.labelled import as_labels


def discover(
    X: Any,
    y: Any,
    *,
    text: Names = None,
    image: Names = None,
    encoder: Names = None,
    drop: Names = None,
    types: Mapping[str, str] | None = None,
    words: Iterable[str] | str | None = None,
    task: str = "classification",
    report: str | os.PathLike[str] | None = None,
    verbose: bool | None = None,
) -> proposals.Discovery:
    """Propose attributes that have no column, and that are tied to the label.

    The result has the DataFrame `attributes`, and `assign(X)` adds their columns to any rows.

    Args:
        text, image, encoder, drop, types, verbose: As for `InvariantClassifier`.
        words: Each item, such as "horror,scary", makes an attribute: whether a text has one.
        task: "classification", or "regression" for a numeric label.
        report: An HTML file to write, with examples from each group.
    """
    table = as_table(X)
    if not isinstance(table, pd.DataFrame):
        raise HoldfastError("discover needs a DataFrame or an array, not a sparse matrix.")
    if report is not None:
        check_report_path(Path(report))
    labels = as_labels(y, len(table))
    check_row_order(X=X, y=y)
    label = labels.name if isinstance(labels.name, str) else "label"
    is_number = one_of(task, ("classification", "regression"), "task") == "regression"
    spec = Spec(
        graph=from_shifts({}, label=label),
        roles=Roles(as_names(text), as_names(drop), image=as_names(image)),
        label_kind=Quantity if is_number else Classes,
        types=checked_types(types),
        encoders=as_names(encoder),
        verbose=verbose,
    )
    table = respell(without_label(table, labels, {label}, spec.roles.drop), spec.roles.names)
    table = declare_types(table, spec.types, [label])
    word_lists = [item.strip(", ").split(",") for item in as_names(words)]
    found = proposals.discover(table, labels.rename(label), spec, word_lists)
    if report is not None:
        write_sheet(found, Path(report))
    return found
