"""Subjects, times and near copies that nobody declared must not flatter the estimate."""

import numpy as np
import pandas as pd
import pytest

from holdfast import HoldfastWarning, InvariantClassifier, InvariantRegressor, load_census
from holdfast.errors import quietly

pytestmark = pytest.mark.filterwarnings("ignore:.*gives the label away")
TREES = {"algorithm": "trees", "trials": 1, "steps": 30}
RNG = np.random.default_rng(0)
WHO = RNG.permutation(np.arange(600) // 5)
# The label is a coin toss for each person, whose readings hardly vary.
LUCK = RNG.integers(2, size=120)[WHO]
READINGS = pd.DataFrame(RNG.normal(size=(120, 5))[WHO] + 0.03 * RNG.normal(size=(600, 5)))
READINGS = READINGS.add_prefix("x")


def fit(table, labels, warning, **options):
    with pytest.warns(HoldfastWarning, match=warning):
        return InvariantClassifier(**TREES, **options).fit(table, labels)


@pytest.mark.slow
@pytest.mark.parametrize("ids", [WHO * 7 % 997, [f"q{n}" for n in WHO]], ids=["numbers", "words"])
@pytest.mark.parametrize("drop", [None, "v3"])
def test_a_subject_is_found_whatever_its_name(ids, drop):
    model = fit(READINGS.assign(v3=ids), LUCK, "'v3' give each other's labels away", drop=drop)
    assert model.shift_accuracy_ < 0.65
    assert "v3" not in model._model.encoder.names
    assert "No v3 is both trained on and scored" in " ".join(model.summary().split())


def test_an_id_that_is_all_that_tells_people_apart_is_found_and_stays_a_feature():
    table = pd.DataFrame({"x": RNG.normal(size=600), "v3": [f"q{n}" for n in WHO]})
    model = fit(table, LUCK, "'v3' give each other's labels away")
    assert model.shift_accuracy_ < 0.65
    assert "v3" in model._model.encoder.names


@pytest.mark.parametrize("drop", [None, "v3"])
def test_keep_says_that_the_same_people_come_again(drop):
    model = InvariantClassifier(keep="v3", drop=drop, **TREES).fit(READINGS.assign(v3=WHO), LUCK)
    assert model.shift_accuracy_ > 0.8
    assert ("v3" in model._model.encoder.names) == (drop is None)


def test_near_copies_stay_in_one_fold():
    assert fit(READINGS, LUCK, "near copies of 1[12]").shift_accuracy_ < 0.65


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["date", "digits", "counter"])
def test_a_time_is_found(kind):
    regime = np.arange(800) // 20
    days = pd.date_range("2020-01-01", periods=800)
    when = {"date": days, "digits": days.strftime("%Y%m%d").astype(int)}.get(kind, regime + 0.5)
    drifting = np.column_stack([np.sin(np.arange(800) / period) for period in (50, 130)])
    table = pd.DataFrame(drifting, columns=["a", "b"]).assign(v3=when)
    rows = np.arange(800) if kind == "counter" else RNG.permutation(800)
    labels = np.random.default_rng(0).permutation(np.arange(40) % 2)[regime]
    model = fit(table.iloc[rows], labels[rows], "later by 'v3'")
    assert model.shift_accuracy_ < 0.72


def test_environments_that_follow_one_another_are_periods():
    days = pd.date_range("2020-01-01", periods=600)
    table = pd.DataFrame(
        {"x": RNG.normal(size=600), "day": days, "part": days.to_period("Q").astype(str)}
    )
    assert fit(table, table.x.to_numpy() > 0, "periods of 'day'", env="part")._model.outcome.time


def test_honest_columns_change_no_fold():
    rng = np.random.default_rng(1)
    job, age = rng.integers(15, size=900), rng.integers(18, 80, 900)
    days = pd.date_range("2018-01-01", periods=900, freq="2D")
    table = pd.DataFrame({"job": [f"j{n}" for n in job], "age": age, "day": days})
    table["sorted"] = np.linspace(0, 1, 900)
    y = job % 3 + age / 20 + np.sin(days.day_of_year.to_numpy() / 58) + rng.normal(size=900)
    assert InvariantRegressor(**TREES).fit(table, y)._model.outcome.method == "ordinary"


@pytest.mark.parametrize("name", ["sqft", "year"])
def test_a_feature_that_the_table_is_sorted_by_stays_one(name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"noise": rng.normal(size=500), name: np.sort(rng.integers(1900, 2020, 500))}
    )
    y = table[name].to_numpy() + 9 * rng.normal(size=500)
    with quietly():
        assert InvariantRegressor(**TREES).fit(table, y).score(table, y) > 0.85


def test_a_category_that_another_column_follows_is_no_subject():
    product = RNG.integers(14, size=800)
    table = pd.DataFrame({"product": [f"p{n}" for n in product], "price": product * 7 % 11 + 0.5})
    model = InvariantClassifier(**TREES).fit(table, product % 2 == (RNG.random(800) < 0.9))
    assert model._model.outcome.method == "ordinary"


def test_the_same_clinics_are_not_the_same_patients_and_an_index_is_searched():
    table = READINGS.assign(clinic=[f"c{n}" for n in WHO % 12]).set_axis(pd.Index(WHO, name="v3"))
    assert fit(table, LUCK, "'v3' give each other's", keep="clinic").shift_accuracy_ < 0.65


def test_rows_repeated_with_noise_in_some_columns_stay_in_one_fold():
    rng, rows = np.random.default_rng(0), load_census()[0][::10]
    table = pd.concat([rows.assign(income=rng.permutation(rows.income))] * 5, ignore_index=True)
    table = table.assign(**{n: table[n] + rng.normal(size=6000) for n in ("age", "hours_per_week")})
    model = InvariantClassifier({"sex": "selected"}, env="site", trials=4, steps=30)
    with pytest.warns(HoldfastWarning, match="near copies"):
        model.fit(table, table.income)

    assert model.shift_accuracy_ < 0.56
