from dataclasses import replace

import numpy as np
import pytest
from samples import tied_task

from holdfast import HoldfastWarning
from holdfast.learners.learner import Fold, Result
from holdfast.search.candidates import FAMILIES, candidates
from holdfast.search.run import search
from holdfast.search.validation import HeldOut, Validation

ROWS = 5000
TASK = tied_task(ROWS)
FOLDS = [Fold(np.arange(0), rows) for rows in np.split(np.arange(ROWS), 5)]
HELD_OUT = HeldOut(TASK.y, TASK.tie.weights, TASK.constraints[0])
PART = np.arange(ROWS) // 1000
VALIDATION = Validation("reweighted", (), FOLDS, slice(None), HELD_OUT, PART, 1, 2500)
EVERYONE = candidates(TASK, FAMILIES["auto"], 5)


def run_search(noise_of, validation=VALIDATION, pilot=True):
    """The outcome, and the candidates and number of folds of each call of the learner."""
    calls, noise = [], np.random.default_rng(0).normal(size=ROWS)

    def learner(task, entrants, folds):
        calls.append((entrants, len(folds)))
        for candidate in entrants:
            evidence = (task.features.matrix[:, 0] + noise_of(candidate) * noise)[
                : 1000 * len(folds)
            ]
            logits = np.float32(np.c_[-evidence, evidence])
            yield Result(candidate, 1, (), logits, logits)

    return search(TASK, validation, learner, "auto", pilot=learner if pilot else None), calls


def only_linear_cacm_is_good(candidate):
    good = (candidate.algorithm, candidate.architecture.name) == ("cacm", "linear")
    return (0 if good else 5) + candidate.setting["l2"] / 1000


def test_the_pilot_is_a_tenth_of_the_training_and_changes_no_winner():
    outcome, [(tried, folds), (trained, _)] = run_search(only_linear_cacm_is_good)
    steps = [sum(c.architecture.steps for c in entrants) for entrants in (tried, EVERYONE)]
    assert folds * steps[0] == 5 * steps[1] / 10
    assert len(trained) < len(EVERYONE) / 2
    assert {candidate.architecture for candidate in trained} == {c.architecture for c in EVERYONE}
    whole, _ = run_search(only_linear_cacm_is_good, pilot=False)
    assert outcome.chosen.members[0] == whole.chosen.members[0]
    assert outcome.baselines == whole.baselines
    assert outcome.candidates == len(EVERYONE)


@pytest.mark.parametrize("change", [{"effective_rows": 1500}, {"method": "leave-out"}])
def test_there_is_no_pilot_where_one_fold_says_little(change):
    _, calls = run_search(only_linear_cacm_is_good, replace(VALIDATION, **change))
    assert calls == [(EVERYONE, 5)]


def test_a_candidate_that_diverges_in_the_pilot_is_reported():
    with pytest.warns(HoldfastWarning, match="diverged for 'linear cacm"):
        _, [_, (trained, _)] = run_search(lambda c: np.nan if c.algorithm == "cacm" else 0)
    assert "cacm" not in {candidate.algorithm for candidate in trained}
