"""A user's scikit-learn estimator under holdfast's balancing, validation and storage."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from samples import CEILING, tied_table
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor, load
from holdfast.errors import quietly

TABLE, REVERSED = tied_table(1500), tied_table(2000, 0.1, seed=1)
BRIEF = {"trials": 1, "steps": 10}
TREES = {"n_estimators": 30, "num_leaves": 4, "n_jobs": 1}


class HomeMade(LogisticRegression):
    pass


def fit(estimator):
    model = InvariantClassifier({"lamp": "selected"}, estimator=estimator, **BRIEF)
    return model.fit(TABLE, TABLE.y)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(**TREES),
        HistGradientBoostingClassifier(max_iter=30, max_depth=2),
        make_pipeline(StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(101),
    ],
    ids=["LightGBM", "takes categories", "takes only numbers", "takes no weights"],
)
def test_it_is_freed_of_the_shortcut_and_saved_without_pickle(estimator, tmp_path):
    model = fit(estimator)
    assert {member["model"] for member in model.chosen_["members"]} == {type(estimator).__name__}
    result = model.evaluate(REVERSED, REVERSED.y)
    assert result.accuracy > CEILING - 0.06
    assert {"lightgbm", "plain"} <= set(result.baselines)
    model.save(tmp_path)
    loaded, row = load(tmp_path), REVERSED.iloc[0].to_dict()
    np.testing.assert_array_equal(loaded.predict_proba(REVERSED), model.predict_proba(REVERSED))
    np.testing.assert_allclose(loaded.predict_proba(row), model.predict_proba(REVERSED[:1]))


def test_monotone_stays_monotone_in_the_tables_order_of_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"z": rng.uniform(-3, 3, 800), "a": rng.normal(size=800)})
    estimator = LGBMClassifier(monotone_constraints=[1, 0], **TREES)
    model = InvariantClassifier(estimator=estimator, **BRIEF).fit(X, np.sin(2 * X.z) + X.z > X.a)
    curve = model.predict_proba(pd.DataFrame({"z": np.linspace(-3, 3, 200), "a": 0.3}))[:, 1]
    assert np.diff(curve).min() >= 0
    assert np.ptp(curve) > 0.5


@pytest.mark.parametrize(
    "estimator", [LGBMRegressor(objective="poisson", **TREES), PoissonRegressor(alpha=0)]
)
def test_positive_stays_positive(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(-4, 2, 600)})
    model = InvariantRegressor(estimator=estimator, **BRIEF).fit(X, rng.poisson(np.exp(X.a)))
    low, high = model.predict(pd.DataFrame({"a": [-4.5, 1.9]}))
    assert 0 < low < 0.5 < 3 < high


def test_what_could_not_be_loaded_safely_is_not_saved(tmp_path):
    model = fit(HomeMade())
    with pytest.raises(HoldfastError, match=r"would run the code of .*HomeMade"):
        model.save(tmp_path / "m")
    assert not (tmp_path / "m").exists()
    with pytest.raises(HoldfastError, match="An ONNX file covers"):
        model.to_onnx(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (Ridge(), "must be a classifier"),
        (LogisticRegression, "takes a scikit-learn one"),
        (LogisticRegression(C=-1), "The estimator failed on the columns 'signal', 'glare'.*'C'"),
    ],
)
def test_an_unfit_estimator_is_named(estimator, message):
    with pytest.raises(HoldfastError, match=message):
        fit(estimator)


def test_a_line_stays_a_line_beside_a_date_and_below_zero():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=300), "D")
    X = pd.DataFrame({"a": rng.uniform(-3, 3, 300), "day": days})
    model = InvariantRegressor(estimator=Ridge(), **BRIEF).fit(
        X, 2 * X.a.to_numpy() + rng.normal(12, 1, 300)
    )
    with quietly():
        assert model.predict(X[:2].assign(a=[1, -9])) == pytest.approx([14, -6], abs=0.7)


@pytest.mark.slow
def test_a_search_around_a_stack_saves_and_adapting_adds_no_slope(tmp_path):
    stack = StackingClassifier([("line", LogisticRegression())], cv=2)
    fit(GridSearchCV(stack, {"passthrough": [False]}, cv=2)).save(tmp_path)
    assert load(tmp_path).adapt(TABLE, np.where(TABLE.glare > 0.5, "a", "b")).method != "corrected"
