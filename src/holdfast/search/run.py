"""The search: screen and train the candidates, then choose ours and the baselines beside it."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from holdfast.errors import HoldfastError, listing, warn
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.metrics.goal import WORST_GROUP
from holdfast.metrics.held_out import HeldOut
from holdfast.metrics.metric import main_metric
from holdfast.metrics.verdict import CONSTANT
from holdfast.model.ensemble import Ensemble, Estimate, Member
from holdfast.model.model import Constant, Outcome, Price
from holdfast.model.predictors import Predictor
from holdfast.search.estimate import estimates
from holdfast.search.price import excessive_price
from holdfast.search.selector import Entry, Lineup, Selection, Selector
from holdfast.search.validation import Validation
from holdfast.search.verdict import held_out_verdict, of_a_constant

# Trains candidates on folds.
Train = Callable[[Sequence[Candidate], Sequence[Fold]], Iterator[Result]]

# With fewer effective rows in the screening fold, chance would decide too much.
_LEAST_EFFECTIVE_ROWS = 400
_LEAST_SURVIVORS = 2
# With more of the candidates going on, screening costs what it saves.
_MOST_SURVIVING = 0.75

_OURS, _UNCONSTRAINED = "ours", "unconstrained"


def survivors(
    validation: Validation, everyone: list[Candidate], entries: Sequence[Entry], train: Train
) -> list[Candidate]:
    """The candidates to train in full: all, unless screening is both sound and worth its cost.

    It trains on one fold, for a tenth of the steps of all folds. Where rows are many, those steps
    see only a sample of them.
    """
    screening = validation.screening
    if screening is None or screening.effective_rows < _LEAST_EFFECTIVE_ROWS:
        return everyone
    selectors = [
        Selector(entry._replace(candidates=own), screening)
        for entry in entries
        if (own := [candidate for candidate in entry.candidates if candidate in everyone])
    ]
    policy = validation.policy
    places = {selector: _places(selector, policy.surviving_share) for selector in selectors}
    if not policy.screening_share or sum(places.values()) >= _MOST_SURVIVING * len(everyone):
        return everyone

    share = policy.screening_share * len(validation.folds)
    full = {_shortened(candidate, share): candidate for candidate in everyone}
    for result in train(list(full), screening.folds):
        for selector in selectors:
            selector.offer(replace(result, candidate=full[result.candidate]))
    kept = set()
    for selector in selectors:
        ranking = selector.ranking()
        # A model that learns slowly may catch up, so the best of each goes on too.
        best_of_model = {candidate.architecture: candidate for candidate in reversed(ranking)}
        kept |= {*ranking[: places[selector]], *best_of_model.values()}
    return [candidate for candidate in everyone if candidate in kept] or everyone


def _places(selector: Selector, share: float) -> int:
    candidates = len(selector.entry.candidates)
    wanted = min(math.ceil(share * candidates), selector.shortlist)
    return min(max(wanted, _LEAST_SURVIVORS * selector.entry.blends), candidates)


def _shortened(candidate: Candidate, share: float) -> Candidate:
    shape = candidate.architecture
    return replace(candidate, architecture=replace(shape, steps=math.ceil(share * shape.steps)))


class Trainers(NamedTuple):
    """What trains the candidates on the folds, and the chosen ones on all rows."""

    folds: Train
    final: Train
    # With this, hopeless candidates may be dropped early.
    screening: Train | None = None


def search(lineup: Lineup, validation: Validation, trainers: Trainers) -> tuple[Outcome, HeldOut]:
    """What was chosen, and its predictions for the held-out rows."""
    selectors = _trained(lineup, validation, trainers)
    chosen = {name: found for name, s in selectors.items() if (found := s.selection())}
    if _OURS not in chosen:
        raise HoldfastError("Training diverged for every candidate. Check for extreme values.")
    price = _price(chosen, validation)
    if price is not None and price.refused:
        validation = validation.unconstrained()
        selectors[_OURS], chosen[_OURS] = selectors[_UNCONSTRAINED], chosen[_UNCONSTRAINED]
    chosen.pop(_UNCONSTRAINED, None)
    final = _final_predictors(list(chosen.values()), validation, trainers.final)
    nested = {
        name: [validation.held_out(*own) for own in selectors[name].nested()] for name in chosen
    }
    nested[CONSTANT] = [of_a_constant(validation)]
    if validation.method == "heuristic":
        nested = {
            name: [replace(own[0], weights=0 * own[0].weights)] for name, own in nested.items()
        }
    ensembles = {
        name: _ensemble(nested[name], own, final, validation) for name, own in chosen.items()
    }
    shown = {name: own[0] for name, own in nested.items()}
    outcome = Outcome(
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
        constant=Constant(
            shown[CONSTANT].decision_bias[0].tolist(), _estimates(shown[CONSTANT], validation)
        ),
        verdict=held_out_verdict(validation.goal, shown.pop(_OURS), shown),
    )
    return outcome, chosen[_OURS].held_out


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
        costly = [c for c in trained if c.learner in lineup.screened]
        dropped = set(costly) - set(survivors(validation, costly, served, screen))
        trained = [candidate for candidate in trained if candidate not in dropped]
    selectors = {name: Selector(entry, validation) for name, entry in entries.items()}
    for result in _finite_only(trainers.folds, diverged)(trained, validation.folds):
        for selector in selectors.values():
            selector.offer(result)
    if diverged and selectors[_OURS].ranking():
        warn(f"Training diverged for {listing(sorted(diverged), 3)}. The others were compared.")
    return selectors


def _price(choices: Mapping[str, Selection], validation: Validation) -> Price | None:
    ours, free = choices[_OURS], choices.get(_UNCONSTRAINED) or choices.get("plain")
    is_paid = any(result.candidate.is_constrained for _, result in ours.picks)
    is_paid |= bool(validation.rows.watched) and _UNCONSTRAINED in choices
    # For the worst group, and for every cause, ranking is given up on purpose.
    is_meant = validation.goal.metric == WORST_GROUP or validation.weighting.masked is not None
    if free is None or not is_paid or is_meant:
        return None
    found = excessive_price(ours.held_out.outputs, free.held_out.outputs, validation)
    return found and Price(*found, refused=_UNCONSTRAINED in choices)


def _final_predictors(
    choices: Sequence[Selection], validation: Validation, train: Train
) -> dict[tuple[str, int], tuple[Predictor, ...]]:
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


def _estimates(rows: HeldOut, validation: Validation) -> dict[str, Estimate]:
    return estimates(
        rows, validation.goal, validation.weighting.coverage, validation.effective_rows
    )


def _ensemble(
    nested: list[HeldOut],
    selection: Selection,
    predictors: Mapping[tuple[str, int], tuple[Predictor, ...]],
    validation: Validation,
) -> Ensemble:
    members = [
        Member(
            algorithm=result.candidate.algorithm.name,
            model=result.candidate.architecture.name,
            setting=dict(result.candidate.setting),
            step=result.step,
            share=pick.share,
            scale=pick.scale,
            predictors=list(predictors[_key(result)]),
        )
        for pick, result in selection.picks
    ]
    (shown, *masked), main = nested, main_metric(validation.label_kind)
    found = _estimates(shown, validation)
    estimate = found.pop(main.name)
    if masked and estimate.value is not None:
        estimate = replace(estimate, masked=masked[0].figure(main))
    mixes = validation.policy.mixes_probabilities and len(validation.prior) > 1
    return Ensemble(
        members,
        validation.prior.tolist(),
        estimate=estimate,
        other_estimates=found,
        class_bias=selection.class_bias.tolist(),
        decision_bias=selection.decision_bias.tolist(),
        mixes_probabilities=mixes and len(members) > 1,
    )


def _finite_only(train: Train, diverged: set[str]) -> Train:
    def finite(candidates: Sequence[Candidate], folds: Sequence[Fold]) -> Iterator[Result]:
        for result in train(candidates, folds):
            if result.is_finite:
                yield result
            else:
                diverged.add(str(result.candidate))

    return finite
