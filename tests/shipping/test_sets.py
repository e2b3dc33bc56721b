"""Prediction sets and intervals, on generated rows whose noise is known."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from patients import patients
from samples import QUICK, tied_table, tied_texts
from scipy.stats import norm

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor, load

BRIEF = {"trials": 1, "steps": 100}


def classes(rows, seed):
    table = tied_table(rows, agreement=1 / 3, classes=3, seed=seed)
    return table[["signal", "glare"]], table.y


def prices(rows, seed):
    """The noise is five times as large at one end of `risk` as at the other."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"size": rng.normal(size=rows), "risk": rng.uniform(-1, 1, rows)})
    return X, 3 * X["size"].to_numpy() + 5 ** (X.risk.to_numpy() / 2) * rng.normal(size=rows)


@pytest.fixture(scope="module")
def classifier():
    return InvariantClassifier(**BRIEF).fit(*classes(3000, 0))


@pytest.fixture(scope="module")
def regressor():
    return InvariantRegressor(**BRIEF).fit(*prices(3000, 0))


def holds(model, X, y, coverage=0.9):
    sets = model.predict_set(X, coverage).to_numpy()
    return sets[np.arange(len(y)), np.searchsorted(model.classes_, y)]


@pytest.mark.parametrize("coverage", [0.85, 0.9, 0.987])
def test_with_no_shift_the_coverage_is_as_asked(classifier, regressor, coverage):
    expected = pytest.approx(coverage + 0.004, abs=0.016)
    assert holds(classifier, *classes(20_000, 1), coverage).mean() == expected
    X, y = prices(20_000, 1)
    low, high = regressor.predict_interval(X, coverage).T.to_numpy()
    assert np.mean((low <= y) & (y <= high)) == expected


def test_an_interval_is_as_wide_as_the_noise(regressor):
    new = pd.DataFrame({"size": 0.0, "risk": [-0.7, 0.7]}, index=["a", "b"])
    found = regressor.predict_interval(new)
    expected = 2 * norm.ppf(0.95) * 5 ** (new.risk / 2)
    np.testing.assert_allclose(found.high - found.low, expected, rtol=0.25)
    assert [*found.index] == ["a", "b"]


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_sets_are_nested_never_empty_and_larger_far_from_training(classifier, regressor):
    X = classes(500, 1)[0]
    small, large = (classifier.predict_set(X, c).to_numpy() for c in (0.2, 0.95))
    assert (small <= large).all()
    assert list(classifier.classes_[small.argmax(axis=1)]) == list(classifier.predict(X))
    near, far = (X.assign(glare=X.glare + shift) for shift in (0, 9))
    assert classifier.predict_set(far).sum().sum() > 1.3 * classifier.predict_set(near).sum().sum()
    widths = np.diff(regressor.predict_interval(pd.DataFrame({"size": [0, 7, -7], "risk": 0.0})))
    assert widths[1:].mean() > 1.15 * widths[0]


def test_every_group_is_covered_whatever_their_mix():
    rng = np.random.default_rng(0)

    def blurred(table):
        return table.assign(
            signal=table.signal + (table.lamp == "lit") * rng.normal(size=len(table))
        )

    train, test = blurred(tied_table(3000)), blurred(tied_table(8000, 0.1, seed=1))
    model = InvariantClassifier({"lamp": "selected"}, **QUICK).fit(train, train.y)
    sets, right = model.evaluate(test, test.y, coverage=0.9).sets, holds(model, test, test.y)
    expected = pd.Series(right).groupby([test.y, test.lamp]).mean()
    np.testing.assert_allclose(sets.groups.coverage, expected)
    is_single = model.predict_set(test).sum(axis=1) == 1
    assert (sets.single, sets.single_accuracy) == pytest.approx(
        (is_single.mean(), right[is_single].mean())
    )
    assert (expected.min() > 0.86, sets.single > 0.3) == (True, True)


def test_sets_are_sized_for_a_bad_site_and_not_for_the_mean_one():
    rng, site = np.random.default_rng(0), np.arange(4000) % 4
    y = rng.integers(2, size=4000)
    X = pd.DataFrame({"signal": 3 * y + (1 + site // 2) * rng.normal(size=4000), "site": site})
    at_sites, shuffled = (
        holds(InvariantClassifier(**role, **BRIEF).fit(X, y), X, y)[site >= 2].mean()
        for role in ({"env": "site"}, {"drop": "site"})
    )
    assert shuffled < 0.85 < 0.88 < at_sites


def test_a_dict_the_command_and_the_saved_model_agree(classifier, regressor, holdfast):
    for model, (X, y) in ((classifier, classes(40, 1)), (regressor, prices(40, 1))):
        model.save("m")
        X.assign(**{model._stored.label_column: y}).to_csv("t.csv", index=False)
        name = "predict_set" if model is classifier else "predict_interval"
        expected = getattr(model, name)(X, 0.95).astype(float)
        each = [getattr(load("m"), name)(row, 0.95) for row in X[:5].to_dict("records")]
        np.testing.assert_allclose(np.vstack(each), expected[:5])
        written = pd.read_csv(io.StringIO(holdfast("predict m t.csv --coverage 0.95").out))
        np.testing.assert_allclose(written[expected.columns], expected)
        assert getattr(model, name)(X[:0]).shape == (0, expected.shape[1])
        found = json.loads(holdfast("evaluate m t.csv --coverage 0.95 --json").out)["sets"]
        size = expected.sum(axis=1) if model is classifier else expected.high - expected.low
        assert found["size"] == pytest.approx(size.mean())
        assert sum(group["rows"] for group in found["groups"]) == 40
        text = holdfast("evaluate m t.csv --coverage 0.95 --report r.html").out
        assert "for a coverage of 95%" in text
        assert "for a coverage of 95%" in Path("r.html").read_text()


def test_texts_get_sets():
    train, test = tied_texts(600), tied_texts(2000, seed=1)
    model = InvariantClassifier(text="text", drop="topic", **BRIEF).fit(train, train.y)
    assert holds(model, test, test.y, 0.97).mean() == pytest.approx(0.975, abs=0.02)


def test_labels_of_new_rows_size_them_anew(regressor):
    def noisier(rows, seed):
        X, y = prices(rows, seed)
        return X, y + 3 * np.random.default_rng(seed + 9).normal(size=rows)

    adapted = regressor.adapt(*noisier(400, 2)).model
    before, after = (m.evaluate(*noisier(4000, 3), coverage=0.9).sets for m in (regressor, adapted))
    assert before.coverage < 0.65
    assert after.coverage == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("coverage", "message"),
    [(90, "between 0 and 1"), (np.nan, "between 0 and 1"), (0.999, "0.998 at most")],
)
def test_a_coverage_that_the_rows_cannot_support_is_refused(fitted, coverage, message):
    with pytest.raises(HoldfastError, match=message):
        fitted.predict_set(tied_table(5), coverage)


def test_an_older_model_says_that_it_needs_a_new_fit():
    folder = Path(__file__).parents[1] / "saved_models" / "version-2-regression"
    with pytest.raises(HoldfastError, match="A new fit is needed"):
        load(folder).predict_interval(pd.read_csv(folder / "rows.csv"))


def test_after_adapting_a_far_row_still_gets_a_wider_interval():
    table, new = patients(600), patients(200, seed=1)
    model = InvariantRegressor(**QUICK).fit(table[["pulse", "shoe"]], table.fever)
    adapted = model.adapt(new, new.fever + 1).model
    usual, far = np.diff(adapted.predict_interval(new[:2].assign(pulse=70, shoe=[42, 58])))
    assert far > 1.5 * usual
    with pytest.raises(HoldfastError, match="adapt with more labels"):
        adapted.predict_interval(new, 0.999)


def test_labels_without_the_attribute_do_not_undo_the_coverage_of_groups_in_silence(fitted):
    rows = tied_table(400, agreement=0.5, seed=1).drop(columns="lamp")
    for labels in (fitted.predict(rows)[::-1], rows.y):
        result = fitted.adapt(rows, labels)
        is_kept = result.model.predict_set(rows).equals(fitted.predict_set(rows))
        assert is_kept if result.method == "none" else "not in each group" in result.reason
