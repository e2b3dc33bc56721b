from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tied_data
from scipy import sparse
from scipy.special import softmax

from holdfast import HoldfastError, HoldfastWarning
from holdfast.base.groups import Cells
from holdfast.causal.balancing import BalancingPlan
from holdfast.features.views import Features
from holdfast.learners.learner import Result
from holdfast.search.candidates import line_up
from holdfast.search.criterion import LogLoss, violation
from holdfast.search.run import Trainers, search
from holdfast.search.scored_rows import ScoredRows
from holdfast.search.splits import copy_codes, leave_out_splits, stratified_splits
from holdfast.search.validation import plan_validation

DATA = tied_data(500, domain=None)
VALIDATION = plan_validation(DATA)
HELD_OUT = np.concatenate([fold.held_out for fold in VALIDATION.folds])
Y, WEIGHTS = VALIDATION.label, VALIDATION.rows.weights


def run_search(logits_of):
    """A search whose held-out logits are made up."""

    def train(candidates, folds):
        for candidate in candidates:
            logits = np.float32(logits_of(candidate))
            yield Result(candidate, 1, (), logits, logits)

    return search(line_up(DATA, 5), VALIDATION, Trainers(train, train))[0]


@pytest.mark.slow
def test_the_search_does_not_flatter_its_estimate():
    rng = np.random.default_rng(0)
    naive, reported = [], []
    for _ in range(12):
        scores = []

        def noise(candidate, scores=scores):
            logits = rng.normal(size=(500, 2))
            scores.append(np.average(logits.argmax(1) == Y, weights=WEIGHTS))
            return logits

        reported.append(run_search(noise).chosen.estimate.value)
        naive.append(max(scores))
    # On noise, nothing can beat always guessing the commoner class.
    assert np.mean(reported) < np.bincount(Y).max() / 500 + 0.01 < np.mean(naive)


def test_plain_training_takes_the_shortcut_and_ours_does_not():
    signal, glare = DATA.inputs[HELD_OUT].T

    def logits_of(candidate):
        score = 2 * signal + (4.4 * glare if candidate.algorithm.name == "erm" else 0)
        return np.c_[-score, score] / 2

    outcome = run_search(logits_of)
    shortcut = sum(member.share for member in outcome.chosen.members if member.algorithm == "erm")
    assert shortcut == 0
    assert outcome.chosen.estimate.value > outcome.baselines["plain"].estimate.value + 0.03


def test_diverged_trials_are_reported_and_never_chosen():
    def logits_of(candidate):
        return np.full((500, 2), np.nan if candidate.algorithm.name == "cacm" else 0.0)

    with pytest.warns(HoldfastWarning, match="diverged for 'linear cacm"):
        assert all(member.algorithm != "cacm" for member in run_search(logits_of).chosen.members)
    with pytest.raises(HoldfastError, match="diverged for every"):
        run_search(lambda candidate: np.full((500, 2), np.nan))


def test_temperature_scaling_recovers_the_true_scale():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 2))
    y = (rng.random(20_000) < softmax(2.5 * logits, axis=1)[:, 1]).astype(int)
    criterion = LogLoss(
        ScoredRows(y, *np.ones((2, 20_000))), np.full((20_000, 2), np.log(0.5)), np.arange(20_000)
    )
    assert criterion.scale(criterion.centred(logits)) == pytest.approx(2.5, rel=0.05)


def test_violation_is_the_share_of_variance_that_the_attribute_explains():
    rng = np.random.default_rng(0)
    attribute, noise = rng.integers(2, size=20_000), rng.normal(size=(1, 20_000))
    cells = Cells.of(attribute, [])
    assert violation(noise + 2 * attribute, cells) == pytest.approx(0.5, abs=0.02)
    assert violation(noise, cells) < 0.001


@given(st.lists(st.integers(0, 3), min_size=2, max_size=60), st.integers(0, 100))
def test_folds_hold_every_row_out_once_and_spread_each_class(labels, seed):
    y = np.array(labels)
    folds = stratified_splits(y, y, np.arange(len(y)), np.random.default_rng(seed))
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(len(y)))
    assert all(sorted([*fold.train, *fold.held_out]) == list(range(len(y))) for fold in folds)
    assert np.ptp([np.bincount(y[f.held_out], minlength=4) for f in folds], axis=0).max() <= 1


def test_many_rows_get_one_fold_of_bounded_size():
    y = np.arange(200_000) % 2
    [fold] = stratified_splits(y, y, np.arange(len(y)), np.random.default_rng(0))
    assert (len(fold.train), len(fold.held_out)) == (180_000, 20_000)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_copies_are_told_from_rows_that_are_alike_by_chance(kind):
    def found(matrix, group):
        return copy_codes(Features(kind(matrix), matrix.shape[1]), group).tolist()

    rng, distinct = np.random.default_rng(0), list(range(600))
    rich = np.tile(rng.normal(size=(50, 40)).clip(0), (12, 1))
    with pytest.warns(HoldfastWarning, match="Only 50 of the 600 rows differ"):
        assert found(rich, np.arange(600) % 2) == list(range(50)) * 12
    assert found(rich, rng.integers(2, size=600)) == distinct
    narrow = np.tile(rng.normal(size=(50, 2)), (12, 1))
    with pytest.warns(HoldfastWarning, match="Only 50 of the 600 rows differ"):
        assert found(narrow, np.arange(600) % 2) == list(range(50)) * 12
    product = rng.integers(150, size=600)
    assert found(product[:, None] * 1.0, product % 2) == distinct
    assert found(np.c_[product // 12, product % 12] * 1.0, product % 2) == distinct
    assert found(np.eye(150)[product], product % 2) == distinct


def test_domains_are_held_out_whole_but_for_one_that_training_needs():
    rng, y, site = np.random.default_rng(0), np.arange(140) % 2, np.arange(140) // 20
    folds = leave_out_splits(y, site, rng)
    assert len(folds) == 5
    assert all(not set(site[fold.train]) & set(site[fold.held_out]) for fold in folds)
    [beside_a_large_one] = leave_out_splits(y, np.minimum(site, 1), rng)
    assert set(site[beside_a_large_one.held_out]) == {0}
    with_own_class = leave_out_splits(np.where(site == 0, 2, y), site, rng)
    assert {*site[np.concatenate([fold.held_out for fold in with_own_class])]} == {*range(1, 7)}


def test_candidates_follow_what_the_data_allow():
    def offered(data):
        return {(c.algorithm.name, c.architecture.name) for c in line_up(data, 5).ours.candidates}

    unmasked = {"erm", "balanced", "adjusted", "balanced-adjusted", "cacm", "balanced-cacm"}
    assert offered(DATA) == {(name, "linear") for name in unmasked} | {
        (name, "mlp") for name in ("erm", "adjusted", "balanced-adjusted", "balanced-cacm")
    }
    untied = replace(DATA, coded=replace(DATA.coded, plan=BalancingPlan((), (), ())))
    assert {algorithm for algorithm, _ in offered(untied)} == {"erm", "cacm"}
    assert str(line_up(DATA, 5).ours.candidates[0]) == "linear balanced (l2 10.0)"
