"""The predictors that a search chose, how their outputs are combined, and any later adjustment."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logsumexp

from holdfast.base.groups import Floats
from holdfast.features.views import Matrix, Views
from holdfast.model.predictors import StoredPredictor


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


@dataclass(frozen=True)
class Member:
    """A candidate at one checkpoint, as part of an ensemble."""

    algorithm: str
    model: str
    setting: dict[str, float | str]
    step: int
    share: float
    # Temperature scaling of its outputs, around the prior.
    scale: float
    predictors: list[StoredPredictor]

    @property
    def enforces_constraints(self) -> bool:
        """A rival may have a penalty too, but only that of the constraints has a kernel."""
        return "kernel" in self.setting

    def outputs(self, views: Views, prior: Floats) -> Floats:
        total = sum(predictor.outputs(views) - prior for predictor in self.predictors)
        return prior + self.scale / len(self.predictors) * total


@dataclass(frozen=True)
class Estimate:
    """A metric under shift. The value is None where no estimate is valid."""

    value: float | None = None
    interval: tuple[float, float] | None = None
    # The same with parts of each row hidden, where that is what chose the model.
    masked: float | None = None


@dataclass(frozen=True)
class Ensemble:
    """The weighted mean of its members' calibrated outputs."""

    members: list[Member]
    # For each class, the log of its share in training.
    prior: list[float]
    # Of the label's main metric, and of the others by their names.
    estimate: Estimate = Estimate()
    other_estimates: dict[str, Estimate] = field(default_factory=dict)
    # What the decision rule adds to the outputs. The probabilities do not have it.
    decision_bias: list[float] = field(default_factory=list)
    # What is added to the outputs themselves, towards the classes that are missed most.
    class_bias: list[float] = field(default_factory=list)
    # Whether the mean is of the members' probabilities, and not of their logits.
    mixes_probabilities: bool = False
    # The last step, in a model that was adapted to new rows.
    repair: Repair | None = None

    @property
    def state(self) -> dict[str, np.ndarray] | None:
        """That of the network which gives this ensemble its features, if it has one of its own."""
        return self.members[0].predictors[0].network_state

    def outputs(self, views: Views) -> Floats:
        each = np.array([member.outputs(views, np.array(self.prior)) for member in self.members])
        return self.repaired(self.pooled(each), views)

    def pooled(self, each: Floats) -> Floats:
        """From the members' outputs, [members, rows, outputs]."""
        shares, prior = (
            np.array([[[member.share]] for member in self.members]),
            np.array(self.prior),
        )
        if self.mixes_probabilities:
            each = each - each.max(axis=2, keepdims=True)
            each += np.log(shares / np.exp(each).sum(axis=2, keepdims=True))
            total = each.max(axis=0) + np.log(np.exp(each - each.max(axis=0)).sum(axis=0))
        else:
            total = prior + (shares * (each - prior)).sum(axis=0)
        return total + (self.class_bias or 0.0)

    def repaired(self, outputs: Floats, views: Views) -> Floats:
        return outputs if self.repair is None else self.repair.adjustment.outputs(outputs, views)
