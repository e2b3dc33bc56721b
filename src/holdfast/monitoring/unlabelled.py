"""Adapting with no labels: new shares where they explain the rows, or else self-training."""

import numpy as np

from holdfast.base.groups import Floats
from holdfast.errors import listing
from holdfast.features.encoding import TableEncoder
from holdfast.features.views import dense
from holdfast.metrics.goal import COST, WORST_GROUP, described
from holdfast.metrics.intervals import CONFIDENCE
from holdfast.model.ensemble import Adjustment, Repair
from holdfast.model.model import Model
from holdfast.model.reference import Rehearsal
from holdfast.monitoring.labelled import SHARES, Finding, figure_table
from holdfast.monitoring.new_rows import NewRows
from holdfast.monitoring.problems import describe_change
from holdfast.monitoring.self_training import (
    METHODS,
    SELF_TRAINED,
    SHARE_KEEPING,
    SelfTraining,
    embedded_places,
)
from holdfast.monitoring.shares import NewShares, likeliest_shares

_FEWEST_ROWS = 100
_DRAWS = 40
# As a share of the expected cost of the errors.
_LEAST_GAIN = 0.03
# These are the same under any shares, so the model is already what they ask for.
_BLIND_TO_SHARES = ("balanced_accuracy", WORST_GROUP, "auc")
_LABEL_SOME = "Label a random sample of about 200 rows, and adapt with those."

# In accuracy: what a method must gain in rehearsal, and may lose at any site.
_LEAST_REHEARSED, _MOST_LOSS = 0.002, 0.0125
# The classes' shares count as unchanged while this share of the decisions would have to move.
_SAME_SHARES = 0.1


def adapt_without_labels(new: NewRows) -> Finding:
    found, shares = _by_shares(new), new.shares
    if found.repair or shares is None or not new.reference.rehearsals or _why_never(new):
        return found
    # Rows like training's need nothing, and those that new shares explain are no new domain.
    return _by_self_training(new) if shares.has_changed and not shares.fits else found


def _by_shares(new: NewRows) -> Finding:
    model, shares = new.model, new.shares
    if shares is None:
        return Finding(f"A regression cannot be adapted without labels. {_LABEL_SOME}")
    if refusal := _why_never(new) or _why_not(new, shares):
        return Finding(refusal)
    outputs = shares.adjustment.outputs(new.rows.outputs, new.views)
    bias = np.zeros(outputs.shape[1]) + model.goal.cost_bias(model.label_kind)
    decisions, rng = (new.decisions, (outputs + bias).argmax(axis=1)), np.random.default_rng(0)
    draws = []
    for _ in range(_DRAWS):
        rows = rng.integers(len(new), size=len(new))
        posterior = shares.posterior(likeliest_shares(shares.usual[rows], shares.cells.shares))
        draws.append([_expected(posterior[rows], found[rows], bias) for found in decisions])
    before, after = (_expected(shares.posterior(), found, bias) for found in decisions)
    gaps = np.diff(draws, axis=1)[:, 0]
    low, high = np.quantile(gaps, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    change = describe_change(model, shares)[2]
    if high[-1] > -_LEAST_GAIN * before[-1]:
        return Finding(f"{change} But following that would gain too little to be sure of.")
    names = ["accuracy", WORST_GROUP, *[COST] * bool(model.goal.miss_cost)]
    return Finding(
        f"{change} New class priors (label shift) explain the rows, so the model now relies on "
        "them. It will do worse if they move back.",
        Repair(SHARES, len(new), 0, shares.adjustment),
        bias.tolist(),
        figure_table(dict(zip(names, zip(before, after, low, high, strict=True), strict=False))),
        f"These are estimates without labels. They assume that only {shares.subject} moved, and "
        "the intervals allow for the sampling of these rows alone.",
    )


def _why_never(new: NewRows) -> str | None:
    model = new.model
    if (aim := model.goal.aim(model.label_kind)) in _BLIND_TO_SHARES:
        return f"The model aims at {described(aim).title}, which following new priors would hurt."
    if (repair := model.outcome.chosen.repair) is not None and repair.labelled_rows:
        return "The model was adapted with labels, and rows without any cannot improve on that."
    if len(new) < _FEWEST_ROWS:
        return f"Fewer than {_FEWEST_ROWS} rows cannot show whether new priors explain them."
    return None


def _why_not(new: NewRows, shares: NewShares) -> str | None:
    model, repair = new.model, new.model.outcome.chosen.repair
    # A model that was adapted before may need to go back to training's shares.
    if not shares.has_changed:
        back = " Use the model that fit wrote." if repair else ""
        return f"These rows are like training's, as far as {len(new)} of them can show.{back}"
    if shares.fits and not shares.explains:
        return (
            f"An offset in {shares.offset_column!r} explains these rows as well as "
            f"{shares.subject} do, and following those would then do harm. {_LABEL_SOME}"
        )
    if not shares.explains:
        name = _column_of(model, shares.after.worst)
        return (
            f"These rows differ from training's in ways that {shares.subject} do not explain"
            + (f", above all in {listing([name])}" if name else "")
            + f". Following new priors could then do great harm. {_LABEL_SOME}"
        )
    return None


def _expected(posterior: Floats, decisions: np.ndarray, cost_bias: Floats) -> Floats:
    """Accuracy, that in the worst cell, and the cost of the errors."""
    is_right = decisions[:, None] == np.arange(posterior.shape[1])
    right, mass = np.einsum("rcv,rc->cv", posterior, is_right), posterior.sum(axis=0)
    cost = np.exp(cost_bias) @ (mass - right).sum(axis=1) / len(decisions)
    return np.array([right.sum() / len(decisions), (right / mass).min(), cost])


def _column_of(model: Model, feature: int | None) -> str | None:
    if feature is None or not isinstance(model.encoder, TableEncoder):
        return None
    return model.encoder.names[model.encoder.plan.owners("scaled")[feature]]


def _by_self_training(new: NewRows) -> Finding:
    """By the method that gained most in rehearsal, of those that are safe for these rows."""
    rehearsals, model = new.reference.rehearsals, new.model
    places, features = embedded_places(model.encoder), new.rows.features
    is_filled = (vectors := dense(features[:, places])).any(axis=1)
    if is_filled.sum() < _FEWEST_ROWS:
        return Finding(
            f"Only {is_filled.sum()} rows have a text or an image, and self-training needs "
            f"{_FEWEST_ROWS}. Run check, to see whether the export is broken."
        )
    shares = np.bincount(new.decisions, minlength=len(new.reference.predicted)) / len(new)
    are_usual = abs(shares - new.reference.predicted).sum() / 2 <= _SAME_SHARES
    allowed = METHODS if are_usual else (SHARE_KEEPING,)
    safe = [own for own in rehearsals if own.method in allowed and _is_safe(own)]
    if not safe:
        return Finding(
            "In rehearsal on held-out training rows, self-training gained nothing, or lost "
            f"accuracy at some site or under new class priors. {_LABEL_SOME}"
        )
    best = max(safe, key=lambda rehearsal: rehearsal.gain)
    weights = np.zeros((features.shape[1], len(shares)))
    ridge = SelfTraining(vectors[is_filled])
    weights[places], bias = ridge.corrected(new.rows.outputs[is_filled], best.method)
    adjustment = Adjustment(1.0, bias[:, None], weights)
    chosen = model.outcome.chosen
    after = model.decide(chosen, adjustment.applied(*new.rows)).decisions
    where = f"{best.sites} held-out training domains" if best.sites else "held-out training rows"
    return Finding(
        f"Self-training changes {np.mean(after != new.decisions):.1%} of the decisions. On {where} "
        f"it gained {100 * best.gain:+.1f} points of accuracy, and at least "
        f"{100 * best.least:+.1f}. The new model is for rows like these.",
        Repair(SELF_TRAINED, len(new), 0, adjustment),
        chosen.decision_bias,
    )


def _is_safe(rehearsal: Rehearsal) -> bool:
    """With one training domain there is no gain to rehearse, so doing no harm is enough."""
    least_gain = _LEAST_REHEARSED if rehearsal.sites else -_LEAST_REHEARSED
    worst = min(rehearsal.least, rehearsal.least_if_skewed)
    return rehearsal.gain >= least_gain and worst >= -_MOST_LOSS
