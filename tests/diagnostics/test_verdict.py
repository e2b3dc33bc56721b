import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from patients import patients
from samples import QUICK, tied_table
from sklearn import metrics
from sklearn.base import clone

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor, discover, load
from holdfast.errors import for_the_caller
from holdfast.metrics.decisions import by_threshold
from holdfast.metrics.verdict import Comparison, verdict

TRAIN, NEW = patients(1500), patients(1500, seed=1)


@pytest.fixture(scope="module")
def costly():
    return InvariantClassifier(env="site", miss_cost=3, **QUICK).fit(TRAIN, TRAIN.ill)


def test_the_second_line_is_of_the_best_baseline_or_the_users_own():
    theirs = {"constant": 0.9, "lightgbm": 0.6, "plain": 0.4, "balanced_linear": 0.5}
    found = {name: Comparison(0.5, own, (0.49 - own, 0.51 - own)) for name, own in theirs.items()}
    assert verdict("cost", found, []).splitlines() == [
        "Against no model: better, with cost per row 0.500 against 0.900 (-0.41 to -0.39).",
        "Against ERM: worse, with cost per row 0.500 against 0.400 (+0.09 to +0.11).",
        "What is wrong: nothing found.",
    ]
    assert "Against your predictions: better" in verdict(
        "cost", found | {"against": found["lightgbm"]}, []
    )


def test_fit_and_evaluate_open_with_the_chosen_metric_and_no_other(costly):
    result, rate = costly.evaluate(NEW, NEW.ill), NEW.ill.mean()
    for text in (costly.summary(), str(result)):
        opening = text.split("\n\n")[0]
        assert opening.startswith("Against no model: better, with cost per row")
        assert "accuracy" not in opening
    # At 30% ill, a cost of 3 makes it cheapest to flag everyone.
    assert result.baselines["constant"].metrics["cost"] == pytest.approx(1 - rate)


def test_a_model_of_noise_is_not_better_than_none():
    noise = TRAIN[["shoe"]]
    model = InvariantClassifier(**QUICK).fit(noise, TRAIN.ill)
    for text in (model.summary(), model.evaluate(NEW, NEW.ill).verdict):
        assert "Against no model: better" not in text
        assert "it finds 0% of the class 'True'" in text


def test_a_wrong_mean_is_named(costly):
    sicker = patients(1500, share=0.6, seed=2)
    assert f"its true rate {sicker.ill.mean():.1%}" in costly.evaluate(sicker, sicker.ill).verdict
    assert costly.evaluate(NEW, NEW.ill).verdict.endswith("nothing found.")
    model = InvariantRegressor(metric="mae", **QUICK).fit(
        TRAIN[["fever"]], np.exp(TRAIN.pulse / 10 - 7)
    )
    result = model.evaluate(NEW, 5 + np.exp(NEW.pulse / 10 - 7))
    assert "the mean prediction is" in result.verdict
    median = np.exp(TRAIN.pulse / 10 - 7).median()
    assert result.baselines["constant"].mean_prediction > median
    assert result.baselines["constant"].mae == pytest.approx(result.mean_label - median, rel=0.02)


def test_the_figures_of_a_decision_are_scikit_learns(costly, holdfast):
    costly.save("m")
    (rows := NEW.assign(w=1 + NEW.index % 3)).to_csv("t.csv", index=False)
    found = json.loads(holdfast("evaluate m t.csv --weight w --by smoker --json").out)
    said, chance = costly.predict(NEW), costly.predict_proba(NEW)[:, 1]
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        NEW.ill, said, sample_weight=rows.w
    )
    assert [own["precision"] for own in found["classes"]] == pytest.approx(precision)
    means = np.average([said, chance, NEW.ill], axis=1, weights=rows.w)
    keys = ["precision", "recall", "flagged", "mean_prediction", "mean_label"]
    assert [found[key] for key in keys] == pytest.approx([precision[1], recall[1], *means])
    parts = [own for _, own in rows.groupby("smoker")]
    each = [metrics.roc_auc_score(p.ill, chance[p.index], sample_weight=p.w) for p in parts]
    assert found["auc_within_groups"] == pytest.approx(
        np.average(each, weights=[p.w.sum() for p in parts])
    )


@given(st.integers(0, 1000), st.floats(0.1, 10))
def test_the_curves_are_those_of_each_threshold_by_itself(seed, cost):
    rng, thresholds = np.random.default_rng(seed), np.linspace(0, 1, 11)
    has, scores, weights = np.arange(50) % 3 == 0, rng.random(50).round(1), rng.random(50)
    found = by_threshold(has, scores, weights, thresholds, cost)
    flagged = scores >= thresholds[:, None]
    np.testing.assert_allclose(found["recall"], (flagged & has) @ weights / (has @ weights))
    costs = (cost * (~flagged & has) + (flagged & ~has)) @ weights / weights.sum()
    np.testing.assert_allclose(found["cost"], costs, atol=1e-12)


@pytest.mark.slow
def test_fit_like_gives_the_same_model_and_a_given_option_wins(holdfast):
    tied_table(400).assign(w=lambda rows: 1 + rows.index % 2).to_csv("t.csv", index=False)
    options = "--shift lamp=selected --env site --weight w --miss-cost 2 --positive a --seed 3"
    holdfast(f"fit t.csv --label y {options} --trials 2 --steps 20 --out first")
    assert holdfast("fit t.csv --like first --out again").status == 0
    assert holdfast("predict first t.csv").out == holdfast("predict again t.csv").out
    holdfast("fit t.csv --like first --seed 0 --shift lamp=causal --out other")
    changes = {"random_state": 0, "shifts": {"lamp": "causal"}}
    assert load("other").get_params() == clone(load("first")).get_params() | changes
    found = json.loads(holdfast("evaluate first t.csv --against again --weight w --json").out)
    assert found["differences"]["against"]["cost"]["value"] == 0
    assert holdfast("fit t.csv --like first --label glare --task regression --out n").status == 0
    assert "models of the same label" in holdfast("evaluate first t.csv --against n").err
    assert "--label" in holdfast("fit t.csv --out none").err


@pytest.mark.slow
def test_results_print_as_the_commands_do_and_stay_text_in_a_notebook(costly, holdfast):
    costly.save("m")
    (rows := NEW[:300].assign(site="<b>")).to_csv("t.csv", index=False)
    results = {
        "evaluate m t.csv": costly.evaluate(rows, rows.ill),
        "check m t.csv": costly.check(rows),
        "adapt m t.csv --out a": costly.adapt(rows, rows.ill),
        "explain m t.csv": costly.explain(rows, rows.ill, rows=[0]),
    }
    for command, result in results.items():
        assert holdfast(command).out == f"{result}\n"
        assert ("<table" in result._repr_html_(), "<b>" in result._repr_html_()) == (True, False)
    assert "rows" in str(discover(NEW.drop(columns="ill"), NEW.ill))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Name it with --drop; and else with --keep.", "Name it with drop=; and else with keep=."),
        ("If so, pass --keep my id.", "If so, pass keep='my id'."),
        ("Use --metric worst-group, or --miss-cost.", "Use metric='worst-group', or miss_cost=."),
        ("Pass --type zip code=category.", "Pass types={'zip code': 'category'}."),
        ("Training's 'a --b' needs --weight.", "Training's 'a --b' needs sample_weight=."),
    ],
)
def test_options_become_arguments(message, expected):
    assert for_the_caller(message) == expected


def test_python_is_told_of_arguments_and_the_command_of_options(holdfast):
    with pytest.raises(HoldfastError, match="That metric= and miss_cost= would"):
        InvariantClassifier(metric="worst-group", miss_cost=2).fit(TRAIN, TRAIN.ill)
    TRAIN.to_csv("t.csv", index=False)
    said = holdfast("fit t.csv --label ill --metric worst-group --miss-cost 2 --out m").err
    assert "That --metric and --miss-cost would" in said


def test_audit_shows_which_tie_changes_over_time(holdfast):
    days = pd.date_range("2024-01-01", periods=len(TRAIN), freq="6h")
    TRAIN.assign(day=days, smoker=TRAIN.smoker ^ (TRAIN.index > 700)).to_csv("t.csv", index=False)
    found = json.loads(holdfast("audit t.csv --label ill --time day --json").out)["columns"]
    assert [own["column"] for own in found if own["changes_over_time"]] == ["smoker"]
