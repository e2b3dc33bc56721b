"""A model that gives nearly every row one class has the base rate for its accuracy."""

import numpy as np

from holdfast.base.groups import Floats
from holdfast.errors import warn
from holdfast.metrics.classes import Classes
from holdfast.metrics.goal import Goal
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.label_kind import LabelKind

_NEARLY_ALL, _COMMON = 0.97, 0.6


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
