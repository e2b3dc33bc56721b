"""What follows the choice of members: their mixing, and the bias of the classes."""

import numpy as np
from scipy.special import logit, softmax

from holdfast.base.groups import Cells
from holdfast.features.views import Views
from holdfast.model.ensemble import Ensemble, Member
from holdfast.model.predictors import DenseNetwork
from holdfast.search.criterion import Accuracy
from holdfast.search.scored_rows import ScoredRows


def test_a_member_that_is_sure_and_wrong_costs_only_its_share():
    def member(share, logits):
        constant = DenseNetwork(np.arange(1), (np.zeros((1, 2)),), (np.array(logits),))
        return Member("erm", "linear", {}, 1, share, 1.0, [constant])

    members = [member(0.9, [0, logit(0.8)]), member(0.1, [2000, 0.0])]
    ensemble = Ensemble(members, [0, 0], mixes_probabilities=True)
    found = softmax(ensemble.outputs(Views.of(np.zeros((1, 1)))), axis=1)
    np.testing.assert_allclose(found, [[0.28, 0.72]])


def test_the_class_bias_is_towards_the_class_that_is_missed_most():
    rng, rows = np.random.default_rng(0), 20_000
    y, value = rng.integers(2, size=(2, rows))
    scored = ScoredRows(y, np.ones(rows), np.ones(rows), Cells.of(value, [y]))
    criterion = Accuracy(scored, np.zeros((rows, 2)), np.arange(rows))
    log_odds = 2 * (2 * y - 1 + rng.normal(size=rows))
    biases = [
        criterion.class_bias(np.stack([0 * log_odds, log_odds + bias])) for bias in (-0.5, 0, 0.5)
    ]
    gaps = np.diff(biases).ravel()
    assert gaps[0] >= 0.3
    assert abs(gaps[1]) <= 0.1
    assert gaps[2] <= -0.3
