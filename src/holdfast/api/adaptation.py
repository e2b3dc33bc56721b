"""What `adapt` returns."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

import pandas as pd

Estimator = TypeVar("Estimator")


@dataclass(frozen=True, eq=False)
class Adaptation(Generic[Estimator]):
    """`model` is a new estimator. Where `method` is "none", it predicts as the old one does.

    Otherwise `method` is "shares", "self-trained", "recalibrated" or "corrected". But for
    self-training without labels, `figures` then has a line for each
    metric and for the worst group: `before`, `after`, and `low` and `high` for a 90% interval of
    their difference. `basis` says what they rest on.
    """

    model: Estimator = field(repr=False)
    method: str
    reason: str
    figures: pd.DataFrame | None
    basis: str
