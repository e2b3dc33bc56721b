import numpy as np
import pandas as pd
import pytest
from own_tasks import clinics
from samples import CEILING, tied_table

from holdfast import HoldfastWarning, InvariantClassifier
from holdfast.base.groups import MISSING
from holdfast.data.coded_rows import donors
from holdfast.errors import quietly


def aged(rows, tie, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    age = rng.normal(size=rows) + tie * (y - 0.5)
    signal, wrinkles = 2 * y + rng.normal(size=rows), age + 0.1 * rng.normal(size=rows)
    return pd.DataFrame({"signal": signal, "wrinkles": wrinkles, "age": 45 + 9 * age, "y": y})


@pytest.mark.parametrize("algorithm", ["balanced", "cacm", "trees"])
@pytest.mark.slow
def test_a_continuous_attribute_leaves_no_tie_as_two_bins_do(algorithm):
    train, test = aged(3000, 1.5, 0), aged(5000, -1.5, 1)
    model = InvariantClassifier({"age": "selected"}, algorithm=algorithm, trials=2, steps=150)
    smooth = model.fit(train, train.y).score(test, test.y)
    # Within each half, wrinkles still tell the label, so the constraint may rightly look dear.
    with quietly():
        binned = model.fit(train.assign(age=train.age > 45), train.y).score(test, test.y)
    assert smooth > max(CEILING - 0.06, binned)


def test_hundreds_of_values_hold_and_are_estimated_truly():
    train, test = clinics(np.random.default_rng(1))
    model = InvariantClassifier({"clinic": "selected"}, trials=3, steps=150).fit(train, train.y)
    # The best rule on the three causal columns gets Phi(sqrt(3) / 2).
    assert model.score(test, test.y) > 0.807 - 0.04
    assert model.shift_accuracy_ == pytest.approx(0.807, abs=0.04)


def test_an_attribute_known_for_a_tenth_of_the_rows_still_protects():
    train, test = tied_table(4000), tied_table(4000, agreement=0.1, seed=1)
    train["lamp"] = train.lamp.where(train.index < 400)
    with pytest.warns(HoldfastWarning, match="missing"):
        model = InvariantClassifier({"lamp": "causal"}, trials=3, steps=150).fit(train, train.y)
    assert model.score(test, test.y) > CEILING - 0.05
    assert model._model.outcome.effective_rows < 400


def test_drawn_values_have_the_joint_distribution_of_the_true_ones():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=8000)
    true = np.where(rng.random(8000) < 0.85, y, 1 - y)
    x = (true + rng.normal(size=8000))[:, None]
    value = np.where(np.arange(8000) < 1500, true, MISSING)
    drawn = value[donors(value, x, [y], rng)]
    np.testing.assert_array_equal(drawn[:1500], true[:1500])
    assert (drawn == y).mean() == pytest.approx(0.85, abs=0.02)
    for label in (0, 1):
        assert x[(drawn != y) & (y == label)].mean() == pytest.approx(1 - label, abs=0.2)
