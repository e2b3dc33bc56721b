import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from holdfast import HoldfastError, HoldfastWarning, InvariantRegressor, load, shift_scorer
from holdfast.metrics.intervals import rmse_interval

# Of the best rule on `signal` alone.
FLOOR = 10 * 0.5**0.5


def priced(rows, tie, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=rows)
    lamp = tie * y + rng.normal(size=rows) > 0
    signal, glare = y + rng.normal(size=rows), lamp + 0.1 * rng.normal(size=rows)
    return pd.DataFrame({"signal": signal, "glare": glare, "lamp": lamp, "price": 500 + 10 * y})


TRAIN, TEST = priced(3000, 1.2), priced(4000, -1.2, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["auto", "cacm", "trees"])
def test_it_holds_under_the_reversed_tie_where_plain_training_fails(algorithm, tmp_path):
    model = InvariantRegressor({"lamp": "selected"}, algorithm=algorithm, trials=4, steps=120)
    result = model.fit(TRAIN, TRAIN.price).evaluate(TEST, TEST.price)
    assert result.rmse < 1.1 * FLOOR < 1.3 * FLOOR < result.baselines["plain"].rmse
    assert model.shift_rmse_ == pytest.approx(FLOOR, rel=0.1)
    low, high = model.shift_rmse_interval_
    assert low < model.shift_rmse_ < high
    assert shift_scorer(model, TEST, TEST.price) == pytest.approx(-FLOOR, rel=0.1)
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(TEST), model.predict(TEST))


@pytest.mark.slow
def test_a_precise_signal_is_not_blurred_by_the_bins():
    table = TRAIN.assign(signal=TRAIN.price / 7)
    with pytest.warns(HoldfastWarning, match="gives the label away"):
        model = InvariantRegressor({"lamp": "selected"}, trials=2).fit(table, table.price)
    assert model.evaluate(table, table.price).rmse < 0.2


@pytest.mark.slow
def test_the_commands_agree_with_python(holdfast):
    TRAIN.head(600).to_csv("t.csv", index=False, sep=";", decimal=",")
    options = "--label price --shift lamp=causal --trials 2 --steps 40 --separator ; --out m"
    assert "--task regression" in holdfast(f"fit t.csv {options}").err
    fitted = json.loads(holdfast(f"fit t.csv {options} --task regression --json").out)
    assert fitted["shift_rmse"] == load("m").shift_rmse_
    TEST.to_csv("new.csv", index=False)
    written = pd.read_csv(io.StringIO(holdfast("predict m new.csv").out))
    assert list(written) == ["prediction"]
    np.testing.assert_allclose(written.prediction, load("m").predict(TEST))
    errors, found = (
        written.prediction - TEST.price,
        json.loads(holdfast("evaluate m new.csv --json").out),
    )
    assert found["rmse"] == pytest.approx(np.mean(errors**2) ** 0.5)
    assert found["mae"] == pytest.approx(errors.abs().mean())
    assert found["worst_group_rmse"] == max(group["rmse"] for group in found["groups"])
    assert [len(found["groups"]), sum(group["rows"] for group in found["groups"])] == [6, 4000]
    assert f"{found['rmse']:.4g}" in holdfast("evaluate m new.csv").out


@pytest.mark.parametrize("errors", [stats.norm(), stats.laplace(scale=0.5**0.5)])
def test_the_interval_holds_the_true_error(errors):
    samples = errors.rvs((400, 200), random_state=0) ** 2
    held = [low < 1 < high for low, high in (rmse_interval(s, np.ones(200), 200) for s in samples)]
    assert 0.84 < np.mean(held) < 0.96


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (TRAIN.lamp.map({True: "a", False: "b"}), {}, "not a plain number"),
        (0 * TRAIN.price, {}, "one value"),
        (TRAIN.price, {"algorithm": "irm"}, "not for regression"),
        (TRAIN.price, {"causes": "lamp"}, "regression takes none"),
    ],
)
def test_mistakes_are_named(y, options, message):
    with pytest.raises(HoldfastError, match=message):
        InvariantRegressor(**options).fit(TRAIN[["signal"]], y)


@pytest.mark.slow
def test_the_estimate_is_not_below_what_is_possible_on_few_rows():
    tables = [priced(500, 1.2, seed) for seed in range(6)]
    model = InvariantRegressor({"lamp": "selected"}, trials=1, steps=100)
    assert np.mean([model.fit(t, t.price).shift_rmse_ for t in tables]) > 0.95 * FLOOR


def test_copied_rows_do_not_narrow_the_interval():
    table = pd.concat([TRAIN.head(150).drop(columns="lamp")] * 20)
    with pytest.warns(HoldfastWarning, match="copies"):
        model = InvariantRegressor(trials=1, steps=60).fit(table, table.price)
    low, high = model.shift_rmse_interval_
    # That of 150 Gaussian errors.
    assert high / low >= 0.999 * np.divide(*stats.chi2(150).ppf([0.95, 0.05])) ** 0.5


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["vrex", "mmd", "coral", "sam", "groupdro", "rdm", "urm"])
def test_a_rival_that_needs_no_classes_learns_a_number(algorithm):
    table = priced(400, 0).assign(site=np.arange(400) % 3).drop(columns="lamp")
    model = InvariantRegressor(env="site", algorithm=algorithm, trials=1, steps=60)
    assert model.fit(table, table.price).evaluate(table, table.price).rmse < 1.15 * FLOOR
