"""The function audit."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from holdfast.api.arguments import label_kind_of, labelled_table
from holdfast.base.printing import Printed
from holdfast.data.spec import Roles
from holdfast.diagnostics import advice
from holdfast.diagnostics.audit import Audit
from holdfast.diagnostics.audit import audit as audit_table
from holdfast.errors import HoldfastError, for_the_caller
from holdfast.tables.inputs import Names, as_names, has_names
from holdfast.tables.kinds import checked_types
from holdfast.tables.labelled import are_labelled

_WHEN_EMPTY = {
    "columns": ["column", "tied", "tie", "changes", "change"],
    "attributes": ["attribute", "tied", "shift"],
    "words": ["column", "word", "class", "tied", "changes"],
    "suspects": ["column", "kind"],
}


class AuditResult(Printed):
    """The keys of the command's JSON, with its lists as DataFrames."""

    def __init__(self, found: Audit, call: str) -> None:
        self._found, self._call, content = found, call, advice.as_json(found, call)
        self.columns, self.attributes, self.words, self.suspects = (
            pd.DataFrame(content[key]) if content[key] else pd.DataFrame(columns=names)
            for key, names in _WHEN_EMPTY.items()
        )
        self.groups, self.column_types = found.groups.to_frame("rows"), found.kinds

    def _text(self) -> str:
        text = advice.as_text(self._found, self._call).replace("--json has", "`columns` has")
        return for_the_caller(
            re.sub(r"evaluate\s+--by\s+(.+?)\.(?=\s)", r"evaluate(by='\1').", text)
        )


def audit(
    X: Any,
    y: Any,
    attributes: Names = None,
    *,
    env: str | None = None,
    subject: str | None = None,
    time: str | None = None,
    text: Names = None,
    image: Names = None,
    encoder: Names = None,
    drop: Names = None,
    types: Mapping[str, str] | None = None,
    task: str = "classification",
) -> AuditResult:
    """Before training: how each column correlates with the label, and whether that changes.

    Printed, the result asks the questions that decide each attribute's shift type. It has the
    DataFrames `columns`, `attributes`, `groups`, `words` and `suspects`.

    Args:
        X: A table. `env`, `subject`, `time`, `text`, `image`, `encoder`, `drop` and `types` say how
            to read it, as they do for `InvariantClassifier`.
        y: The labels.
        attributes: Columns that ought not to decide the label.
        task: "classification", or "regression" for a numeric label.

    Examples:
        >>> from holdfast import audit, load_census
        >>> train, _ = load_census()
        >>> audit(train, train["income"], env="site").columns["column"][0]
        'sex'
    """
    are_names = isinstance(attributes, str | list | tuple | None) and all(
        isinstance(name, str | None) for name in (env, subject, time)
    )
    if not are_names or (any((attributes, env, subject, time)) and not has_names(X)):
        raise HoldfastError(
            "audit takes the names of columns. Put their values in X, as a DataFrame."
        )
    table, labels = labelled_table(X, y, drop, "audit")
    dropped = tuple(name for name in as_names(drop) if name != labels.name)
    roles = Roles(as_names(text), dropped, image=as_names(image), subject=subject, time=time)
    known, kinds = are_labelled(labels), checked_types(types)
    options = {"label_kind": label_kind_of(task), "encoders": as_names(encoder), "types": kinds}
    rows = table[known], labels[known].infer_objects()
    found = audit_table(*rows, as_names(attributes), env, roles, **options)
    return AuditResult(found, advice.estimator_call(found, {"encoder": encoder, "types": types}))
