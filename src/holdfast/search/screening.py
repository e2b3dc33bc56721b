"""A cheap first round, which drops the candidates that are hopeless."""

import math
from collections.abc import Sequence
from dataclasses import replace

from holdfast.data.trainset import Task
from holdfast.learners.learner import Candidate, Learner
from holdfast.search.selector import Selector
from holdfast.search.validation import Validation

# With fewer effective rows in the pilot's fold, chance would decide too much.
_LEAST_EFFECTIVE_ROWS = 400
_SHARE_OF_TRAINING = 0.1
_SURVIVING_SHARE = 0.25
_LEAST_SURVIVORS = 3


def survivors(
    task: Task,
    validation: Validation,
    everyone: list[Candidate],
    contests: Sequence[Selector],
    learner: Learner,
) -> list[Candidate]:
    """The candidates to train in full: all, unless a pilot would be both sound and worth its cost.

    The pilot trains on one fold, for a tenth of the steps of all folds. Where rows are many, those
    steps see only a sample of them.
    """
    folds = len(validation.folds)
    # One domain that is left out says little of the others.
    sound = validation.method != "leave-out"
    sound &= validation.effective_rows / folds >= _LEAST_EFFECTIVE_ROWS
    if not sound or 2 * sum(map(_places, contests)) > len(everyone):
        return everyone

    full = {_shortened(candidate, _SHARE_OF_TRAINING * folds): candidate for candidate in everyone}
    heats = [contest.on(validation.first_fold()) for contest in contests]
    for result in learner(task, list(full), validation.folds[:1]):
        for heat in heats:
            heat.offer(replace(result, candidate=full[result.candidate]))
    kept = set()
    for heat in heats:
        ranking = heat.ranking()
        # A model that learns slowly may catch up, so the best of each goes on too.
        best_of_model = {candidate.architecture: candidate for candidate in reversed(ranking)}
        kept |= {*ranking[: _places(heat)], *best_of_model.values()}
    return [candidate for candidate in everyone if candidate in kept] or everyone


def _places(contest: Selector) -> int:
    share = math.ceil(_SURVIVING_SHARE * len(contest.entrants))
    return min(max(min(share, contest.shortlist), _LEAST_SURVIVORS), len(contest.entrants))


def _shortened(candidate: Candidate, share: float) -> Candidate:
    shape = candidate.architecture
    return replace(candidate, architecture=replace(shape, steps=math.ceil(share * shape.steps)))
