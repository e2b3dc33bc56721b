"""New shares of the classes, or a new tie, in words."""

import numpy as np

from holdfast.base.groups import Floats
from holdfast.errors import listing
from holdfast.metrics.classes import Classes
from holdfast.model.model import Model
from holdfast.monitoring.new_rows import NewRows
from holdfast.monitoring.problems import Problem
from holdfast.monitoring.remembering import distance
from holdfast.monitoring.shares import NewShares

# New shares count if they move the probabilities so far, in units of their usual spread.
_LEAST_EFFECT = 0.1


def mix_problem(new: NewRows, shares: NewShares) -> Problem | None:
    """None if the change is slight, or the model was adapted to it."""
    model, repair = new.model, new.model.outcome.chosen.repair
    now = shares.posterior().sum(axis=2)
    expected = shares.posterior(shares.trained.clip(min=1e-9)).sum(axis=2)
    if repair is not None:
        expected = model.label_kind.link(repair.adjustment.outputs(new.rows.outputs, new.views))
    effect = distance(now, expected) / (new.reference.spread or 1)
    if effect < _LEAST_EFFECT:
        return None
    column, kind, change = describe_change(model, shares)
    message = f"{change} New shares explain these rows, so adapt may help."
    return Problem(column, kind, message, effect)


def describe_change(model: Model, shares: NewShares) -> tuple[str, str, str]:
    """The column, the kind of change, and a sentence on its largest part."""
    assert isinstance(model.label_kind, Classes)
    labels, cells = model.label_kind.labels, shares.cells
    old, new = shares.trained.sum(axis=1), shares.shares.sum(axis=1)
    old_tie, new_tie = _within_classes(shares.trained), _within_classes(shares.shares)
    moved = new[:, None] * abs(new_tie - old_tie)
    if moved.sum() > abs(new - old).sum():
        y, a = np.unravel_index((new_tie - old_tie).argmax(), moved.shape)
        return (
            cells.attributes[0],
            "tie",
            f"The tie of {listing(cells.attributes)} to the label has changed: "
            f"{listing([cells.values[a]])} is about {new_tie[y, a]:.0%} of the class "
            f"{listing([labels[y]])}, and in training was {old_tie[y, a]:.0%}.",
        )
    y = (new - old).argmax()
    return (
        model.graph.label,
        "class-share",
        f"The class {listing([labels[y]])} is about {new[y]:.0%} of the rows, and in training was "
        f"{old[y]:.0%}.",
    )


def _within_classes(shares: Floats) -> Floats:
    return shares / shares.sum(axis=1, keepdims=True).clip(min=1e-12)
