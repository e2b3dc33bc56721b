"""The function discover."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from holdfast.api.arguments import label_kind_of, labelled_table
from holdfast.causal.graph import from_shifts
from holdfast.data.spec import Roles, Spec
from holdfast.diagnostics.discovery import proposals
from holdfast.diagnostics.discovery.advice import write_sheet
from holdfast.diagnostics.pages import check_report_path
from holdfast.tables.inputs import Names, as_names, respell
from holdfast.tables.kinds import checked_types, declare_types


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
    """Propose attributes that have no column, and that are correlated with the label.

    The result has the DataFrame `attributes`, and `assign(X)` adds their columns to any rows.

    Args:
        X: A table. `text`, `image`, `encoder`, `drop`, `types` and `verbose` say how to read it, as
            they do for `InvariantClassifier`.
        y: The labels.
        words: Each item, such as "horror,scary", makes an attribute: whether a text has one.
        task: "classification", or "regression" for a numeric label.
        report: An HTML file to write, with examples from each group.

    Examples:
        >>> from holdfast import discover, load_census
        >>> train, test = load_census()
        >>> found = discover(train[::6], train["income"][::6], drop=["sex", "site"])
        >>> found.attributes["column"][0] in found.assign(test)
        True
    """
    if report is not None:
        check_report_path(Path(report))
    table, labels = labelled_table(X, y, drop, "discover")
    label = str(labels.name)
    spec = Spec(
        graph=from_shifts({}, label=label),
        roles=Roles(as_names(text), as_names(drop), image=as_names(image)),
        label_kind=label_kind_of(task),
        types=checked_types(types),
        encoders=as_names(encoder),
        verbose=verbose,
    )
    table = respell(table, spec.roles.names)
    table = declare_types(table, spec.types, [label])
    word_lists = [item.strip(", ").split(",") for item in as_names(words)]
    found = proposals.discover(table, labels, spec, word_lists)
    if report is not None:
        write_sheet(found, Path(report))
    return found
