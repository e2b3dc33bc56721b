"""What a fit found, in words and as JSON."""

import textwrap
from collections import Counter
from dataclasses import asdict
from typing import Any

import pandas as pd

from holdfast.base.printing import plain_table, wrapped
from holdfast.errors import printable
from holdfast.features.encoding import TableEncoder
from holdfast.metrics.goal import described
from holdfast.metrics.intervals import MIN_COVERAGE
from holdfast.metrics.metric import Metric
from holdfast.metrics.verdict import CONSTANT, RIVAL_TITLES
from holdfast.model.ensemble import Ensemble, Estimate, Member
from holdfast.model.model import Model, Outcome
from holdfast.tables.kinds import describe_kinds

_MEMBERS_SHOWN = 4
_STRENGTHS = ("penalty", "radius", "eta", "c", "mask")


def as_json(model: Model) -> dict[str, Any]:
    outcome = model.outcome
    baselines = {
        name: {"model": baseline.members[0].model, **_estimate_json(baseline, model)}
        for name, baseline in outcome.baselines.items()
    }
    if (constant := _constant(model)) is not None:
        baselines[CONSTANT] = {"model": CONSTANT, **_estimate_json(constant, model)}
    return {
        "verdict": outcome.verdict,
        "constraints": [asdict(constraint) for constraint in model.constraints],
        "chosen": {"algorithm": model.algorithm, "members": _members(outcome.chosen)},
        **_estimate_json(outcome.chosen, model),
        "column_types": model.encoder.kinds,
        "encoders": _encoders(model),
        "validation": {
            "method": outcome.method,
            "effective_rows": outcome.effective_rows,
            "coverage": outcome.coverage,
            "left_out": outcome.left_out,
            "time": outcome.time,
            "subject": outcome.subject,
        },
        "decision": {
            "metric": model.goal.aim(model.label_kind),
            "positive": model.goal.positive,
            "threshold": model.threshold,
        },
        "adapted": outcome.chosen.repair and outcome.chosen.repair.method,
        "constraint_price": outcome.price and asdict(outcome.price),
        "baselines": baselines,
    }


def as_text(model: Model) -> str:
    outcome = model.outcome
    constraints = [
        f"{c} (compares nothing on these rows)" if c.attribute in model.vacuous else str(c)
        for c in model.constraints
    ]
    shares: Counter[str] = Counter()
    for member in outcome.chosen.members:
        shares[_describe(member)] += round(100 * member.share)
    chosen = [f"{share:3}%  {name}" for name, share in shares.most_common(_MEMBERS_SHOWN)]
    if rest := shares.most_common()[_MEMBERS_SHOWN:]:
        chosen.append(f"{sum(share for _, share in rest):3}%  {len(rest)} more")
    ensembles = {f"holdfast ({model.algorithm})": outcome.chosen} | {
        title: outcome.baselines[name]
        for name, title in RIVAL_TITLES.items()
        if name in outcome.baselines
    }
    baselines = list(ensembles.items())[1:]
    if (constant := _constant(model)) is not None:
        ensembles[RIVAL_TITLES[CONSTANT]] = constant
    width = max(map(len, ensembles)) + 2
    aim = described(model.goal.aim(model.label_kind))
    estimates = [
        f"{title:{width}}{text}"
        for title, ensemble in ensembles.items()
        if (text := _estimate_text(_estimates(ensemble, model).get(aim.name), aim))
    ]
    title = aim.title + (
        " on rows like training's" if outcome.method == "ordinary" else " under shift"
    )
    encoders = [f"{e['column']}: {e['name']} at {e['revision'][:12]}" for e in _encoders(model)]
    sections = {
        _constraints_heading(model): constraints or ["none"],
        "Columns": describe_kinds(model.encoder.kinds),
        **({"Encoders": encoders} if encoders else {}),
        f"Chosen from {outcome.candidates} candidate{'s' * (outcome.candidates != 1)}": chosen,
        "Baselines, each the best of its own candidates": [
            f"{name:{width}}{_describe(ensemble.members[0])}" for name, ensemble in baselines
        ],
        f"Estimated {title}": [*estimates, *textwrap.wrap(_basis(model), 76)],
        "Other estimates, on the same rows": _other_estimates(ensembles, model),
        "Decision rule": _decision_rule(model),
    }
    if (repair := outcome.chosen.repair) is not None:
        del sections[f"Estimated {title}"]
        sections[f"Adapted by the method {repair.method}"] = [
            f"To {repair.rows} new rows, with {repair.labelled_rows or 'no'} labels. The estimates "
            "of fit no longer apply."
        ]
    if outcome.chosen.estimate.masked is not None:
        sections["With parts of each row hidden at random, which is what chose the model"] = [
            f"{outcome.chosen.estimate.masked:.1%}. This is no estimate for any one cause."
        ]
    shown = ("\n  ".join([name, *lines]) for name, lines in sections.items() if lines)
    verdict = [wrapped(line, hanging=2) for line in outcome.verdict.splitlines()]
    return printable("\n".join([*verdict, *[""] * bool(verdict), *shown]))


def estimate_table(model: Model) -> pd.DataFrame:
    """NaN where there is no valid figure."""
    found = _estimates(model.outcome.chosen, model)
    lines = [(estimate.value, *(estimate.interval or (None, None))) for estimate in found.values()]
    return pd.DataFrame(lines, pd.Index(found, name="metric"), ["value", "low", "high"], float)


def _constant(model: Model) -> Ensemble | None:
    if (found := model.outcome.constant) is None:
        return None
    others = dict(found.estimates)
    return Ensemble([], [], others.pop(model.metric.name), others)


def _estimates(ensemble: Ensemble, model: Model) -> dict[str, Estimate]:
    return {model.metric.name: ensemble.estimate, **ensemble.other_estimates}


def _other_estimates(ensembles: dict[str, Ensemble], model: Model) -> list[str]:
    each = [_estimates(ensemble, model) for ensemble in ensembles.values()]
    lines = []
    for metric in map(described, each[0]):
        values = [found[metric.name].value for found in each]
        if metric.name != model.goal.aim(model.label_kind) and values[0] is not None:
            lines.append([metric.title, *("-" if v is None else metric.show(v) for v in values)])
    if not lines:
        return []
    return plain_table(lines, ["", "holdfast", *list(ensembles)[1:]]).splitlines()


def _decision_rule(model: Model) -> list[str]:
    chosen, goal = model.outcome.chosen, model.goal
    if model.threshold is not None and goal.positive is not None:
        return [
            f"{goal.positive!r} is positive, and given at a probability over {model.threshold:.1%}"
        ]
    if not any(chosen.decision_bias):
        return []
    if len(chosen.prior) == 1:
        return ["The predicted mean, moved by the median of the held-out errors"]
    return ["The likeliest class, after each probability is weighted to suit the metric"]


def _describe(member: Member) -> str:
    strength = [f"{key} {member.setting[key]:g}" for key in _STRENGTHS if key in member.setting]
    return ", ".join([member.model, member.algorithm, *strength])


def _constraints_heading(model: Model) -> str:
    members = model.outcome.chosen.members
    enforcing = [member for member in members if member.enforces_constraints]
    if (price := model.outcome.price) is not None and price.refused:
        return "Constraints, which the data contradict and the chosen model does without"
    if not model.constraints or len(enforcing) == len(members):
        return "Constraints"
    if enforcing:
        share = sum(member.share for member in enforcing)
        return f"Constraints, which a penalty enforces in {share:.0%} of the chosen model"
    is_alone = {member.algorithm for member in members} == {model.algorithm}
    subject = model.algorithm if is_alone else "the chosen model"
    return f"Constraints, which {subject} does not enforce"


def _basis(model: Model) -> str:
    outcome = model.outcome
    columns = " and ".join(outcome.columns)
    aims = [f"remove the label's correlation with {columns}"] * bool(columns)
    aims += ["give each combination of causes the same weight in a class"] * bool(model.causes)
    basis = {
        "reweighted": f"Held-out rows are reweighted to {' and to '.join(aims)}; "
        f"they count as {outcome.effective_rows:.0f} effective rows.",
        "permuted": f"The label's correlation with {columns} is broken in the held-out rows by "
        "permuting. That leaves any trace in other columns in place.",
        "leave-out": "",
        "forward": "",
        "ordinary": "This is ordinary cross-validation. With no second site or later period to "
        "hold out, it says nothing of a new one.",
        "heuristic": "None is valid: no weighting removes the label's correlation with "
        f"{columns}. The choice is a heuristic: the best held-out loss with a small violation of "
        "the constraints.",
    }[outcome.method]
    raters = " and ".join(model.graph.raters)
    rated = f"The label is that which an average {raters} would record." * bool(raters)
    basis = " ".join(filter(None, [basis, *_splitting(outcome), rated]))
    if outcome.method != "heuristic" and outcome.coverage < MIN_COVERAGE:
        basis += (
            f" Cells with data cover only {outcome.coverage:.0%} of the shifted distribution, so "
            "the figures speak for those cells alone and have no interval."
        )
    return basis


def _splitting(outcome: Outcome) -> list[str]:
    time, left_out, subject = outcome.time, outcome.left_out, outcome.subject
    if time is not None:
        site = "" if left_out is None else f" at other values of {left_out}"
        lines = [f"Models are trained up to a value of {time}, and scored on later rows{site}."]
        new = "the next period"
    elif left_out is not None:
        lines, new = [f"Values of {left_out} are held out in turn."], f"one new {left_out}"
    else:
        lines, new = [], "as many new ones as a fold holds"
    if subject is not None:
        lines.append(f"No {subject} is both trained on and scored.")
    if lines and outcome.chosen.estimate.interval and not outcome.interval_is_of_mean:
        lines.append(f"The interval is for {new}.")
    return lines


def _members(ensemble: Ensemble) -> list[dict[str, Any]]:
    keys = ("algorithm", "model", "setting", "step", "share")
    return [{key: getattr(member, key) for key in keys} for member in ensemble.members]


def _encoders(model: Model) -> list[dict[str, str]]:
    columns = model.encoder.embedded if isinstance(model.encoder, TableEncoder) else []
    return [
        {"column": c.name, "name": c.source.name, "revision": c.source.revision} for c in columns
    ]


def _estimate_json(ensemble: Ensemble, model: Model) -> dict[str, Any]:
    name, estimate = model.metric.name, ensemble.estimate
    found: dict[str, Any] = {
        f"shift_{name}": estimate.value,
        f"shift_{name}_interval": estimate.interval,
    }
    found["estimates"] = {
        metric: {"value": of_metric.value, "interval": of_metric.interval}
        for metric, of_metric in _estimates(ensemble, model).items()
    }
    return found if estimate.masked is None else {**found, f"masked_{name}": estimate.masked}


def _estimate_text(estimate: Estimate | None, metric: Metric) -> str | None:
    if estimate is None or estimate.value is None:
        return None
    if estimate.interval is None:
        return metric.show(estimate.value)
    low, high = map(metric.show, estimate.interval)
    return f"{metric.show(estimate.value)}  (90% interval {low} to {high})"
