import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from holdfast.metrics.goal import Goal
from holdfast.metrics.intervals import effective_rows, wilson_interval
from holdfast.metrics.labels import Classes, Predictions
from holdfast.metrics.results import evaluate_predictions


@given(st.integers(0, 50), st.integers(1, 50))
def test_the_interval_is_scipys(right, wrong):
    expected = binomtest(right, right + wrong).proportion_ci(0.9, method="wilson")
    assert wilson_interval(right / (right + wrong), right + wrong) == pytest.approx(expected)


def test_effective_rows_of_a_ninety_percent_tie():
    assert effective_rows(np.repeat([0.5 / 0.9, 0.5 / 0.1], [900, 100])) == pytest.approx(360)


def test_blank_is_a_group_and_an_empty_group_is_not_scored():
    correct = np.array([True, True, False, True, True])
    columns = {
        "y": (np.array([0, 0, 0, 1, 1]), ["no", "yes"]),
        "a": (np.array([0, 1, 1, -1, -1]), ["p", "q"]),
    }
    result = evaluate_predictions(
        Classes([False, True], "bool"),
        Goal(),
        np.full(len(correct), 1),
        Predictions.of_decisions(correct),
        columns,
        np.ones(5),
    )
    assert (result.accuracy, result.worst_group_accuracy) == (0.8, 0.5)
    assert result.groups.rows.tolist() == [1, 2, 2]
    assert result.groups.loc[("no", "p")].low < 0.3
