"""What `adapt` finds, with labels or without."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from holdfast.model.adjustment import Repair
from holdfast.model.ensemble import Estimate
from holdfast.model.model import Model

NONE, SHARES = "none", "shares"


class Finding(NamedTuple):
    reason: str
    # None where the model is best left as it is.
    repair: Repair | None = None
    decision_bias: list[float] | None = None
    # By metric: `before`, `after`, and the `low` and `high` of their difference. And their basis.
    figures: pd.DataFrame | None = None
    basis: str = ""


def figure_table(lines: dict[str, tuple[float, float, float, float]]) -> pd.DataFrame:
    index = pd.Index(lines, name="metric")
    return pd.DataFrame(list(lines.values()), index, ["before", "after", "low", "high"], float)


def repaired(model: Model, finding: Finding) -> Model:
    """The estimates of `fit` go, since they were of another model on other rows."""
    if finding.repair is None:
        return model
    chosen = replace(
        model.outcome.chosen,
        repair=finding.repair,
        decision_bias=finding.decision_bias or [],
        estimate=Estimate(),
        other_estimates=dict.fromkeys(model.outcome.chosen.other_estimates, Estimate()),
    )
    return replace(model, outcome=replace(model.outcome, chosen=chosen))
