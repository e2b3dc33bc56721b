"""What `adapt` returns."""

import textwrap
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pandas as pd

from holdfast.base.printing import Printed, plain_table, wrapped
from holdfast.metrics.goal import described

Estimator = TypeVar("Estimator")


@dataclass(frozen=True, eq=False, repr=False)
class Adaptation(Printed, Generic[Estimator]):
    """`model` is a new estimator. Where `method` is "none", it predicts as the old one does.

    Otherwise `method` is "shares", "self-trained", "intercept", "recalibrated" or "corrected".
    `figures` has a line for each metric and for the worst group: `before`, `after`, and `low` and
    `high` for a 90% interval of their difference. `basis` says what they rest on. With labels and
    no change, they are those of the best repair.

    """

    model: Estimator
    method: str
    reason: str
    figures: pd.DataFrame | None
    basis: str

    def _headline(self) -> str:
        return f"Method: {self.method}\n{wrapped(self.reason, 2)}"

    def _text(self) -> str:
        if self.figures is None:
            return self._headline()
        lines = []
        for name, before, after, low, high in self.figures.itertuples():
            metric = described(name)
            ends = " to ".join("+" * (end > 0) + metric.show(end) for end in (low, high))
            lines.append([metric.heading, metric.show(before), metric.show(after), ends])
        table = plain_table(lines, ["", "before", "after", "change, 90% interval"])
        title = "On these rows" + ", the best repair would give" * (self.method == "none")
        return "\n".join(
            [self._headline(), title, textwrap.indent(table, "  "), wrapped(self.basis, 2)]
        )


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
