"""Adapting with labels: the plainest repair that cross-validation on them favours."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import log_softmax, softmax

from holdfast.base.groups import Codes, Floats
from holdfast.errors import listing
from holdfast.metrics.goal import WORST_GROUP, described
from holdfast.metrics.held_out import HeldOut
from holdfast.metrics.intervals import CONFIDENCE
from holdfast.metrics.labels import Classes, Predictions
from holdfast.model.conformal import Conformal
from holdfast.model.ensemble import Adjustment, Estimate, Repair
from holdfast.model.model import Model
from holdfast.monitoring.calibrating import fit_conformal
from holdfast.monitoring.cells import ScoredInputs, fit_adjustment
from holdfast.monitoring.self_training import SELF_TRAINED

NONE, SHARES, _INTERCEPT = "none", "shares", "intercept"

FEWEST_LABELS = 20

_FOLDS, _DRAWS = 10, 200
# From the simplest: each method, and how far its features may move an output.
_LADDER = (("recalibrated", 0.0), ("corrected", 0.5), ("corrected", 1.5), ("corrected", 5.0))


class Finding(NamedTuple):
    reason: str
    # None where the model is best left as it is.
    repair: Repair | None = None
    decision_bias: list[float] | None = None
    # By metric: `before`, `after`, and the `low` and `high` of their difference. And their basis.
    figures: pd.DataFrame | None = None
    basis: str = ""
    # The limits of sets and intervals, where labels have set them anew.
    conformal: Conformal | None = None


def figure_table(lines: dict[str, tuple[float, float, float, float]]) -> pd.DataFrame:
    index = pd.Index(lines, name="metric")
    return pd.DataFrame(list(lines.values()), index, ["before", "after", "low", "high"], float)


def repaired(model: Model, finding: Finding) -> Model:
    """The estimates of `fit` go, since they were of another model on other rows."""
    conformal = finding.conformal or model.outcome.conformal
    model = replace(model, outcome=replace(model.outcome, conformal=conformal))
    if finding.repair is None:
        return model
    chosen = replace(
        model.outcome.chosen,
        repair=finding.repair,
        decision_bias=finding.decision_bias or [],
        estimate=Estimate(),
        other_estimates=dict.fromkeys(model.outcome.chosen.other_estimates, Estimate()),
    )
    return replace(model, outcome=replace(model.outcome, chosen=chosen, verdict=""))


_DESCRIPTIONS = {
    SHARES: "Following the new priors",
    SELF_TRAINED: "Self-training on all the new rows",
    _INTERCEPT: "A new intercept for the model's outputs",
    "recalibrated": "A new scale and intercept for the model's outputs",
    "corrected": "A linear correction from the features",
}
# To replace the model, a repair must lower the loss by so many standard errors.
_ERRORS_TO_ADOPT = 2.0
# Of a probability, or of a regression's standard deviation.
_LEAST_MISS = 0.03
# One wild row must not decide.
_LARGEST_LOG_LOSS = 6.0
_FEWEST_IN_A_GROUP = 5
_BASIS = (
    "Each row was scored by a repair fitted without it, but the same rows chose the repair. The "
    "figures hold only if the labelled rows were drawn at random."
)
_BALANCED = ("balanced_accuracy", WORST_GROUP)


class Labelled(NamedTuple):
    rows: ScoredInputs
    # The outputs of the model as it is, with any repair that it has.
    current: Floats
    truth: np.ndarray
    # A class, or a third of the label, with one value of each attribute that the rows have.
    group: Codes
    # Those values alone, if they have any.
    attributes: Codes | None


class _Rung(NamedTuple):
    method: str
    fit: Callable[[ScoredInputs, np.ndarray], Adjustment] | None
    # Of each row, by a repair that was fitted without it.
    outputs: Floats


def adapt_to_labels(
    model: Model, labelled: Labelled, rows: int, shares: Repair | None, keeps_shape: bool
) -> Finding:
    """`shares` is the repair that all the `rows` support without their labels, if there is one."""
    targets = model.label_kind.targets(labelled.truth)
    if np.ptp(targets) == 0:
        return Finding(
            f"All {len(targets)} labelled rows have the same label, and a repair would give it to "
            "every row. Label a random sample, and not just the confirmed cases."
        )
    ladder = [(shares.method, lambda *_: shares.adjustment)] if shares else []
    ladder += [(_INTERCEPT, _fit_intercept)]
    ladder += [
        (method, partial(fit_adjustment, freedom=freedom))
        for method, freedom in _LADDER
        if not (freedom and keeps_shape)
    ]
    rungs = [_Rung(NONE, None, labelled.current)]
    rungs += [_Rung(name, fit, _held_out(fit, labelled.rows, targets)) for name, fit in ladder]
    losses = np.array([_losses(rung.outputs, targets) for rung in rungs])
    gaps = losses - losses[losses.mean(axis=1).argmin()]
    is_near = gaps.mean(axis=1) <= stats.sem(gaps, axis=1)
    gains = losses[0] - losses
    is_better = gains.mean(axis=1) > _ERRORS_TO_ADOPT * stats.sem(gains, axis=1)
    # The shares have evidence of their own, so the labels need only not refute them.
    is_better[1] |= shares is not None and gains[1].mean() > 0
    # One number has little to overfit, so a wrong mean is evidence enough.
    plain = [rung.method for rung in rungs].index(_INTERCEPT)
    is_better[plain] |= _is_mean_off(labelled.current, targets) and gains[plain].mean() > 0
    is_chosen = is_near & is_better if (is_near & is_better).any() else is_better
    method, fit, outputs = rungs[is_chosen.argmax() or 1 + gains[1:].mean(axis=1).argmax()]
    assert fit is not None
    kind, bias = model.label_kind, _decision_bias(model, outputs, targets)
    before = model.decide(model.outcome.chosen, labelled.current)
    lines = _compared(model, labelled, before, kind.predictions(outputs, bias))
    aim, count = described(model.goal.aim(kind)), f"{len(targets)} labelled rows"
    old, new, *ends = (aim.merit(figure) for figure in lines.get(aim.name, (0, 0, 0, 0)))
    is_worse = max(ends) < 0 if method == _INTERCEPT else new < old
    lacks_groups = bool(model.graph.without_raters.attributes) and labelled.attributes is None
    if is_worse or not is_chosen.any():
        why = "no repair was clearly better than none"
        if is_chosen.any():
            why = f"the best repair lowered the loss, but did worse in {aim.title}"
        old_bias = model.outcome.chosen.decision_bias
        as_it_is = None if lacks_groups else _conformal(model, labelled, labelled.current, old_bias)
        reason = f"In cross-validation on {count}, {why}."
        return Finding(reason, figures=figure_table(lines), basis=_BASIS, conformal=as_it_is)
    reason = f"{_DESCRIPTIONS[method]} is the simplest repair that cross-validates best on {count}."
    if lacks_groups:
        reason += f" They lack {listing(model.graph.attributes)}, so its sets hold over rows like "
        reason += "these, and not in each group."
    return Finding(
        reason,
        Repair(method, rows, len(targets), fit(labelled.rows, targets)),
        bias.tolist(),
        figure_table(lines),
        _BASIS,
        _conformal(model, labelled, outputs, bias.tolist()),
    )


def _fit_intercept(rows: ScoredInputs, targets: np.ndarray) -> Adjustment:
    return fit_adjustment(rows._replace(outputs=0 * rows.outputs), targets, fixed=rows.outputs)


def _is_mean_off(outputs: Floats, targets: np.ndarray) -> bool:
    """Whether the mean prediction misses the labels' mean beyond chance, for any class."""
    width = outputs.shape[1]
    errors = (
        outputs - targets[:, None]
        if width == 1
        else softmax(outputs, axis=1) - np.eye(width)[targets]
    )
    occurs = np.ones(1, bool) if width == 1 else np.bincount(targets, minlength=width) > 0
    least = stats.norm.isf((1 - CONFIDENCE) / 2 / max(width - 1, 1))
    return bool(
        (abs(errors.mean(axis=0)) > np.maximum(least * stats.sem(errors), _LEAST_MISS))[
            occurs
        ].any()
    )


def _conformal(model: Model, labelled: Labelled, outputs: Floats, bias: list[float]) -> Conformal:
    """The labelled rows are of the new domain, so a row is far only past where they lie."""
    old, features = model.outcome.conformal, labelled.rows.features
    distance = (
        None
        if old is None or old.distance is None
        else old.distance.reaching(old.distance.of(features))
    )
    rows, ones = np.arange(len(outputs)), np.ones(len(outputs))
    held_out = HeldOut(
        label_kind=model.label_kind,
        rows=rows,
        truth=labelled.truth,
        outputs=outputs,
        decision_bias=np.broadcast_to(bias or 0.0, outputs.shape),
        row_weights=ones,
        weights=ones,
        part=rows,
    )
    found = fit_conformal(held_out, labelled.attributes, features, distance)
    return replace(found, follows_repair=True)


def _held_out(
    fit: Callable[[ScoredInputs, np.ndarray], Adjustment], rows: ScoredInputs, targets: np.ndarray
) -> Floats:
    fold, outputs = np.argsort(targets, kind="stable").argsort() % _FOLDS, 0 * rows.outputs
    for scored in (fold == number for number in range(_FOLDS)):
        adjustment = fit(rows.take(~scored), targets[~scored])
        outputs[scored] = adjustment.applied(*rows.take(scored))
    return outputs


def _losses(outputs: Floats, targets: np.ndarray) -> Floats:
    if outputs.shape[1] == 1:
        return np.square(outputs[:, 0] - targets)
    logs = log_softmax(outputs, axis=1)[np.arange(len(targets)), targets]
    return (-logs).clip(max=_LARGEST_LOG_LOSS)


def _decision_bias(model: Model, outputs: Floats, targets: np.ndarray) -> Floats:
    """The repaired outputs are calibrated for the new rows, so the old rule does not fit them."""
    aim, width = model.goal.aim(model.label_kind), outputs.shape[1]
    if aim == "mae":
        return np.median(targets - outputs[:, 0], keepdims=True)
    if aim in _BALANCED:
        return -np.log((np.bincount(targets, minlength=width) + 1) / (len(targets) + width))
    return np.zeros(width) + model.goal.cost_bias(model.label_kind)


def _compared(
    model: Model, labelled: Labelled, before: Predictions, after: Predictions
) -> dict[str, tuple[float, float, float, float]]:
    """The main metric, that which the model aims at, and the worst group."""
    truth, group, main = labelled.truth, labelled.group, model.metric
    wanted = {main.name, model.goal.aim(model.label_kind)}
    wanted |= {"log_loss"} if isinstance(model.label_kind, Classes) else set()
    metrics = [metric for metric in model.metrics if metric.name in wanted]
    large = np.flatnonzero(np.bincount(group) >= _FEWEST_IN_A_GROUP)

    def figures(found: Predictions, weights: Floats) -> list[float]:
        worst = main.worst(main(truth, found, weights * (group == code)) for code in large)
        return [*(metric(truth, found, weights) for metric in metrics), worst]

    draws = np.random.default_rng(0).exponential(size=(_DRAWS, len(truth)))
    gaps = [np.subtract(figures(after, weights), figures(before, weights)) for weights in draws]
    low, high = np.quantile(gaps, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    old, new = (figures(found, np.ones(len(truth))) for found in (before, after))
    names = [*(metric.name for metric in metrics), f"worst_group_{main.name}"]
    lines = zip(names, zip(old, new, low, high, strict=True), strict=True)
    return {name: line for name, line in lines if not np.isnan(line[0])}
