"""--metric, --miss-cost and --threshold move the decisions, and leave probabilities calibrated."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from samples import QUICK
from scipy.special import expit, ndtr

from holdfast import HoldfastError, HoldfastWarning, InvariantClassifier, InvariantRegressor, load
from holdfast.metrics.held_out import WorstGroupSearch


def rare(rows, seed=0):
    """One row in twenty is fraud, and lies one standard deviation higher."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(rows) < 0.05
    x = is_fraud + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": np.where(is_fraud, "fraud", "ok")})


TRAIN, TEST = rare(4000), rare(20_000, seed=1)
TRUE_PROBABILITY = expit(np.log(0.05 / 0.95) + TEST.x - 0.5)


@pytest.mark.slow
def test_a_model_that_finds_no_rare_row_says_so_and_names_the_remedy():
    with pytest.warns(HoldfastWarning, match="gives 'ok' to .* metric='balanced-accuracy'"):
        model = InvariantClassifier(**QUICK).fit(TRAIN, TRAIN.y)
    with pytest.warns(HoldfastWarning, match="gives 'ok' to .* of the rows"):
        model.evaluate(TEST, TEST.y)


@pytest.mark.parametrize(("cost", "change"), [(1.5, "higher"), (5000, "lower")])
def test_where_a_miss_cost_gives_one_class_the_remedy_is_another_cost(cost, change):
    with pytest.warns(HoldfastWarning, match=f"at this miss_cost=. Try a {change} one"):
        InvariantClassifier(miss_cost=cost, **QUICK).fit(TRAIN, TRAIN.y)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::holdfast.errors.HoldfastWarning")
@pytest.mark.parametrize("metric", ["balanced-accuracy", "worst-group"])
def test_a_metric_reaches_its_best_figure_with_calibrated_probabilities(metric, tmp_path):
    InvariantClassifier(metric=metric, **QUICK).fit(TRAIN, TRAIN.y).save(tmp_path)
    model = load(tmp_path)
    result = model.evaluate(TEST, TEST.y)
    for scored in (result, result.baselines["lightgbm"]):
        assert scored.metrics["balanced_accuracy"] == pytest.approx(ndtr(0.5), abs=0.025)
    assert result.worst_group_accuracy > ndtr(0.5) - 0.06
    assert abs(model.predict_proba(TEST)[:, 0] - TRUE_PROBABILITY).mean() < 0.01
    _, low, high = model.estimates_.loc["balanced_accuracy"]
    assert low < result.metrics["balanced_accuracy"] < high


@pytest.mark.slow
def test_a_miss_cost_is_the_bayes_threshold_in_python_and_in_the_command(holdfast):
    TRAIN.to_csv("t.csv", index=False)
    line = "fit t.csv --label y --miss-cost 9 --positive FRAUD --trials 2 --steps 60 --out m --json"
    decision = json.loads(holdfast(line).out)["decision"]
    assert decision == {"metric": "cost", "positive": "fraud", "threshold": pytest.approx(0.1)}
    for option, threshold in (("", 0.1), ("--threshold 0.03", 0.03)):
        written = pd.read_csv(io.StringIO(holdfast(f"predict m t.csv {option}").out))
        assert ((written.prediction == "fraud") == (written.probability_fraud > threshold)).all()
        assert (written.prediction == load("m").predict(TRAIN, threshold=threshold)).all()
    assert "with cost per row" in " ".join(holdfast("evaluate m t.csv").out.split())
    assert "from 0 to 1" in holdfast("predict m t.csv --threshold 30").err


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["auc", "log-loss", "accuracy"])
def test_the_other_metrics_decide_for_the_likeliest_class(metric):
    model = InvariantClassifier(metric=metric, **QUICK).fit(TRAIN, TRAIN.y)
    assert (model.predict(TEST) == model.classes_[model.predict_proba(TEST).argmax(1)]).all()
    assert model.evaluate(TEST, TEST.y).metrics["auc"] == pytest.approx(ndtr(0.5**0.5), abs=0.02)


def test_absolute_error_aims_at_the_median():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000)})
    y = table.x.to_numpy() + rng.exponential(size=2000)
    for metric, centre in (("rmse", 1), ("mae", np.log(2))):
        predicted = InvariantRegressor(metric=metric, **QUICK).fit(table, y).predict(table)
        assert (predicted - table.x).mean() == pytest.approx(centre, abs=0.08)


@pytest.mark.parametrize("seed", range(4))
def test_the_worst_groups_cut_is_that_of_a_search_over_all_cuts(seed):
    rng = np.random.default_rng(seed)
    y, a = (rng.random((2, 6000)) < [[0.2], [0.4]]).astype(int)
    score = 10.0 ** (seed - 2) * (1.5 * y + 0.6 * a + rng.normal(size=6000)) - seed

    def worst(cut):
        return pd.Series((score > cut) == y).groupby(2 * y + a).mean().min()

    bias = (
        WorstGroupSearch(y, 2 * y + a, np.ones(len(y)))
        .threshold(np.stack([0 * score, score]), thorough=True)
        .bias
    )
    assert worst(bias[0] - bias[1]) > max(map(worst, np.sort(score)[::20])) - 0.015


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"metric": "f1"}, "ab", "Unknown metric 'f1'.*'worst-group'"),
        ({"metric": "rmse"}, "ab", "Unknown metric 'rmse'"),
        ({"positive": "c"}, "ab", "positive class 'c' is no label"),
        ({"miss_cost": 5}, "ab", "Name one of 'a', 'b' with positive="),
        ({"miss_cost": 5}, "abc", "for two classes, and the label has 3"),
        ({"miss_cost": 0}, "ab", "a number above 0"),
        ({"miss_cost": 5, "metric": "worst-group"}, "ab", "would each set the threshold"),
    ],
)
def test_a_goal_that_cannot_be_met_is_refused(options, labels, message):
    with pytest.raises(HoldfastError, match=message):
        InvariantClassifier(**options).fit(TRAIN[["x"]], np.resize(list(labels), len(TRAIN)))
