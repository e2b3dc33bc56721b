"""What follows the choice of members: their mixing, the tilt and the label's recent level."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from holdfast import InvariantClassifier, InvariantRegressor
from holdfast.base.groups import Cells
from holdfast.features.views import Views
from holdfast.model.ensemble import Ensemble, Member
from holdfast.model.predictors import Predictor
from holdfast.search.criterion import Accuracy
from holdfast.search.scored_rows import ScoredRows

QUICK = {"trials": 4, "steps": 40, "time": "day"}


def test_a_member_that_is_sure_and_wrong_costs_only_its_share():
    def member(share, logits):
        constant = Predictor(np.arange(1), (np.zeros((1, 2)),), (np.array(logits),))
        return Member("erm", "linear", {}, 1, share, 1.0, [constant])

    members = [member(0.9, [0, logit(0.8)]), member(0.1, [2000, 0.0])]
    ensemble = Ensemble(members, [0, 0], mixes_probabilities=True)
    found = softmax(ensemble.outputs(Views.of(np.zeros((1, 1)))), axis=1)
    np.testing.assert_allclose(found, [[0.28, 0.72]])


def test_the_tilt_is_towards_the_class_that_is_missed_most():
    rng, rows = np.random.default_rng(0), 20_000
    y, value = rng.integers(2, size=(2, rows))
    scored = ScoredRows(y, np.ones(rows), Cells.of(value, [y]))
    criterion = Accuracy(scored, np.zeros((rows, 2)), np.arange(rows))
    log_odds = 2 * (2 * y - 1 + rng.normal(size=rows))
    tilts = [criterion.tilt(np.stack([0 * log_odds, log_odds + bias])) for bias in (-0.5, 0, 0.5)]
    gaps = np.diff(tilts).ravel()
    assert gaps[0] >= 0.3
    assert abs(gaps[1]) <= 0.1
    assert gaps[2] <= -0.3


def rising(slope, rows=3000):
    rng, day = np.random.default_rng(0), np.linspace(0, 1, rows)
    x = rng.normal(size=rows)
    return pd.DataFrame({"x": x, "day": day}), x + slope * day, rng


def test_a_regression_follows_the_labels_recent_level():
    for slope in (0, 4):
        table, mean, rng = rising(slope)
        model = InvariantRegressor(**QUICK).fit(table, mean + 0.3 * rng.normal(size=len(mean)))
        assert abs(model.predict({"x": 0})[0] - slope) < 0.1 + 0.1 * slope


def test_a_classifier_follows_the_recent_share_of_a_class():
    table, log_odds, rng = rising(4)
    model = InvariantClassifier(**QUICK).fit(table, rng.random(len(table)) < expit(log_odds - 3))
    assert abs(model.predict_proba({"x": 0})[0, 1] - expit(1)) < 0.1
