from dataclasses import replace

import numpy as np
import pytest
from samples import tied_data, tied_table

from holdfast import HoldfastWarning, InvariantClassifier
from holdfast.learners.jobs import train_candidates
from holdfast.learners.learner import Result
from holdfast.learners.linear import LinearLearner
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.search.candidates import line_up
from holdfast.search.run import Trainers, search
from holdfast.search.validation import plan_validation

ROWS = 8000
DATA = tied_data(ROWS, domain=None)
VALIDATION = plan_validation(DATA)
LINEUP = line_up(DATA, 5, ["networks", "linear"])._replace(screened=(NetworkLearner, LinearLearner))
EVERYONE = LINEUP.ours.candidates


def run_search(noise_of, validation=VALIDATION, screen=True):
    """The outcome, and the candidates and number of folds of each call of the learner."""
    calls, noise = [], np.random.default_rng(0).normal(size=ROWS)

    def train(candidates, folds):
        calls.append((candidates, len(folds)))
        rows = np.concatenate([fold.held_out for fold in folds])
        for candidate in candidates:
            score = (DATA.inputs[:, 0] + noise_of(candidate) * noise)[rows]
            logits = np.float32(np.c_[-score, score])
            yield Result(candidate, 1, (), logits, logits)

    trainers = Trainers(train, train, train if screen else None)
    return search(LINEUP, validation, trainers)[0], calls


def only_linear_cacm_is_good(candidate):
    good = (candidate.algorithm.name, candidate.architecture.name) == ("cacm", "linear")
    return (0 if good else 5) + candidate.setting["l2"] / 1000


def test_screening_is_a_tenth_of_the_training_and_changes_no_winner():
    outcome, [(tried, folds), (trained, _)] = run_search(only_linear_cacm_is_good)
    steps = [sum(c.architecture.steps for c in some) for some in (tried, EVERYONE)]
    assert folds * steps[0] == pytest.approx(5 * steps[1] / 10, rel=0.01)
    assert len(trained) < len(EVERYONE) / 2
    assert {candidate.architecture for candidate in trained} == {c.architecture for c in EVERYONE}
    unscreened, _ = run_search(only_linear_cacm_is_good, screen=False)
    assert outcome.chosen.members[0] == unscreened.chosen.members[0]
    assert outcome.baselines == unscreened.baselines
    assert outcome.candidates == len(EVERYONE)


def test_nothing_is_screened_on_a_fold_of_few_effective_rows():
    few = replace(VALIDATION, screening=replace(VALIDATION.screening, effective_rows=300))
    assert run_search(only_linear_cacm_is_good, few)[1] == [(EVERYONE, 5)]


@pytest.fixture
def rounds(monkeypatch):
    """How many folds each round of training has."""
    found = []

    def counting(data, candidates, folds, progress):
        found.append(len(folds))
        return train_candidates(data, candidates, folds, progress)

    monkeypatch.setattr("holdfast.search.fitting.train_candidates", counting)
    return found


def test_nothing_is_screened_where_only_held_out_sites_tell_the_shift(rounds):
    table = tied_table(ROWS).drop(columns="lamp")
    InvariantClassifier(env="site", steps=2).fit(table, table.y)
    assert rounds == [2, 1]


def test_a_candidate_that_diverges_in_screening_is_reported():
    with pytest.warns(HoldfastWarning, match="diverged for 'linear cacm"):
        _, [_, (trained, _)] = run_search(lambda c: np.nan if c.algorithm.name == "cacm" else 0)
    assert "cacm" not in {candidate.algorithm.name for candidate in trained}


@pytest.mark.slow
def test_held_out_sites_beside_weights_are_screened_on_a_random_fold(rounds):
    table = tied_table(ROWS).assign(site=np.arange(ROWS) % 3)
    model = InvariantClassifier({"lamp": "causal"}, env="site", steps=4)
    assert "held out in turn" in " ".join(model.fit(table, table.y).summary().split())
    assert rounds == [1, 3, 1]
