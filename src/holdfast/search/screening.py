"""A cheap first round, which drops the candidates that are hopeless."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.search.selector import Entry, Selector
from holdfast.search.validation import Validation

# Trains candidates on folds.
Train = Callable[[Sequence[Candidate], Sequence[Fold]], Iterator[Result]]

# With fewer effective rows in the screening fold, chance would decide too much.
_LEAST_EFFECTIVE_ROWS = 400
_LEAST_SURVIVORS = 3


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
    selectors = [Selector(entry, screening) for entry in entries]
    policy = validation.policy
    places = {selector: _places(selector, policy.surviving_share) for selector in selectors}
    if not policy.screening_share or 2 * sum(places.values()) > len(everyone):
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
    return min(max(wanted, _LEAST_SURVIVORS), candidates)


def _shortened(candidate: Candidate, share: float) -> Candidate:
    shape = candidate.architecture
    return replace(candidate, architecture=replace(shape, steps=math.ceil(share * shape.steps)))
