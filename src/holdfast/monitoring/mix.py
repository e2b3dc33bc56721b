"""New shares of the classes, or a new tie, in words."""

from dataclasses import replace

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
    if (effect := _effect(new, shares)) < _LEAST_EFFECT:
        return None
    column, kind, change = describe_change(new.model, shares)
    repair = new.model.outcome.chosen.repair
    advice = (
        "The model was adapted with labels, so only new ones can show whether it still suits."
        if repair is not None and repair.labelled_rows
        else "New shares explain these rows, so adapt may help."
    )
    return Problem(column, kind, f"{change} {advice}", effect)


def moved_back(new: NewRows, shares: NewShares) -> Problem | None:
    """Rows like training's are a problem for a model that was adapted to other shares."""
    repair = new.model.outcome.chosen.repair
    if repair is None or repair.labelled_rows or shares.has_changed:
        return None
    followed = shares.followed_by(repair.adjustment)
    # A few rows are like training's whatever their shares, so they must also be unlike those.
    if not shares.refutes(followed) or (effect := _effect(new, shares)) < _LEAST_EFFECT:
        return None
    column, kind, _ = describe_change(new.model, replace(shares, shares=followed))
    message = (
        "These rows are like training's again, and unlike those that the model was adapted to. "
        "Use the model that fit wrote."
    )
    return Problem(column, kind, message, effect)


def _effect(new: NewRows, shares: NewShares) -> float:
    model, repair = new.model, new.model.outcome.chosen.repair
    now = shares.posterior().sum(axis=2)
    expected = shares.posterior(shares.trained.clip(min=1e-9)).sum(axis=2)
    if repair is not None:
        expected = model.label_kind.link(repair.adjustment.outputs(new.rows.outputs, new.views))
    return distance(now, expected) / (new.reference.spread or 1)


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
