"""Each held-out site is judged by itself, whatever its size and the level of its label."""

import numpy as np
import pandas as pd
import pytest
from samples import QUICK
from scipy.special import ndtr

from holdfast import InvariantClassifier, InvariantRegressor


def test_prevalence_does_not_move_the_estimate_of_ranking():
    rng, site = np.random.default_rng(0), np.arange(1200) % 3
    y = rng.random(1200) < np.take([0.1, 0.5, 0.9], site)
    X = pd.DataFrame({"a": y + rng.normal(size=1200), "site": site})
    estimates = InvariantClassifier(env="site", **QUICK).fit(X, y).estimates_["value"]
    assert estimates["auc"] == pytest.approx(ndtr(0.5**0.5), abs=0.05)
    assert estimates["balanced_accuracy"] > 0.5


def test_unequal_sites_stretch_neither_a_regression_nor_its_baseline():
    rng, site = np.random.default_rng(0), np.repeat([0, 1, 2], [900, 200, 200])
    X = pd.DataFrame({"a": rng.normal(size=1300) - site / 2, "site": site})
    y = np.take([9, 5, 0], site) + np.take([2, 0.7, 0.2], site) * (X.a + rng.normal(size=1300))
    model = InvariantRegressor(env="site", **QUICK).fit(X, y.rename("y"))
    slope = np.polyfit(X.a, y, 1)[0]
    for found in model._model.predict_each(model._model.ensembles, model._reader(X)):
        assert np.polyfit(X.a, found.decisions, 1)[0] < 1.1 * slope


def test_the_small_sites_are_held_out_beside_one_that_has_most_rows():
    rng, site = np.random.default_rng(0), np.repeat(range(5), [1500, 80, 80, 80, 80])
    X = pd.DataFrame({"a": rng.normal(size=len(site)), "site": site})
    model = InvariantClassifier(env="site", **QUICK).fit(X, (X.a > 0).to_numpy() == (site % 2 == 0))
    assert model.shift_accuracy_ < 0.6
