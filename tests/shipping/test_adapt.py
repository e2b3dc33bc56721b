import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patients import chance_of_illness, patients
from samples import CEILING, QUICK, tied_table
from scipy import optimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from holdfast import HoldfastWarning, InvariantClassifier, InvariantRegressor, load
from holdfast.monitoring.cells import ScoredInputs, calibrate, fit_adjustment
from holdfast.monitoring.shares import likeliest_shares

SAVED = Path(__file__).parents[1] / "saved_models"


def accuracy(model, table, label="ill"):
    return np.mean(model.predict(table) == table[label])


@settings(max_examples=15)
@given(st.floats(0.05, 0.95), st.integers(0, 1000))
def test_the_shares_are_those_that_an_optimiser_finds_likeliest(share, seed):
    chance = chance_of_illness(patients(2000, share, seed), 0.3)
    usual, source = np.c_[1 - chance, chance], np.array([0.7, 0.3])

    def loss(ill):
        shares = np.array([1 - ill, ill])
        return -np.log(usual / source @ shares).sum() - 2 * source @ np.log(shares)

    found = likeliest_shares(usual[:, :, None], source[:, None])[1, 0]
    assert found == pytest.approx(optimize.fminbound(loss, 0, 1), abs=1e-3)
    assert found == pytest.approx(share, abs=0.04)


def test_on_many_rows_a_correction_is_scikit_learns_logistic_regression():
    rng = np.random.default_rng(0)
    score, features = rng.normal(size=(5000, 1)), rng.normal(2, 1, size=(5000, 3))
    y = (0.7 * score[:, 0] + features @ [1, -1, 0] + rng.logistic(size=5000) > 0.5) * 1
    rows, both = ScoredInputs(score * [-0.5, 0.5], features), np.c_[score, features]
    ours = softmax(fit_adjustment(rows, y, freedom=5).applied(*rows), axis=1)
    np.testing.assert_allclose(
        ours, LogisticRegression().fit(both, y).predict_proba(both), atol=0.01
    )


def test_the_cells_model_does_not_learn_which_fold_held_a_row_out():
    """A fold's model is worse for the rows that it lacks, by just what their labels would teach."""
    rng = np.random.default_rng(0)
    features, fold = rng.normal(size=(1500, 100)), np.arange(1500) % 5
    y, score = (features[:, 0] + rng.logistic(size=1500) > 0) * 1, np.zeros((1500, 1))
    for out in (fold == number for number in range(5)):
        model = LogisticRegression().fit(features[~out], y[~out])
        score[out, 0] = model.decision_function(features[out])
    cell = 2 * y + rng.integers(2, size=1500)
    assert calibrate(ScoredInputs(score * [-0.5, 0.5], features), cell, 2, rng).scale > 0.3


@pytest.mark.parametrize("share", [0.05, 0.8])
def test_new_class_shares_lead_to_bayes_rule_for_them(clinic, share):
    new, later = patients(3000, share, seed=1), patients(5000, share, seed=2)
    before = clinic.predict_proba(later)
    result = clinic.adapt(new.drop(columns="ill"))
    assert result.method == "shares"
    ideal = chance_of_illness(later, share)
    assert abs(result.model.predict_proba(later)[:, 1] - ideal).mean() < 0.025
    np.testing.assert_array_equal(clinic.predict_proba(later), before)
    for side, model in {"before": clinic, "after": result.model}.items():
        recalls = (model.predict(new) == new.ill).groupby(new.ill).mean()
        assert result.figures[side].accuracy == pytest.approx(accuracy(model, new), abs=0.02)
        assert result.figures[side].worst_group_accuracy == pytest.approx(recalls.min(), abs=0.09)
    assert result.model.check(later).problems.empty
    assert result.model.adapt(patients(3000, seed=3)).reason.endswith("that fit wrote.")


def test_a_reversed_tie_is_followed_without_the_attribute_at_a_cost_to_the_worst_group(fitted):
    new, later = (tied_table(3000, agreement=0.1, seed=seed) for seed in (1, 2))
    result = fitted.adapt(new[["signal", "glare"]])
    # No rule that ignores the lamp passes CEILING.
    assert accuracy(result.model, later, "y") > CEILING + 0.04 > accuracy(fitted, later, "y")
    worst = result.figures.loc["worst_group_accuracy"]
    truth = result.model.evaluate(later, later.y).worst_group_accuracy
    assert worst.after == pytest.approx(truth, abs=0.12)
    assert worst.high < 0


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (patients(2000, seed=1), "like training's"),
        (
            patients(2000, seed=1).eval("fever = fever + 0.8"),
            "do not explain, above all in 'fever'",
        ),
        (patients(2000, 0.7, seed=1).eval("pulse = pulse - 8"), "above all in 'pulse'"),
        (patients(50, 0.9), "Fewer than 100 rows"),
    ],
)
def test_without_labels_nothing_changes_unless_shares_explain_the_rows(clinic, table, reason):
    result = clinic.adapt(table)
    assert (result.method, result.figures, reason in result.reason) == ("none", None, True)
    np.testing.assert_array_equal(result.model.predict_proba(table), clinic.predict_proba(table))


def test_an_offset_in_the_one_telling_sensor_is_not_taken_for_new_shares():
    def readings(seed, offset):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=800)
        X = np.outer(y, [1.2, 0.3, 0.3]) + rng.normal(size=(800, 3)) + np.array([offset, 0, 0])
        return pd.DataFrame(X, columns=[*"abc"]), y

    model = InvariantClassifier(trials=1, steps=100).fit(*readings(0, 0))
    found = [model.adapt(readings(seed, 0.35)[0]) for seed in range(1, 7)]
    assert {result.method for result in found} == {"none"}
    assert any("An offset in 'a'" in result.reason for result in found)


def test_a_miss_cost_is_kept_and_a_balanced_aim_is_left_alone():
    table, new = patients(2000).drop(columns="site"), patients(2000, 0.05, seed=1)
    costly, balanced = (
        InvariantClassifier(algorithm="erm", trials=1, steps=60, **aim).fit(table, table.ill)
        for aim in ({"miss_cost": 4}, {"metric": "balanced-accuracy"})
    )
    adapted = costly.adapt(new).model
    assert (adapted.predict(new) == (adapted.predict_proba(new)[:, 1] > 1 / 5)).all()
    assert adapted.predict(new).sum() < costly.predict(new).sum() / 2
    assert "aims at balanced accuracy" in balanced.adapt(new).reason


@pytest.mark.slow
def test_labels_choose_the_simplest_repair_that_is_enough(clinic):
    def reversed_smoking(table):
        return table.assign(smoker=1 - table.smoker)

    def warmer(table):
        return table.assign(fever=table.fever + 0.7)

    for change, method in (
        (pd.DataFrame, "none"),
        (warmer, "intercept"),
        (reversed_smoking, "corrected"),
    ):
        few, later = change(patients(200, seed=1)), change(patients(4000, seed=2))
        result = clinic.adapt(few, few.ill)
        assert result.method == method
        best = np.mean((chance_of_illness(patients(4000, seed=2), 0.3) > 0.5) == later.ill)
        assert accuracy(result.model, later) > best - 0.03


def test_a_regression_is_repaired_only_with_labels():
    table, new = patients(600), patients(300, seed=1)
    model = InvariantRegressor(**QUICK).fit(table[["pulse", "cough"]], table.fever)
    assert model.adapt(new).method == "none"
    result = model.adapt(new, (new.fever + 2).where(new.index < 60))
    assert result.method == "intercept"
    assert np.mean(result.model.predict(new) - new.fever) == pytest.approx(2, abs=0.15)


def test_labels_of_only_the_confirmed_cases_change_nothing(clinic):
    table = patients(300, seed=1)
    result = clinic.adapt(table, table.ill.where(table.ill))
    assert (result.method, "Label a random sample" in result.reason) == ("none", True)


def test_too_few_labels_and_unknown_ones_draw_warnings(clinic):
    table = patients(120, seed=1)
    with pytest.warns(HoldfastWarning, match="Only 5 rows have labels"):
        clinic.adapt(table, table.ill.where(table.index < 5))
    with pytest.warns(HoldfastWarning, match="'maybe' are not among the model's classes"):
        clinic.adapt(table, table.ill.astype(str).where(table.index > 5, "maybe"))


def test_the_command_writes_a_model_that_every_command_takes(clinic, holdfast):
    clinic.save("old")
    files = {path: path.read_bytes() for path in Path("old").iterdir()}
    table = patients(500, seed=1).eval("smoker = 1 - smoker")
    table.to_csv("all.csv", index=False)
    table.assign(ill=table.ill.where(table.index < 200)).to_csv("some.csv", index=False)
    printed = json.loads(holdfast("adapt old some.csv --json --out new").out)
    assert (printed["method"], "200 labelled rows" in printed["reason"]) == ("corrected", True)
    assert holdfast("adapt old some.csv --out old").status == 2
    assert files == {path: path.read_bytes() for path in Path("old").iterdir()}

    new = load("new")
    assert "The estimates of fit no longer apply" in " ".join(new.summary().split())
    assert accuracy(new, table) > accuracy(clinic, table) + 0.03
    one = new.predict_proba(table.iloc[0].to_dict())
    np.testing.assert_allclose(one, new.predict_proba(table)[:1], atol=1e-6)
    assert json.loads(holdfast("evaluate new all.csv --json").out)["accuracy"] == accuracy(
        new, table
    )
    for command in ("predict", "explain", "check"):
        assert holdfast(f"{command} new all.csv").status == 0


def test_a_model_of_the_first_release_is_repaired_with_labels(tmp_path):
    model = load(SAVED / "version-1-trees")
    rows = pd.concat([pd.read_csv(SAVED / "version-1-trees" / "rows.csv")] * 5, ignore_index=True)
    opposite = model.classes_[model.predict_proba(rows).argmin(axis=1)]
    model.adapt(rows, opposite).model.save(tmp_path)
    assert np.mean(load(tmp_path).predict(rows) == opposite) > 0.8


def test_the_command_says_when_it_finds_no_labels(clinic, holdfast):
    clinic.save("model")
    patients(200, seed=1).rename(columns={"ill": "outcome"}).to_csv("new.csv", index=False)
    assert "no column 'ill'" in holdfast("adapt model new.csv --out adapted").err
