import numpy as np
import pandas as pd
import pytest
import torch
from own_tasks import clinics
from samples import CEILING, tied_table
from scipy import stats
from sklearn.linear_model import LogisticRegression

from holdfast import CellSampler, HoldfastError, HoldfastWarning, balancing_weights, shift_accuracy

TABLE = tied_table(2000)


def test_weights_are_the_ratio_of_the_two_conditionals():
    def rows(*names):
        return TABLE.groupby(list(names)).y.transform("size")

    expected = rows("lamp", "site") / rows("site") / (rows("lamp", "y", "site") / rows("y", "site"))
    drawn = "digraph {Xc -> y -> lamp; site -> {lamp Xc}}"
    y, lamp = (torch.tensor(pd.factorize(TABLE[name])[0]) for name in ("y", "lamp"))
    for found in (
        balancing_weights(TABLE.y, TABLE.lamp, env=TABLE.site),
        balancing_weights(TABLE.y, TABLE, {"lamp": "causal"}, env=TABLE.site),
        balancing_weights(TABLE.y, TABLE, graph=drawn, env=TABLE.site),
        balancing_weights(y, {"lamp": lamp}, env=list(TABLE.site)),
    ):
        np.testing.assert_allclose(found, expected)


def test_they_make_any_estimator_hold_and_score_it_truly():
    features, test = ["signal", "glare"], tied_table(4000, agreement=0.5, seed=1)
    weights = balancing_weights(TABLE.y, TABLE[["lamp"]])
    plain, ours = (LogisticRegression().fit(TABLE[features], TABLE.y, w) for w in (None, weights))
    assert ours.score(test[features], test.y) == pytest.approx(CEILING, abs=0.02)
    score = shift_accuracy(TABLE.y, plain.predict(TABLE[features]), TABLE.lamp)
    assert score == pytest.approx(plain.score(test[features], test.y), abs=0.04)


@pytest.mark.parametrize("whole", [False, True])
def test_continuous_weights_come_nearer_the_closed_form_than_bins(whole):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=6000)
    age = 45 + 12 * (rng.normal(size=6000) + y - 0.5)
    age = age.round() if whole else age
    exact = 0.5 / stats.logistic.cdf((2 * y - 1) * (age - 45) / 12)
    binned = pd.qcut(age, 5, labels=False)
    smooth, coarse = (np.std(np.log(balancing_weights(y, a) / exact)) for a in (age, binned))
    assert smooth < min(0.07, coarse / 2)


@pytest.mark.parametrize("as_numbers", [False, True])
def test_hundreds_of_values_are_balanced_where_counting_fails(as_numbers):
    table, _ = clinics(np.random.default_rng(0), 600)
    clinic = table.clinic.str[1:].astype(int) if as_numbers else table.clinic
    agrees = (table[["x3", "x4", "x5"]].mean(axis=1) > 1) == table.y
    counted = 1 / table.groupby(["clinic", "y"]).y.transform("size")
    counted *= table.groupby("clinic").y.transform("size")
    assert np.average(agrees, weights=counted) > 0.58
    found = np.average(agrees, weights=balancing_weights(table.y, clinic))
    assert found == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("rows", [250, 5000])
def test_a_numeric_label_is_untied_within_its_bins_too(rows):
    rng = np.random.default_rng(0)
    y = rng.normal(size=rows)
    a = y + 1.5 * rng.normal(size=rows) > 0
    weights = balancing_weights(y, a)
    gap = np.average(y[a], weights=weights[a]) - np.average(y[~a], weights=weights[~a])
    assert abs(gap) < 0.15 < 0.7 < y[a].mean() - y[~a].mean()


def test_mistakes_are_named():
    with pytest.raises(HoldfastError, match="hidden confounder"):
        balancing_weights(TABLE.y, TABLE.lamp, {"lamp": "confounded"})
    with pytest.raises(HoldfastError, match="has 5 rows, but y has 2000"):
        balancing_weights(TABLE.y, TABLE[["lamp"]].head())
    with pytest.raises(HoldfastError, match="argmax"):
        shift_accuracy(TABLE.y, torch.zeros(2000, 2), TABLE.lamp)


@pytest.mark.parametrize("y", [np.where(TABLE.y == "a", "no", "yes"), 1 + (TABLE.y == "b")])
def test_positions_are_not_taken_for_labels(y):
    with pytest.raises((HoldfastError, HoldfastWarning), match=r"own values|never has"):
        shift_accuracy(y, (TABLE.y == "b").astype(int), TABLE.lamp)


@pytest.mark.parametrize("with_env", [False, True])
def test_many_values_are_merged_where_they_are_sparse_beside_another_attribute(with_env):
    rng = np.random.default_rng(0)
    y, z, env = rng.integers([[2], [30], [2]], size=(3, 5000))
    a, half = (np.where(rng.random(5000) < 0.9, y, 1 - y) for _ in "az")
    attributes = {"a": a, "z": [f"z{code}" for code in z + 30 * half]}
    found = [shift_accuracy(y, cue, attributes, env=env if with_env else None) for cue in (a, half)]
    assert found == pytest.approx([0.5, 0.5], abs=0.07)


def test_weights_that_leave_a_tie_say_so():
    with pytest.warns(HoldfastWarning, match="cover only 88%"):
        balancing_weights([0, 0, 0, 1] * 9, [0, 0, 1, 1] * 9)


def test_a_quantity_that_parts_the_classes_is_refused():
    with pytest.raises(HoldfastError, match="determines the label"):
        balancing_weights(list(TABLE.signal > 0.7), TABLE.signal)


def test_every_batch_has_every_cell_and_each_pass_is_new():
    table = tied_table(2000, agreement=0.99)
    sampler, twin = (CellSampler(table.y, table, {"lamp": "causal"}, batch_size=64) for _ in "ab")
    batches = list(sampler)
    assert len(batches) == len(sampler) == 32
    assert list(twin) == batches != list(sampler)
    for batch in batches:
        counts = table.iloc[batch].value_counts(["y", "lamp"])
        assert (len(counts), counts.sum(), counts.min() > 12) == (4, 64, True)


@pytest.mark.parametrize(
    ("shift", "expected"), [("causal", (0.1, 0.1)), ("confounded", (0.096, 0.3))]
)
def test_a_rare_value_is_drawn_more_often_and_gets_no_new_tie(shift, expected):
    a, y = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], [8860, 940, 140, 60], axis=1)
    drawn = np.ravel(list(CellSampler(y, a, {"attribute": shift}, batch_size=128)))
    assert a[drawn].mean() > 0.09
    assert [y[drawn][a[drawn] == value].mean() for value in (0, 1)] == pytest.approx(
        expected, abs=0.02
    )
