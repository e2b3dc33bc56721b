"""What the user wants of a model: a metric, and of two classes the one to find and its cost."""

import math
import numbers
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError, listing, one_of, suggestion, warn
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.labels import Classes, LabelKind, Predictions, Quantity
from holdfast.metrics.metric import METRICS, Metric, main_metric, metrics_for
from holdfast.tables.labelled import label_key

WORST_GROUP, COST, AUC_WITHIN = "worst_group_accuracy", "cost", "auc_within_groups"

# For each kind of label, the metrics that can be aimed at: as options, and as JSON keys.
_AIMS: dict[type[LabelKind], dict[str, str]] = {
    Classes: {
        "accuracy": "accuracy",
        "balanced-accuracy": "balanced_accuracy",
        "worst-group": WORST_GROUP,
        "auc": "auc",
        "log-loss": "log_loss",
    },
    Quantity: {"rmse": "rmse", "mae": "mae"},
}
_SET_THE_CUT = ("balanced_accuracy", WORST_GROUP)
_YES_AFTER_NO = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y")]
_RARE_SHARE = 1 / 3

_NEARLY_ALL, _COMMON = 0.97, 0.6


@dataclass(frozen=True)
class Goal:
    # A metric's JSON key. None is the label's main one.
    metric: str | None = None
    # A label as text. None is the last of two classes.
    positive: str | None = None
    # How many false alarms one missed positive costs.
    miss_cost: float | None = None

    @classmethod
    def checked(cls, kind: type[LabelKind], metric: Any, positive: Any, miss_cost: Any) -> "Goal":
        if kind is not Classes and (positive is not None or miss_cost is not None):
            raise HoldfastError("--positive and --miss-cost are for two classes, not a regression.")
        if metric is not None:
            what = "metric" if kind is Classes else "metric for a regression:"
            metric = _AIMS[kind][one_of(str(metric).replace("_", "-"), _AIMS[kind], what)]
        if miss_cost is not None:
            if not (isinstance(miss_cost, numbers.Real) and 0 < float(miss_cost) < math.inf):
                raise HoldfastError(f"The miss cost must be a number above 0, not {miss_cost!r}.")
            if metric in _SET_THE_CUT:
                raise HoldfastError(
                    "That --metric and --miss-cost would each set the threshold between the "
                    "classes. Give one of them."
                )
            miss_cost = float(miss_cost)
        return cls(metric, None if positive is None else str(positive), miss_cost)

    def settled(self, kind: LabelKind, values: np.ndarray, weights: Floats | None = None) -> "Goal":
        """With the positive class spelt as the training labels are."""
        if not isinstance(kind, Classes):
            return self
        names = [str(label) for label in kind.labels]
        if len(names) > 2:
            if self.positive is not None or self.miss_cost is not None:
                raise HoldfastError(
                    f"--positive and --miss-cost are for two classes, and the label has "
                    f"{len(names)}. Merge them, or use --metric balanced-accuracy."
                )
            return self
        if self.positive is not None:
            return replace(self, positive=_spelt_as(self.positive, names))
        mass = np.bincount(values, weights)
        evident = _evident_positive(names, mass / mass.sum())
        if evident is None and self.miss_cost:
            raise HoldfastError(
                f"--miss-cost needs the class that must not be missed. Name one of "
                f"{listing(names)} with --positive."
            )
        return replace(self, positive=evident or names[-1])

    def positive_code(self, kind: Classes) -> int:
        return 0 if self.positive == str(kind.labels[0]) else 1

    def cost_bias(self, kind: LabelKind) -> Floats | float:
        """What the miss cost adds to the logits before the likelier class is taken."""
        if self.miss_cost is None or not isinstance(kind, Classes):
            return 0.0
        return math.log(self.miss_cost) * (np.arange(2) == self.positive_code(kind))

    def aim(self, kind: LabelKind) -> str:
        """The JSON key of the figure that the model is judged by."""
        main = main_metric(kind).name
        return COST if self.miss_cost and self.metric in (None, main) else self.metric or main

    def decision_metrics(self, kind: LabelKind) -> list[Metric]:
        """Those of the positive class, which `evaluate` adds."""
        if not isinstance(kind, Classes) or len(kind.labels) != 2:
            return []
        positive = self.positive_code(kind)
        return [
            replace(m, function=partial(m.function, positive=positive))
            for m in _OF_DECISIONS.values()
        ]

    def metrics(self, kind: LabelKind) -> list[Metric]:
        """All that are reported, the label's main one first."""
        found = metrics_for(kind)
        if not isinstance(kind, Classes):
            return found
        positive = self.positive_code(kind)
        found = [
            replace(m, function=partial(m.function, positive=positive)) if m.takes_positive else m
            for m in found
        ]
        if self.miss_cost is not None:
            cost = partial(_cost, positive=positive, miss_cost=self.miss_cost)
            found.append(replace(_COST, function=cost))
        return found


def _cost(
    truth: np.ndarray, predictions: Predictions, weights: Floats, positive: int, miss_cost: float
) -> float:
    """In false alarms."""
    price = np.where(truth == positive, miss_cost, 1.0)
    return np.average(price * (predictions.decisions != truth), weights=weights)


def _share(of: np.ndarray, among: np.ndarray, weights: Floats) -> float:
    return np.average(of, weights=weights * among) if (weights * among).any() else np.nan


def _precision(truth: np.ndarray, found: Predictions, weights: Floats, positive: int) -> float:
    return _share(truth == positive, found.decisions == positive, weights)


def _recall(truth: np.ndarray, found: Predictions, weights: Floats, positive: int) -> float:
    return _share(found.decisions == positive, truth == positive, weights)


def _flagged(truth: np.ndarray, found: Predictions, weights: Floats, positive: int) -> float:
    return np.average(found.decisions == positive, weights=weights)


_OF_DECISIONS = {
    name: Metric(name, name, name, Classes, function, True, is_share=True)
    for name, function in {"precision": _precision, "recall": _recall, "flagged": _flagged}.items()
}


_COST = Metric(COST, "cost per row", "cost per row", Classes, _cost, higher_is_better=False)


def described(name: str) -> Metric:
    """How any reported figure is called and shown, from its JSON key."""
    if name.startswith("worst_group_"):
        metric = METRICS[name.removeprefix("worst_group_")]
        return replace(
            metric, name=name, title=f"worst-group {metric.title}", heading="worst group"
        )
    if name == AUC_WITHIN:
        return replace(
            METRICS["auc"], name=name, title="AUC within groups", heading="AUC within groups"
        )
    return (METRICS | _OF_DECISIONS | {COST: _COST})[name]


def _spelt_as(wanted: str, names: list[str]) -> str:
    alike = [name for name in names if label_key(name) == label_key(wanted)]
    if wanted not in names and len(alike) != 1:
        raise HoldfastError(
            f"The positive class {wanted!r} is no label. {suggestion(wanted, names)}"
        )
    return wanted if wanted in names else alike[0]


def _evident_positive(names: list[str], shares: Floats) -> str | None:
    by_key = {name.strip().casefold().removesuffix(".0"): name for name in names}
    for no, yes in _YES_AFTER_NO:
        if by_key.keys() == {no, yes}:
            return by_key[yes]
    return names[int(shares.argmin())] if shares.min() < _RARE_SHARE else None


def warn_of_one_class(
    kind: LabelKind,
    goal: Goal,
    truth: np.ndarray,
    decisions: np.ndarray,
    weights: Floats,
    rows: str,
) -> None:
    """`rows` is what a message calls them. A rare class that is well found draws no warning."""
    if not isinstance(kind, Classes) or len(truth) < ENOUGH_FOR_A_GROUP:
        return
    usual = np.bincount(decisions, weights).argmax()
    given, has = (np.average(found == usual, weights=weights) for found in (decisions, truth))
    if given >= _NEARLY_ALL and 1 - given < (1 - has) / 2:
        remedy = "The features tell little of the label: add better ones, or more rows."
        if goal.miss_cost is not None:
            change = "lower" if usual == goal.positive_code(kind) else "higher"
            remedy = f"That is the cheapest rule at this --miss-cost. Try a {change} one."
        elif has > _COMMON:
            remedy = "To find the others, fit with --metric balanced-accuracy"
            remedy += ", or with --miss-cost." if len(kind.labels) == 2 else "."
        warn(
            f"The model gives {str(kind.labels[usual])!r} to {given:.1%} of the {rows}, of which "
            f"{has:.1%} have it. So its accuracy is little more than that base rate. {remedy}"
        )
