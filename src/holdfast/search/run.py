"""The search: train the candidates, then choose ours and the baselines beside it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError, listing, warn
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.metrics.goal import WORST_GROUP
from holdfast.metrics.metric import main_metric
from holdfast.metrics.one_class import warn_of_one_class
from holdfast.model.ensemble import Ensemble
from holdfast.model.model import Outcome, Price
from holdfast.model.predictors import AnyPredictor
from holdfast.model.reference import Reference
from holdfast.search.estimate import estimates
from holdfast.search.members import assemble
from holdfast.search.price import excessive_price
from holdfast.search.screening import Train, survivors
from holdfast.search.selector import Choice, Lineup, Selector
from holdfast.search.validation import Validation

_OURS, _UNCONSTRAINED = "ours", "unconstrained"


class Trainers(NamedTuple):
    """What trains the candidates on the folds, and the chosen ones on all rows."""

    folds: Train
    final: Train
    # With this, hopeless candidates may be dropped early.
    screening: Train | None = None


def search(
    lineup: Lineup,
    validation: Validation,
    prior: Floats,
    trainers: Trainers,
    remember: Callable[[Floats, Floats], Reference] | None = None,
) -> Outcome:
    """`prior` is that of all the rows. `remember` gets our held-out outputs and decision bias."""
    selectors = _trained(lineup, validation, trainers)
    choices = {name: found for name, s in selectors.items() if (found := s.choice())}
    if _OURS not in choices:
        raise HoldfastError("Training diverged for every candidate. Check for extreme values.")
    price = _price(choices, validation)
    if price is not None and price.refused:
        validation = validation.unconstrained()
        selectors[_OURS], choices[_OURS] = selectors[_UNCONSTRAINED], choices[_UNCONSTRAINED]
    choices.pop(_UNCONSTRAINED, None)

    final = _final_predictors(list(choices.values()), validation, trainers.final)
    ensembles = {
        name: _ensemble(selectors[name], choice, final, validation, prior)
        for name, choice in choices.items()
    }
    kind, ours = validation.label_kind, choices[_OURS]
    decisions = kind.predictions(ours.outputs, ours.finish.decision_bias).decisions
    warn_of_one_class(kind, validation.goal, validation.label, decisions, "held-out rows")
    return Outcome(
        chosen=ensembles.pop(_OURS),
        baselines=ensembles,
        candidates=len(lineup.ours.candidates),
        method=validation.method,
        columns=validation.columns,
        effective_rows=validation.effective_rows,
        coverage=validation.weighting.coverage,
        left_out=validation.splitting.left_out,
        time=validation.splitting.time,
        subject=validation.splitting.subject,
        price=price,
        reference=remember(ours.outputs, ours.finish.decision_bias) if remember else None,
    )


def _trained(lineup: Lineup, validation: Validation, trainers: Trainers) -> dict[str, Selector]:
    entries = {_OURS: lineup.ours, **lineup.baselines}
    entries |= {_UNCONSTRAINED: lineup.unconstrained} if lineup.unconstrained else {}
    trained = list(dict.fromkeys(c for entry in entries.values() for c in entry.candidates))
    diverged: set[str] = set()
    if trainers.screening is not None:
        screen = _finite_only(trainers.screening, diverged)
        # Only a watched constraint would drop the best unconstrained candidates.
        served = [
            e for e in entries.values() if e is not lineup.unconstrained or validation.rows.watched
        ]
        trained = survivors(validation, trained, served, screen)
    selectors = {name: Selector(entry, validation) for name, entry in entries.items()}
    for result in _finite_only(trainers.folds, diverged)(trained, validation.folds):
        for selector in selectors.values():
            selector.offer(result)
    if diverged and selectors[_OURS].ranking():
        warn(f"Training diverged for {listing(sorted(diverged), 3)}. The others were compared.")
    return selectors


def _price(choices: Mapping[str, Choice], validation: Validation) -> Price | None:
    ours, free = choices[_OURS], choices.get(_UNCONSTRAINED) or choices.get("plain")
    is_paid = any(result.candidate.is_constrained for _, result in ours.picks)
    is_paid |= bool(validation.rows.watched) and _UNCONSTRAINED in choices
    # For the worst group, and for every cause, ranking is given up on purpose.
    is_meant = validation.goal.metric == WORST_GROUP or validation.weighting.masked is not None
    if free is None or not is_paid or is_meant:
        return None
    found = excessive_price(ours.outputs, free.outputs, validation)
    return found and Price(*found, refused=_UNCONSTRAINED in choices)


def _final_predictors(
    choices: Sequence[Choice], validation: Validation, train: Train
) -> dict[tuple[str, int], tuple[AnyPredictor, ...]]:
    """By candidate and step. One that diverges on all the rows keeps those of its folds."""
    results = [result for choice in choices for _, result in choice.picks]
    found = {_key(result): result.predictors for result in results}
    if validation.final is not None:
        steps: dict[Candidate, int] = {}
        for result in results:
            steps[result.candidate] = max(result.step, steps.get(result.candidate, 0))
        wanted = [candidate.learner.until(candidate, step) for candidate, step in steps.items()]
        found |= {_key(r): r.predictors for r in train(wanted, [validation.final]) if r.is_finite}
    return found


def _key(result: Result) -> tuple[str, int]:
    return str(result.candidate), result.step


def _ensemble(
    selector: Selector,
    choice: Choice,
    predictors: Mapping[tuple[str, int], tuple[AnyPredictor, ...]],
    validation: Validation,
    prior: Floats,
) -> Ensemble:
    own = [predictors[_key(result)] for _, result in choice.picks]
    ensemble = assemble(choice.picks, own, prior, validation.policy)
    if share := choice.finish.level_share:
        ensemble = replace(ensemble, level=(share * validation.latest[-1].gap(ensemble)).tolist())
    shown, *masked = selector.nested_predictions()
    found, main = estimates(shown, validation), main_metric(validation.label_kind)
    estimate = found.pop(main.name)
    if masked and estimate.value is not None:
        hidden = main(validation.label, masked[0], validation.rows.weights)
        estimate = replace(estimate, masked=hidden)
    return replace(
        ensemble,
        estimate=estimate,
        other_estimates=found,
        class_bias=choice.finish.tilt.tolist(),
        decision_bias=choice.finish.decision_bias.tolist(),
    )


def _finite_only(train: Train, diverged: set[str]) -> Train:
    def finite(candidates: Sequence[Candidate], folds: Sequence[Fold]) -> Iterator[Result]:
        for result in train(candidates, folds):
            if result.is_finite:
                yield result
            else:
                diverged.add(str(result.candidate))

    return finite
