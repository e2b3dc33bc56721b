"""What a fit found, in words and as JSON."""

import textwrap
from collections import Counter
from dataclasses import asdict
from typing import Any

from holdfast.features.encoding import TableEncoder
from holdfast.model.model import Model
from holdfast.search.estimate import MIN_COVERAGE, Estimate
from holdfast.search.selector import Ensemble

BASELINE_TITLES = {"balanced_linear": "balanced linear", "plain": "plain training"}

_MEMBERS_SHOWN = 4
_STRENGTHS = ("penalty", "radius", "eta", "c", "mask")


def percent(share: float) -> str:
    return f"{share:.1%}"


def quantity(number: float) -> str:
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}"


def as_json(model: Model) -> dict[str, Any]:
    outcome = model.outcome
    return {
        "constraints": [asdict(constraint) for constraint in model.constraints],
        "chosen": {"algorithm": model.algorithm, "members": _members(outcome.chosen)},
        **_estimate_json(outcome.chosen.estimate, model),
        "encoders": _encoders(model),
        "validation": {
            "method": outcome.method,
            "effective_rows": outcome.effective_rows,
            "coverage": outcome.coverage,
        },
        "baselines": {
            name: _estimate_json(b.estimate, model) for name, b in outcome.baselines.items()
        },
    }


def as_text(model: Model) -> str:
    outcome = model.outcome
    constraints = [
        f"{c} (compares nothing on these rows)" if c.attribute in model.vacuous else str(c)
        for c in model.constraints
    ]
    shares: Counter[str] = Counter()
    for member in outcome.chosen.members:
        strength = [f"{key} {member.setting[key]:g}" for key in _STRENGTHS if key in member.setting]
        shares[", ".join([member.model, member.algorithm, *strength])] += round(100 * member.share)
    chosen = [f"{share:3}%  {name}" for name, share in shares.most_common(_MEMBERS_SHOWN)]
    if rest := shares.most_common()[_MEMBERS_SHOWN:]:
        chosen.append(f"{sum(share for _, share in rest):3}%  {len(rest)} more")
    ensembles = {f"holdfast ({model.algorithm})": outcome.chosen} | {
        title: outcome.baselines[name]
        for name, title in BASELINE_TITLES.items()
        if name in outcome.baselines
    }
    width = max(map(len, ensembles)) + 2
    estimates = [
        f"{title:{width}}{text}"
        for title, ensemble in ensembles.items()
        if (text := _estimate_text(ensemble.estimate, model))
    ]
    title = "accuracy" if model.target is None else "root mean squared error"
    title += "" if outcome.method == "ordinary" else " under shift"
    enforced = model.algorithm in ("auto", "cacm", "multicause", "trees") or not constraints
    heading = (
        "Constraints" if enforced else f"Constraints, which {model.algorithm} does not enforce"
    )
    encoders = [f"{e['column']}: {e['name']} at {e['revision'][:12]}" for e in _encoders(model)]
    sections = {
        heading: constraints or ["none"],
        **({"Encoders": encoders} if encoders else {}),
        f"Chosen from {outcome.candidates} candidates": chosen,
        f"Estimated {title}": [*estimates, *textwrap.wrap(_basis(model), 76)],
    }
    if outcome.chosen.estimate.masked_accuracy is not None:
        sections["With parts of each row hidden at random, which is what chose the model"] = [
            f"{outcome.chosen.estimate.masked_accuracy:.1%}. This is no estimate for any one cause."
        ]
    return "\n".join("\n  ".join([name, *lines]) for name, lines in sections.items())


def _basis(model: Model) -> str:
    outcome = model.outcome
    columns = " and ".join(outcome.columns)
    aims = [f"remove the label's tie to {columns}"] * bool(columns)
    aims += ["give each combination of causes the same weight in a class"] * bool(model.causes)
    basis = {
        "reweighted": f"Held-out rows are reweighted to {' and to '.join(aims)}; "
        f"they count as {outcome.effective_rows:.0f} effective rows.",
        "permuted": f"The label's tie to {columns} is broken in the held-out rows by permuting. "
        "That leaves any trace in other columns in place.",
        "leave-out": f"Each value of {columns} is held out in turn.",
        "ordinary": "This is ordinary cross-validation: no declared shift can be simulated.",
        "heuristic": f"None is valid: no weighting removes the label's tie to {columns}. The "
        "choice is a heuristic: the best held-out loss with a small violation of the constraints.",
    }[outcome.method]
    if outcome.method != "heuristic" and outcome.coverage < MIN_COVERAGE:
        basis += (
            f" Cells with data cover only {outcome.coverage:.0%} of the shifted distribution, so "
            "the figures speak for those cells alone and have no interval."
        )
    return basis


def _members(ensemble: Ensemble) -> list[dict[str, Any]]:
    keys = ("algorithm", "model", "setting", "step", "share")
    return [{key: getattr(member, key) for key in keys} for member in ensemble.members]


def _encoders(model: Model) -> list[dict[str, str]]:
    columns = model.encoder.embedded if isinstance(model.encoder, TableEncoder) else []
    return [{"column": column.name, **asdict(column.source)} for column in columns]


def _estimate_json(estimate: Estimate, model: Model) -> dict[str, Any]:
    found: dict[str, Any] = {
        "shift_accuracy": estimate.accuracy,
        "shift_accuracy_interval": estimate.interval,
    }
    if model.target is not None:
        rmse, interval, unit = estimate.rmse, estimate.rmse_interval, model.target.spread
        found["shift_rmse"] = None if rmse is None else unit * rmse
        found["shift_rmse_interval"] = interval and (unit * interval[0], unit * interval[1])
    masked = estimate.masked_accuracy
    return found if masked is None else {**found, "masked_accuracy": masked}


def _estimate_text(estimate: Estimate, model: Model) -> str | None:
    key, show = ("shift_accuracy", percent) if model.target is None else ("shift_rmse", quantity)
    found = _estimate_json(estimate, model)
    figure, interval = found[key], found[f"{key}_interval"]
    if interval is None:
        return None if figure is None else show(figure)
    return f"{show(figure)}  (90% interval {show(interval[0])} to {show(interval[1])})"
