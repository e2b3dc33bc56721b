"""The LightGBM baseline, the user's own predictions, and the sentence that compares them."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from samples import QUICK, tied_table
from sklearn.metrics import log_loss, roc_auc_score

from holdfast import (
    HoldfastError,
    HoldfastWarning,
    InvariantClassifier,
    InvariantRegressor,
    balancing_weights,
)

TEST = tied_table(1500, 0.1, seed=1).assign(id=np.arange(1500))
IS_B = (TEST.y == "b").to_numpy()
GOOD = 1 / (1 + np.exp(2 - 2 * TEST.signal.to_numpy()))


def test_the_baseline_is_as_good_as_lightgbm_with_balancing_weights(fitted):
    train, names = tied_table(600), ["signal", "glare"]
    weights = balancing_weights(train.y, train.lamp, env=train.site)
    peer = LGBMClassifier(verbosity=-1, n_jobs=1).fit(train[names], train.y, weights)
    baseline = fitted.evaluate(TEST, TEST.y).baselines["lightgbm"]
    assert baseline.accuracy > peer.score(TEST[names], TEST.y) - 0.02


@pytest.mark.parametrize("algorithm", ["erm", "cacm", "multicause", "groupdro"])
def test_every_algorithm_on_a_table_keeps_it(algorithm):
    table = tied_table(200)
    model = InvariantClassifier({"lamp": "causal"}, algorithm=algorithm, trials=1, steps=10)
    assert "LightGBM" in model.fit(table, table.y).summary()


def test_a_wide_table_keeps_it_too():
    wide = np.random.default_rng(0).normal(size=(120, 300))
    model = InvariantRegressor(trials=1, steps=5).fit(wide, wide[:, 0])
    assert "lightgbm" in model.evaluate(wide, wide[:, 0]).baselines


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        lambda p: p,
        lambda p: np.c_[1 - p, p],
        lambda p: pd.DataFrame({"id": TEST.id, "score": p}),
        lambda p: pd.DataFrame({"id": TEST.id, "y": TEST.y, "score": p}),
        lambda p: pd.DataFrame({"y": TEST.y, "prediction": p}),
        lambda p: pd.DataFrame({"probability_a": 1 - p}),
        lambda p: pd.DataFrame({"Prediction": np.where(p > 0.5, "B", "A"), "probability_b": p}),
    ],
)
def test_probabilities_in_any_usual_form_are_the_same_rival(fitted, form):
    result = fitted.evaluate(TEST, TEST.y, against=form(GOOD))
    theirs = {
        "accuracy": np.mean((GOOD > 0.5) == IS_B),
        "auc": roc_auc_score(IS_B, GOOD),
        "log_loss": log_loss(IS_B, GOOD),
    }
    for name, figure in theirs.items():
        gap = result.differences.loc["against", name].value
        assert gap == pytest.approx(result.metrics[name] - figure)


@pytest.mark.slow
def test_the_command_says_better_level_or_worse(holdfast, fitted):
    fitted.save("m")
    TEST.to_csv("t.csv", index=False)
    holdfast("predict m t.csv --out same.csv")
    pd.DataFrame({"guess": np.where(TEST.lamp == "lit", "b", "a")}).to_csv("bad.csv", index=False)
    TEST[["y"]].to_csv("perfect.csv", index=False)
    for name, word in (
        ("same", "no significant difference"),
        ("bad", "better"),
        ("perfect", "worse"),
    ):
        run = holdfast(f"evaluate m t.csv --against {name}.csv --report r.html")
        assert f"Against your predictions: {word}, with accuracy" in " ".join(run.out.split())
    found = json.loads(holdfast("evaluate m t.csv --against bad.csv --json").out)
    assert set(found["differences"]) == {
        "lightgbm",
        "plain",
        "balanced_linear",
        "against",
        "constant",
    }
    assert "auc" not in found["differences"]["against"]
    for line in found["slices"]:
        rows = TEST[TEST.lamp == line["group"]["lamp"]]
        assert line["auc"] == pytest.approx(roc_auc_score(rows.y, fitted.predict_proba(rows)[:, 1]))


@pytest.mark.parametrize(
    ("against", "message"),
    [
        (GOOD[1:], "There are 1499 rows, but the data has 1500"),
        (100 * GOOD, "no probability from 0 to 1"),
        (np.c_[GOOD, GOOD], "sum to 1"),
        (pd.DataFrame({"id": TEST.id.to_numpy()[::-1], "p": GOOD}), "Keep the data's order"),
        (pd.DataFrame({"one": GOOD, "two": GOOD}), "The columns are 'one', 'two'"),
        (IS_B.astype(int), "not among the classes"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(fitted, against, message):
    with pytest.raises(HoldfastError, match=f"to compare against.*{message}"):
        fitted.evaluate(TEST, TEST.y, against=against)


def test_probabilities_of_the_other_class_draw_a_warning(fitted):
    with pytest.warns(HoldfastWarning, match="rank the rows backwards.* 'probability_a'"):
        fitted.evaluate(TEST, TEST.y, against=1 - GOOD)


def test_a_handful_of_rows_get_no_verdict(holdfast, fitted):
    fitted.save("m")
    TEST.head(5).to_csv("t.csv", index=False)
    found = json.loads(holdfast("evaluate m t.csv --json --report r.html").out)
    assert found["verdict"].count("too few rows to tell") == 3
    assert found["differences"]["lightgbm"]["accuracy"]["interval"] is None


def test_a_group_of_three_rows_does_not_lead_the_report(tmp_path):
    table = tied_table(400).drop(columns="lamp")
    model = InvariantClassifier(env="site", **QUICK).fit(table, table.y)
    stray = pd.DataFrame({"signal": [9.0] * 3, "glare": 1.0, "site": "tiny", "y": "a"})
    rows = pd.concat([table, stray], ignore_index=True)
    assert model.evaluate(rows, rows.y, report=tmp_path / "r.html").worst_group_accuracy == 0
    headline = (tmp_path / "r.html").read_text().split('id="headline"')[1].split("</table>")[0]
    assert "of those with 30 rows or more" in headline
    assert "<small>3 rows" not in headline
