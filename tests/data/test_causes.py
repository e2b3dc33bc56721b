import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfast import HoldfastError, HoldfastWarning
from holdfast.causal.balancing import BalancingPlan
from holdfast.data.causes import class_offsets, even_out, interchangeable, read_causes
from holdfast.metrics.groups import evaluate_causes


def read(*values):
    return read_causes({"c": pd.Series(values, name="c")})[:, 0].tolist()


@pytest.mark.parametrize(
    "pair",
    [(1, 0), (True, False), (1.0, 0.0), ("1.0", "0"), (" Yes", "NO"), ("x", None), (1, np.nan)],
)
def test_every_usual_spelling_of_present_and_absent(pair):
    assert read(*pair) == [1, 0]


def test_a_blank_beside_a_written_no_is_unknown():
    with pytest.warns(HoldfastWarning, match="missing in 1 of 3"):
        assert read("yes", "no", "") == [1, 0, -1]


def test_another_value_is_named_with_its_row():
    with pytest.raises(HoldfastError, match="'c' has 'both' in row 2"):
        read("1", "both")


@given(st.integers(0, 1000))
def test_within_a_class_combinations_weigh_the_same_and_classes_keep_their_share(seed):
    rng = np.random.default_rng(seed)
    y, combination = rng.choice(2, 3000, p=[0.3, 0.7]), rng.choice(3, 3000, p=[0.8, 0.1, 0.1])
    weights = even_out(combination, y, np.ones(3000))
    np.testing.assert_allclose(
        np.bincount(3 * y + combination, weights), np.bincount(y).repeat(3) / 3
    )


def test_one_odd_row_does_not_get_a_whole_share_and_unknown_rows_count_once():
    weights = even_out(np.array([0] * 100 + [1, -1]), np.zeros(102, int), np.ones(102))
    assert weights[100] / weights[:100].sum() == pytest.approx(1 / 20)
    assert weights[101] == 1


def test_evening_out_causes_does_not_bring_back_a_tie():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=8000)
    lamp = np.where(rng.random(8000) < 0.85, y, 1 - y)
    combination = (rng.random(8000) < np.where(lamp == y, 0.3, 0.05)).astype(int)
    plan, codes = BalancingPlan(("lamp",), ("y",), ()), {"lamp": lamp, "y": y}
    weights = even_out(combination, y, plan.weights(codes), plan.cells(codes).cell)
    assert np.average(lamp == y, weights=weights) == pytest.approx(0.5, abs=0.002)
    assert np.average(combination, weights=weights) == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize("of_other_class", [[0, 0], [0, 1]])
def test_mislabelled_rows_do_not_undo_what_the_causes_tell(of_other_class):
    causes = np.repeat([[1, 0], [1, 1], of_other_class], [400, 1600, 2000], axis=0)
    truth = np.repeat([1, 0], 2000)
    y = truth ^ (np.arange(4000) % 20 == 0)
    combination = interchangeable(causes, y)
    weights = even_out(combination, y, np.ones(4000))
    assert np.average(y == truth, weights=weights) == pytest.approx(0.95)
    assert weights[:400][y[:400] == 1].sum() == pytest.approx(950)
    assert not class_offsets(combination, y, weights).any()


def test_offsets_are_the_log_odds_but_not_where_causes_tell_the_label():
    y, combination = np.array([0] * 300 + [1] * 100 + [0] * 50), np.array([0] * 400 + [1] * 50)
    offsets = class_offsets(combination, y, 1 / np.bincount(y)[y])
    np.testing.assert_allclose(offsets[0], np.log([1.5, 0.5]), atol=0.005)
    assert not offsets[400:].any()


@given(st.integers(0, 1000))
def test_cause_metrics_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    y, correct = rng.integers(2, size=60), rng.random(60) < 0.7
    causes = rng.choice([-1, 0, 1], (60, 3), p=[0.05, 0.6, 0.35])
    by_cause, by_subgroup = {}, {}
    for right, label, row in zip(correct, y, causes.tolist(), strict=True):
        if sorted(row) in ([0, 0, 0], [0, 0, 1]):
            by_subgroup.setdefault((label, *row), []).append(right)
            if 1 in row:
                by_cause.setdefault("abc"[row.index(1)], []).append(right)
    found = evaluate_causes(y, np.where(correct, y, 1 - y), ["no", "yes"], causes, "abc")
    means = {name: np.mean(rights) for name, rights in by_cause.items()}
    assert found.causes.accuracy.to_dict() == pytest.approx(means)
    assert found.best_cause_accuracy == pytest.approx(max(means.values()))
    assert found.worst_cause_accuracy == pytest.approx(min(means.values()))
    assert found.worst_subgroup_accuracy == pytest.approx(min(map(np.mean, by_subgroup.values())))
