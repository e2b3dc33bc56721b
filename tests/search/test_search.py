from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tied_task
from scipy import sparse
from scipy.special import softmax

from holdfast import HoldfastError, HoldfastWarning
from holdfast.base.groups import Cells
from holdfast.features.encoding import Features
from holdfast.learners.learner import Result
from holdfast.search.candidates import FAMILIES, candidates
from holdfast.search.copies import copy_codes
from holdfast.search.criterion import Criterion, violation
from holdfast.search.run import search
from holdfast.search.splits import leave_out_folds, stratified_folds
from holdfast.search.validation import HeldOut, Validation

TASK = tied_task(500)
PRIOR = np.log([0.5, 0.5])


def run_search(logits_of, rows=500, task=TASK):
    """A search over a learner that makes its logits up."""
    held_out = HeldOut(task.y, task.tie.weights, task.constraints[0])
    validation = Validation(
        "reweighted", (), [None] * 5, slice(None), held_out, np.arange(rows) % 5, 1, 180
    )

    def learner(task, candidates, folds):
        for candidate in candidates:
            logits = np.float32(logits_of(candidate))
            yield Result(candidate, 1, (), logits, logits)

    return search(task, validation, learner, "auto")


def test_the_search_does_not_flatter_its_estimate():
    rng = np.random.default_rng(0)
    naive, reported = [], []
    for _ in range(12):
        scores = []

        def noise(candidate, scores=scores):
            logits = rng.normal(size=(500, 2))
            scores.append(np.average(logits.argmax(1) == TASK.y, weights=TASK.tie.weights))
            return logits

        reported.append(run_search(noise).chosen.estimate.accuracy)
        naive.append(max(scores))
    # On noise, nothing can beat always guessing the commoner class.
    assert np.mean(reported) < np.bincount(TASK.y).max() / 500 + 0.01 < np.mean(naive)


def test_plain_training_takes_the_shortcut_and_ours_does_not():
    signal, glare = TASK.features.matrix.T

    def logits_of(candidate):
        evidence = 2 * signal + (4.4 * glare if candidate.algorithm == "erm" else 0)
        return np.c_[-evidence, evidence] / 2

    outcome = run_search(logits_of)
    shortcut = sum(member.share for member in outcome.chosen.members if member.algorithm == "erm")
    assert shortcut == 0
    assert outcome.chosen.estimate.accuracy > outcome.baselines["plain"].estimate.accuracy + 0.03


def test_diverged_trials_are_reported_and_never_chosen():
    def logits_of(candidate):
        return np.full((500, 2), np.nan if candidate.algorithm == "cacm" else 0.0)

    with pytest.warns(HoldfastWarning, match="diverged for 'linear cacm"):
        assert all(member.algorithm != "cacm" for member in run_search(logits_of).chosen.members)
    with pytest.raises(HoldfastError, match="diverged for every"):
        run_search(lambda candidate: np.full((500, 2), np.nan))


def test_temperature_scaling_recovers_the_true_scale():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 2))
    y = (rng.random(20_000) < softmax(2.5 * logits, axis=1)[:, 1]).astype(int)
    criterion = Criterion(HeldOut(y, np.ones(20_000)), PRIOR, np.arange(20_000))
    assert criterion.scale(criterion.evidence(logits)) == pytest.approx(2.5, rel=0.05)


def test_violation_is_the_share_of_variance_that_the_attribute_explains():
    rng = np.random.default_rng(0)
    attribute, noise = rng.integers(2, size=20_000), rng.normal(size=(1, 20_000))
    cells = Cells.of(attribute, [])
    assert violation(noise + 2 * attribute, cells) == pytest.approx(0.5, abs=0.02)
    assert violation(noise, cells) < 0.001


@given(st.lists(st.integers(0, 3), min_size=2, max_size=60), st.integers(0, 100))
def test_folds_hold_every_row_out_once_and_spread_each_class(labels, seed):
    y = np.array(labels)
    folds = stratified_folds(y, y, np.arange(len(y)), np.random.default_rng(seed))
    assert sorted(np.concatenate([fold.held_out for fold in folds])) == list(range(len(y)))
    assert all(sorted([*fold.train, *fold.held_out]) == list(range(len(y))) for fold in folds)
    assert np.ptp([np.bincount(y[f.held_out], minlength=4) for f in folds], axis=0).max() <= 1


def test_many_rows_get_one_fold_of_bounded_size():
    y = np.arange(200_000) % 2
    [fold] = stratified_folds(y, y, np.arange(len(y)), np.random.default_rng(0))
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
    product = rng.integers(150, size=600)
    assert found(np.eye(150)[product], product % 2) == distinct


def test_domains_are_held_out_whole_unless_that_ruins_a_fold():
    rng, y, site = np.random.default_rng(0), np.arange(140) % 2, np.arange(140) // 20
    folds = leave_out_folds(y, site, rng)
    assert len(folds) == 5
    assert all(not set(site[fold.train]) & set(site[fold.held_out]) for fold in folds)
    assert leave_out_folds(y, np.minimum(site, 1), rng) is None
    assert leave_out_folds(np.where(site == 0, 2, y), site, rng) is None


def test_candidates_follow_what_the_task_allows():
    def offered(task):
        return {(c.algorithm, c.architecture.name) for c in candidates(task, FAMILIES["auto"], 5)}

    unmasked = set(FAMILIES["auto"]) - {"multicause"}
    assert offered(TASK) == {(a, model) for a in unmasked for model in ("linear", "mlp")}
    assert {algorithm for algorithm, _ in offered(replace(TASK, tie=None))} == {"erm", "cacm"}
    assert str(candidates(TASK, FAMILIES["auto"], 5)[0]) == "linear balanced (l2 10.0)"
