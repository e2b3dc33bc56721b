from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from samples import CEILING, folds_of, tied_data, tied_table
from scipy.special import expit
from sklearn.metrics import average_precision_score, log_loss

from holdfast import CACMPenalty, InvariantClassifier, InvariantRegressor, load
from holdfast.algorithms.boosted import BoostedObjective
from holdfast.algorithms.lookup import find_algorithm
from holdfast.base.groups import MISSING, Cells, Continuum, rank_of
from holdfast.errors import quietly
from holdfast.learners.jobs import train_candidates
from holdfast.learners.learner import Candidate
from holdfast.learners.trees import TREES, TreeLearner
from holdfast.search.selector import Selector


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 5]), st.booleans())
def test_the_gradient_is_that_of_torch_on_rows_repeated_by_their_weights(seed, classes, continuous):
    rng, rows = np.random.default_rng(seed), 60
    y, times = rng.integers(classes, size=rows), rng.integers(1, 4, size=rows)
    value = rng.normal(size=rows) if continuous else rng.integers(3, size=rows).astype(float)
    value[:5] = np.nan
    offsets, again = rng.normal(size=(rows, classes)), np.repeat(np.arange(rows), times)
    constraint = Cells.of(
        np.nan_to_num(0 * value if continuous else value, nan=MISSING).astype(int), [y]
    )
    if continuous:
        constraint = Continuum(constraint.stratum, rank_of(value[again])[times.cumsum() - 1])
    scores = torch.tensor(rng.normal(size=rows if classes == 2 else (rows, classes)))
    objective = BoostedObjective(y, classes, times * 1.0, offsets, [constraint], 0.7, 0.1)
    gradient, hessian = objective(scores.numpy())

    scores.requires_grad_()
    logits = (torch.stack([-scores, scores], 1) / 2 if classes == 2 else scores)[again]
    penalty = CACMPenalty({"a": "causal"}, weight=0.7, continuous=["a"] * continuous)
    loss = F.cross_entropy(logits + torch.tensor(offsets[again]), torch.tensor(y[again]))
    ((loss + penalty(logits, y[again], {"a": value[again]})) * len(again)).backward()
    np.testing.assert_allclose(gradient, scores.grad, atol=1e-9)
    assert hessian.shape == gradient.shape
    assert (hessian > 0).all()


@pytest.mark.parametrize(("damped", "settles"), [(True, True), (False, False)])
def test_damping_keeps_a_heavy_penalty_from_overshooting(damped, settles):
    """Each leaf is a cell, which is the worst case."""
    y, a = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], 25, axis=1)
    cells, scores, rate = Cells.of(a, [y]), a - 0.5, 0.1
    objective = BoostedObjective(y, 2, np.ones(100), 0.0, [cells], 30.0, rate * damped)
    gradient, hessian = objective(scores)
    scores = (
        scores
        - rate * (np.bincount(cells.cell, gradient) / np.bincount(cells.cell, hessian))[cells.cell]
    )
    assert (abs(scores[25] - scores[0]) < 0.1) == settles


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
def test_trees_hold_under_the_reversed_tie_and_survive_saving(classes, tmp_path):
    train, test = tied_table(2000, classes=classes), tied_table(3000, 0.1, classes, seed=1)
    model = InvariantClassifier({"lamp": "causal"}, algorithm="trees", trials=3, steps=60)
    result = model.fit(train, train.y).evaluate(test, test.y)
    assert {member["model"] for member in model.chosen_["members"]} == {"trees"}
    assert result.accuracy > (CEILING if classes == 2 else 0.788) - 0.06
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict_proba(test), model.predict_proba(test))


@pytest.mark.slow
def test_auto_takes_trees_where_the_signal_has_many_steps():
    table = tied_table(3000)
    table["signal"] = (table.y == "b") + 2 * np.random.default_rng(5).integers(15, size=3000)
    table.loc[::12, "signal"] += 1
    model = InvariantClassifier({"lamp": "causal"}, trials=5, steps=150).fit(table, table.y)
    assert model.chosen_["members"][0]["model"] == "trees"
    assert model.shift_accuracy_ > 0.85


def one_candidate(features, y, steps=60, **options):
    """Plain trees of six leaves: nothing is declared, so they lead the list."""
    return InvariantClassifier(algorithm="trees", trials=1, steps=steps, **options).fit(features, y)


@pytest.mark.filterwarnings("ignore:.*gives the label away")
def test_trees_see_a_heavy_tail_as_lightgbm_does():
    rng = np.random.default_rng(0)
    train, test = (
        pd.DataFrame({"amount": rng.lognormal(1, 1.3, 12_000), "other": rng.normal(size=12_000)})
        for _ in range(2)
    )
    peer = LGBMClassifier(n_estimators=60, verbosity=-1, n_jobs=1).fit(train, train.amount > 55)
    ours, theirs = (
        average_precision_score(test.amount > 55, model.predict_proba(test)[:, 1])
        for model in (one_candidate(train, train.amount.to_numpy() > 55), peer)
    )
    assert ours > theirs - 0.03 > 0.85


@pytest.mark.parametrize(
    "column",
    [
        # Blanks, beside many rows at the mean.
        lambda y, rng: np.where(y, np.nan, rng.choice([-1.0, 0, 0, 0, 1], len(y))),
        # Half of 60 categories, which one split can part.
        lambda y, rng: [f"c{code}" for code in 2 * rng.integers(30, size=len(y)) + y],
        # Differences that are tiny beside the column's spread.
        lambda y, rng: np.where(np.arange(len(y)) % 40, np.where(y, 1e-12, 1e-11), 1e6),
    ],
    ids=["blanks", "categories", "tiny"],
)
def test_a_few_small_trees_read_blanks_categories_and_tiny_numbers(column, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    table = pd.DataFrame({"x": column(y, rng)})
    one_candidate(table, y, steps=3, keep="x").save(tmp_path)
    assert load(tmp_path).score(table, y) > 0.98


def test_a_blank_that_training_never_had_is_an_average_value_and_not_zero():
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 1000)
    model = one_candidate(pd.DataFrame({"age": age}), (age > 30) ^ (rng.random(1000) < 0.1))
    blank, average = model.predict_proba(pd.DataFrame({"age": [np.nan, age.mean()]}))[:, 1]
    assert blank == pytest.approx(average, abs=0.1)
    assert blank > 0.7


def test_a_round_with_no_split_does_not_end_the_training():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    y = rng.random(3000) < expit(6 * np.sin(2 * x))
    # Each round draws one of the two columns, and the flag is too rare to split on.
    table = pd.DataFrame({"x": x, "flag": np.arange(3000) < 15})
    best = log_loss(y, expit(6 * np.sin(2 * x)))
    assert log_loss(y, one_candidate(table, y, 100).predict_proba(table)) < best + 0.02


def test_a_fold_with_no_column_to_split_on_keeps_the_prior():
    table = pd.DataFrame({"x": [1.0] + [0.0] * 199, "a": np.arange(200) // 2 % 2})
    model = InvariantClassifier({"a": "causal"}, algorithm="trees", steps=2)
    np.testing.assert_allclose(model.fit(table, np.arange(200) % 2).predict_proba(table), 0.5)


@pytest.mark.parametrize("classes", [2, 3])
def test_lightgbms_own_objective_grows_the_trees_of_ours_with_no_penalty(classes):
    data = tied_data(600, classes)
    folds = [
        replace(f, shifted_loss=None) for f in folds_of(data, (np.arange(500), np.arange(500, 600)))
    ]
    shape, algorithm = replace(TREES, steps=8), find_algorithm("balanced-adjusted")
    settings = [{"leaves": 4.0}, {"leaves": 4.0, "penalty": 1e-12}]
    candidates = [Candidate(algorithm, TreeLearner, shape, setting) for setting in settings]
    results = [r.outputs for r in train_candidates(data, candidates, folds) if r.step == 8]
    np.testing.assert_allclose(*results, atol=1e-4)


@pytest.mark.parametrize(("is_noise", "last"), [(True, 60), (False, 300)])
def test_boosting_stops_once_held_out_rows_gain_nothing(is_noise, last):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["a", "b"])
    y = rng.normal(size=1200) if is_noise else np.sin(3 * table.a) * table.b
    steps, offer = set(), Selector.offer

    def noting(selector, result):
        if result.candidate.setting == {"leaves": 6}:
            steps.add(result.step)
        offer(selector, result)

    with patch.object(Selector, "offer", noting):
        InvariantRegressor(algorithm="trees", trials=1).fit(table, y)
    assert max(steps) == last


def test_a_blank_or_rounding_residue_in_a_rare_flag_is_not_read_as_set():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flag": 1.0 * (rng.random(800) < 0.1), "load": rng.normal(size=800)})
    model = one_candidate(table, table.flag + table.load / 3 > 0.5, steps=20)
    with quietly():
        new = pd.DataFrame({"flag": [0, np.nan, 0.1 + 0.2 - 0.3, 1], "load": 0.0})
        clear, blank, residue, is_set = model.predict_proba(new)[:, 1]
    assert clear == blank == residue < 0.5 < is_set
