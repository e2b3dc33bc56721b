"""The metrics against scikit-learn, and the paired interval against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as peer

from holdfast.metrics.differences import differences
from holdfast.metrics.goal import Goal
from holdfast.metrics.labels import Classes, Predictions
from holdfast.metrics.metric import ACCURACY, METRICS, calibration


@given(st.integers(0, 10**6), st.sampled_from([2, 3, 5]))
def test_weighted_metrics_with_tied_scores_are_scikit_learns(seed, classes):
    rng = np.random.default_rng(seed)
    y, weights = np.r_[:classes, rng.integers(classes, size=60)], rng.random(60 + classes)
    scores = rng.integers(1, 4, size=(len(y), classes))
    scores = scores / scores.sum(axis=1, keepdims=True)
    decided, has = scores.argmax(axis=1), np.eye(classes)[y]
    ranked = (y, scores[:, 1]) if classes == 2 else (has, scores)
    expected = {
        "auc": peer.roc_auc_score(*ranked, sample_weight=weights),
        "average_precision": peer.average_precision_score(*ranked, sample_weight=weights),
        "log_loss": peer.log_loss(y, scores, sample_weight=weights),
        "balanced_accuracy": peer.balanced_accuracy_score(y, decided, sample_weight=weights),
    }
    for name, figure in expected.items():
        assert METRICS[name](y, Predictions(scores, decided), weights) == pytest.approx(figure)


def test_average_precision_and_cost_are_of_the_positive_class():
    rng = np.random.default_rng(0)
    y, first = rng.integers(2, size=200), rng.random(200)
    found = Predictions(np.c_[first, 1 - first], (first < 0.5).astype(int))
    goal = Goal(positive="fraud", miss_cost=7.0)
    figures = {m.name: m(y, found) for m in goal.metrics(Classes(["fraud", "ok"], "object"))}
    assert figures["average_precision"] == pytest.approx(
        peer.average_precision_score(y == 0, first)
    )
    (_, missed), (false_alarms, _) = peer.confusion_matrix(y, found.decisions)
    assert figures["cost"] == pytest.approx((7 * missed + false_alarms) / 200)


def test_a_metric_that_has_no_meaning_is_nan():
    one_class = np.zeros(4, dtype=int)
    assert np.isnan(METRICS["auc"](one_class, Predictions(np.full((4, 2), 0.5), one_class)))
    assert np.isnan(METRICS["log_loss"](one_class, Predictions.of_decisions(one_class)))


def test_a_constant_probability_is_calibrated_in_sorted_rows_too():
    assert calibration(np.full(1000, 0.2), np.arange(1000) < 200).error == pytest.approx(0)


def accuracy_gap(ours, theirs, unit):
    def figures(predictions, rows):
        return {"accuracy": ACCURACY(np.ones(len(rows)), predictions.take(rows))}

    ours, theirs = (Predictions.of_decisions(right.astype(int)) for right in (ours, theirs))
    return differences(figures, ours, {"rival": theirs}, unit).loc["rival", "accuracy"]


@pytest.mark.parametrize("rows", [2000, 150_000])
def test_the_interval_of_a_difference_is_that_of_a_paired_t_test(rows):
    rng = np.random.default_rng(0)
    ours = rng.random(rows) < 0.7
    theirs = ours ^ (rng.random(rows) < 0.05)
    low, high = stats.ttest_rel(1.0 * ours, 1.0 * theirs).confidence_interval(0.9)
    gap = accuracy_gap(ours, theirs, np.arange(rows))
    assert gap.value == pytest.approx((low + high) / 2)
    assert gap.high - gap.low == pytest.approx(high - low, rel=0.25)


def test_the_rows_of_one_subject_count_once():
    ours, theirs = np.random.default_rng(0).random((2, 40)) < 0.7
    once = accuracy_gap(ours, theirs, np.arange(40))
    repeated = accuracy_gap(ours.repeat(25), theirs.repeat(25), np.arange(40).repeat(25))
    np.testing.assert_allclose(repeated, once)
