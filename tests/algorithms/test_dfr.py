from itertools import islice

import numpy as np
import pytest
from samples import tied_data, tied_set
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler

from holdfast.algorithms.dfr import DFR, averaged_head, balanced_subsamples, set_aside


def test_the_features_never_see_the_rows_of_the_last_layer():
    train, rows = tied_set(1000), np.arange(200, 1000)
    aside = rows[set_aside(train, rows)]
    batches = islice(DFR.batches(train, rows, 64, np.random.default_rng(0)), 100)
    assert set(np.concatenate(list(batches))) == set(rows) - set(aside)
    np.testing.assert_allclose(
        np.bincount(train.group[aside]), np.bincount(train.group[rows]) / 5, atol=1
    )


@pytest.mark.parametrize(("smallest", "each"), [(3, 16), (40, 40), (500, 200)])
def test_subsamples_have_as_many_rows_from_each_group(smallest, each):
    group = np.repeat([0, 2, 5], [smallest, 600, 900])
    samples = balanced_subsamples(group, np.random.default_rng(0))
    assert len({tuple(rows) for rows in samples}) == 20
    assert all(np.bincount(group[rows])[[0, 2, 5]].tolist() == [each] * 3 for rows in samples)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_head_is_the_mean_of_l1_models_on_standardised_features(classes):
    train, features = tied_set(300, classes), tied_data(300, classes).inputs * [30, 0.1] + 5
    samples = np.stack([np.arange(200), np.arange(100, 300)])
    head = averaged_head(features, train.y, classes, samples, 0.5)
    standard = StandardScaler().fit_transform(features)
    peer = OneVsRestClassifier(LogisticRegression(C=0.5, l1_ratio=1, solver="liblinear"))
    scores = [
        peer.fit(standard[rows], train.y[rows]).decision_function(standard) for rows in samples
    ]
    logits = features @ head[:-1] + head[-1]
    ours = logits[:, 1] - logits[:, 0] if classes == 2 else logits
    np.testing.assert_allclose(ours, np.mean(scores, axis=0), atol=0.1, rtol=0.03)


def test_a_class_that_the_last_layer_never_saw_is_never_predicted():
    train, features = tied_set(100), tied_data(100).inputs
    head = averaged_head(features, train.y, 3, np.arange(100)[None], 1.0)
    assert set((features @ head[:-1] + head[-1]).argmax(axis=1)) == {0, 1}
