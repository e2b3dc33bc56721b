import numpy as np
import pytest
import sklearn
from samples import QUICK, tied_table
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from holdfast import (
    HoldfastError,
    InvariantClassifier,
    InvariantRegressor,
    balancing_weights,
    shift_scorer,
)
from holdfast.errors import quietly

TABLE = tied_table(1200)
GRID = {"algorithm": ["erm", "auto"]}


def unmet_checks(estimator):
    why = "folds and batches are drawn by row, so a weight equals copies only on average"
    return {f"check_sample_weight_equivalence_on_{form}_data": why for form in ("dense", "sparse")}


@parametrize_with_checks(
    [InvariantClassifier(**QUICK), InvariantRegressor(trials=1, steps=60)],
    expected_failed_checks=unmet_checks,
)
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scoring", "winner"), [(shift_scorer, "auto"), (None, "auto"), ("roc_auc", "erm")]
)
def test_the_default_score_and_the_shift_scorer_pass_over_the_spurious_model(scoring, winner):
    model = InvariantClassifier({"lamp": "selected"}, env="site", **QUICK)
    search = GridSearchCV(model, GRID, scoring=scoring, cv=2, error_score="raise", refit=False)
    assert search.fit(TABLE.drop(columns="y"), TABLE.y).best_params_ == {"algorithm": winner}


@pytest.mark.slow
def test_attributes_are_routed_through_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), InvariantClassifier({"lamp": "causal"}, **QUICK))
    grid = {"invariantclassifier__algorithm": GRID["algorithm"]}
    search = GridSearchCV(pipeline, grid, scoring=shift_scorer, cv=2, error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(TABLE[["signal", "glare"]], TABLE.y, attributes=TABLE[["lamp"]], env=TABLE.site)
    assert list(search.best_params_.values()) == ["auto"]
    assert search.best_estimator_[-1].constraints_[0].given == ("y", "env")


def test_the_score_is_the_mean_accuracy_of_equally_common_groups(fitted):
    rows = TABLE.assign(site="north").groupby(["y", "lamp"]).head(40)
    skewed = rows.loc[rows.index.repeat(np.where((rows.y == "a") == (rows.lamp == "dim"), 9, 1))]
    expected = pytest.approx(np.mean(fitted.predict(rows) == rows.y))
    assert shift_scorer(fitted, skewed, skewed.y) == expected
    assert fitted.score(skewed.drop(columns="site"), skewed.y) == expected
    plain = np.mean(fitted.predict(skewed) == skewed.y)
    assert fitted.score(skewed.drop(columns="lamp"), skewed.y) == pytest.approx(plain)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(model, {"trials": [1]}, scoring=shift_scorer, cv=2),
        lambda model: CalibratedClassifierCV(make_pipeline(model), cv=2),
    ],
    ids=["search", "calibrator"],
)
def test_the_scorer_finds_the_model_within_a_wrapper(wrap):
    X = TABLE.drop(columns=["y", "site"])
    model = InvariantClassifier({"lamp": "selected"}, trials=1, steps=40)
    wrapped = wrap(model).fit(X, TABLE.y)
    weights = balancing_weights(TABLE.y, X.lamp)
    expected = np.average(wrapped.predict(X) == TABLE.y, weights=weights)
    assert shift_scorer(wrapped, X, TABLE.y) == pytest.approx(expected)


def test_the_scorer_refuses_where_no_weights_exist():
    with quietly():
        model = InvariantClassifier({"lamp": "confounded"}, **QUICK).fit(TABLE, TABLE.y)
    with pytest.raises(HoldfastError, match="No weighting removes"):
        shift_scorer(model, TABLE, TABLE.y)
