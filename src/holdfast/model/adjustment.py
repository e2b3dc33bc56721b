"""A linear model on top of an ensemble's outputs: a calibration, or a repair for new rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from holdfast.base.groups import Floats
from holdfast.features.views import Matrix, Views


@dataclass(frozen=True, eq=False)
class Adjustment:
    """It scores *cells*: each output with each value of the attributes, or with just one."""

    scale: float
    # [outputs, values]
    bias: np.ndarray
    # [scaled features, cells], if it reads the features too.
    weights: np.ndarray | None = None

    def cell_logits(self, outputs: Floats, features: Matrix | None) -> Floats:
        """[rows, outputs, values]"""
        logits = self.scale * outputs[:, :, None] + self.bias
        if self.weights is None:
            return logits
        return logits + (features @ self.weights).reshape(logits.shape)

    def outputs(self, outputs: Floats, views: Views) -> Floats:
        return self.applied(outputs, None if self.weights is None else views["scaled"].matrix)

    def applied(self, outputs: Floats, features: Matrix | None) -> Floats:
        return logsumexp(self.cell_logits(outputs, features), axis=2)


@dataclass(frozen=True)
class Repair:
    """What `adapt` did."""

    method: str
    # How many new rows it saw, and how many of them had labels.
    rows: int
    labelled_rows: int
    adjustment: Adjustment
