"""A row's weight is how many rows of the population it stands for."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import QUICK, tied_table
from scipy.special import expit
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, InvariantRegressor, load

TABLE = tied_table(300)
WEIGHTS = np.random.default_rng(0).integers(1, 6, len(TABLE))


def population(rows, seed):
    """About 5% are injured."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["speed", "age"])
    return X, rng.random(rows) < expit(X.speed.to_numpy() - 3.4)


@pytest.mark.parametrize("algorithm", ["auto", "trees", "erm"])
def test_a_case_control_sample_gives_the_populations_rate(algorithm):
    (X, y), (new, truth) = population(6000, 0), population(20_000, 1)
    sampled = y | (np.arange(len(y)) % 6 == 0)
    model = InvariantClassifier(algorithm=algorithm, trials=3)
    model.fit(X[sampled], y[sampled], sample_weight=np.where(y, 1, 6)[sampled])
    assert y[sampled].mean() > 0.2
    for ensemble in model._model.predict_each(model._model.ensembles, model._reader(new)):
        assert ensemble.scores[:, 1].mean() == pytest.approx(truth.mean(), abs=0.015)
    assert model.shift_accuracy_ == pytest.approx(model.score(new, truth), abs=0.015)


def test_a_regression_follows_the_heavy_rows():
    X = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=400)})
    y = np.arange(400) % 2 * 10.0
    model = InvariantRegressor(**QUICK).fit(X, y, sample_weight=np.where(y, 9, 1))
    assert model.predict(X).mean() == pytest.approx(9, abs=0.3)


def test_a_weight_of_zero_is_no_row_and_the_scale_is_nothing():
    model, kept = InvariantClassifier({"lamp": "selected"}, env="site", **QUICK), WEIGHTS > 1
    with_zeros = model.fit(TABLE, TABLE.y, sample_weight=WEIGHTS * kept).predict_proba(TABLE)
    model.fit(TABLE[kept], TABLE.y[kept], sample_weight=4 * WEIGHTS[kept])
    np.testing.assert_array_equal(with_zeros, model.predict_proba(TABLE))


def test_evaluate_weighs_rows_as_scikit_learn_does(fitted):
    found = fitted.evaluate(TABLE, TABLE.y, sample_weight=WEIGHTS).metrics
    scores, weighted = fitted.predict_proba(TABLE)[:, 1], {"sample_weight": WEIGHTS}
    expected = {
        "accuracy": accuracy_score(TABLE.y, fitted.predict(TABLE), **weighted),
        "auc": roc_auc_score(TABLE.y, scores, **weighted),
        "log_loss": log_loss(TABLE.y, scores, **weighted),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (WEIGHTS - 2, "a negative weight"),
        (np.where(WEIGHTS > 1, WEIGHTS, np.nan), "a missing weight"),
        (0 * WEIGHTS, "all zero"),
        (WEIGHTS[1:], "one value for each of the 300 rows"),
        ("wieght", "no column 'wieght'"),
    ],
)
def test_faulty_weights_are_named(weights, message):
    with pytest.raises(HoldfastError, match=message):
        InvariantClassifier().fit(TABLE, TABLE.y, sample_weight=weights)


def test_the_command_takes_a_column_which_is_then_no_feature(holdfast):
    (table := TABLE.assign(w=WEIGHTS)).to_csv("t.csv", index=False)
    fit = holdfast("fit t.csv --label y --weight w --trials 2 --steps 30 --out m --json")
    assert "w" not in json.loads(fit.out)["column_types"]
    found = json.loads(holdfast("evaluate m t.csv --weight w --json").out)["accuracy"]
    assert found == pytest.approx(np.average(load("m").predict(TABLE) == TABLE.y, weights=WEIGHTS))
    with pytest.warns(HoldfastWarning, match="trained with the weights 'w'"):
        load("m").evaluate(table, table.y)


@pytest.mark.slow
def test_weights_as_values_are_no_feature_and_check_and_adapt_follow_them():
    X, y = population(12_000, 0)
    sampled = y | (np.arange(len(y)) % 6 == 0)
    X, y = X.assign(w=np.where(y, 1, 6))[sampled], y[sampled]
    model = InvariantClassifier(trials=1).fit(X, y, sample_weight=X.w.to_numpy() / 7)
    assert model._model.encoder.names == ["age", "speed"]
    assert (len(model.check(X).problems), model.adapt(X, y).method) == (0, "none")


def test_the_graph_is_of_the_population_and_not_of_the_sample():
    rng = np.random.default_rng(0)
    table = tied_table(6000, agreement=0.5)
    chance = np.where(table.y == "b", np.where(table.lamp == "lit", 1, 0.3), 0.2)
    table = table.assign(w=1 / chance)[rng.random(6000) < chance]
    model = InvariantClassifier({"lamp": "independent"}, trials=1, steps=20)
    assert model.fit(table, table.y, sample_weight="w").constraints_
    with pytest.raises(HoldfastError, match="declared independent"):
        model.fit(table.drop(columns="w"), table.y)
