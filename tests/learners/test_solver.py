from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import tied_data
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression, Ridge

from holdfast.learners.jobs import train_candidates
from holdfast.learners.linear import LinearLearner
from holdfast.learners.solver import Trials, solve
from holdfast.search.candidates import line_up
from holdfast.search.validation import plan_validation

ROWS = 300


def problem(seed, classes):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(ROWS, 4)) @ rng.normal(size=(4, 4))
    noisy = x[:, : max(classes, 1)] + 2 * rng.gumbel(size=(ROWS, max(classes, 1)))
    return x, noisy.argmax(axis=1) if classes else noisy[:, 0], rng.uniform(0.2, 2, ROWS)


def solved(x, y, weights, scores, strengths):
    ridge = np.diag([1.0] * x.shape[1] + [0]) / weights.sum()
    trials = Trials(
        np.float32([weights / weights.sum()] * len(strengths)),
        np.zeros((len(strengths), scores, len(y)), np.float32),
        np.array([strength * ridge for strength in strengths]),
    )
    inputs = np.float32(np.c_[x, np.ones(len(x))])
    return solve(inputs, y, trials) @ inputs.T


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0, 2, 3]), st.sampled_from([1.0, 100.0]))
def test_it_agrees_with_scikit_learn(seed, classes, strength):
    x, y, weights = problem(seed, classes)
    [ours] = solved(x, y, weights, 3 if classes == 3 else 1, [strength])
    if not classes:
        theirs = Ridge(strength).fit(x, y, weights).predict(x)
        np.testing.assert_allclose(ours[0], theirs, atol=0.01)
        return
    peer = LogisticRegression(C=1 / strength, tol=1e-8, max_iter=1000).fit(x, y, weights)
    ours = special.softmax(ours if classes == 3 else np.r_[0 * ours, ours], axis=0).T
    assert abs(ours - peer.predict_proba(x)).mean() < 0.005


def test_a_trial_does_not_depend_on_the_others():
    x, y, weights = problem(0, 2)
    together, alone = (solved(x, y, weights, 1, own) for own in ([1000.0, 1.0, 30.0], [1.0]))
    np.testing.assert_allclose(together[1], alone[0], atol=1e-4)


def test_classes_that_a_line_parts_get_finite_weights():
    x = np.linspace(-6, 6, ROWS)[:, None]
    [[scores]] = solved(x, (x[:, 0] > 0).astype(int), np.ones(ROWS), 1, [1e-6])
    assert np.isfinite(scores).all()
    assert ((scores > 0) == (x[:, 0] > 0)).mean() > 0.99


def test_the_penalty_is_the_squared_gap_of_mean_logits_within_each_class():
    data = tied_data(600, domain=None)
    fold = plan_validation(data).folds[0]
    candidate = next(
        c
        for c in line_up(data, 1).ours.candidates
        if (c.learner, c.algorithm.name) == (LinearLearner, "cacm")
    )
    [result] = train_candidates(data, [candidate], [fold])
    train, [model] = fold.train, result.predictors
    x = data.views["scaled"].matrix[train.rows].astype(float)

    def objective(flat):
        weights, bias = flat[:-2].reshape(-1, 2), flat[-2:]
        logits = x @ weights + bias
        value = -special.log_softmax(logits, axis=1)[np.arange(len(x)), train.y].mean()
        for stratum, cell in train.constraints.values():
            gaps, votes = [], []
            for rows in (stratum == code for code in np.unique(stratum)):
                first, second = (rows & (cell == code) for code in np.unique(cell[rows]))
                gaps.append(np.square(logits[first].mean(0) - logits[second].mean(0)).sum())
                votes.append(first.sum() * second.sum() / rows.sum())
            value += candidate.setting["penalty"] * np.average(gaps, weights=votes)
        return value + candidate.setting["l2"] / len(data) * np.square(weights).sum() / 2

    ours = np.r_[model.weights[0].ravel(), model.biases[0]].astype(float)
    assert objective(ours) == pytest.approx(optimize.minimize(objective, 0 * ours).fun, abs=2e-4)


def test_thinning_keeps_a_rare_class_and_its_weights_undo_it():
    train = plan_validation(tied_data(4000, domain=None)).folds[0].train
    train = replace(train, y=(np.arange(len(train.y)) < 20).astype(int))
    used, factors = train.thinned(600, np.random.default_rng(0))
    assert len(used) < 700
    assert np.bincount(train.y[used], factors) == pytest.approx(np.bincount(train.y), rel=0.15)
    assert train.y[used].sum() == 20
