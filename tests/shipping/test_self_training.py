"""Adapting without labels, on made-up embeddings: classes form clusters, and sites move them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from holdfast import InvariantClassifier, load
from holdfast.monitoring.self_training import _RIDGE, SelfTraining

CLASSES = 1.1 * np.random.default_rng(0).normal(size=(4, 24))


def site(number, rows=300, shares=None):
    """Each text names its site, its class and a seed."""
    y = np.random.default_rng(number).choice(4, rows, p=shares)
    return pd.DataFrame({"text": [f"{number}x{c}x{n}" for n, c in enumerate(y)], "site": number}), y


def vector(text):
    number, y, _ = seeds = [*map(int, text.split("x"))]
    moved = 1.5 * np.random.default_rng([number, y, 7, 7]).normal(size=24)
    return CLASSES[y] + moved + 1.3 * np.random.default_rng(seeds).normal(size=24)


@pytest.fixture(autouse=True)
def _made_up(monkeypatch):
    def embed(items, *_):
        return np.array([*map(vector, items)], "f").reshape(len(items), 24)

    monkeypatch.setattr("holdfast.features.embedded.embed", embed)


def fit(tiny, sites):
    X, y = zip(*map(site, sites), strict=True)
    model = InvariantClassifier(text="text", env="site", encoder=tiny("bert"), trials=2, steps=60)
    return model.fit(pd.concat(X, ignore_index=True), np.concatenate(y))


def test_it_gains_at_new_sites_and_gives_a_fixed_model(tiny, tmp_path):
    model, gains = fit(tiny, range(6)), []
    for number in range(10, 15):
        X, y = site(number)
        result = model.adapt(X)
        gains.append(result.model.score(X, y) - model.score(X, y))
    assert result.method == "self-trained"
    assert np.mean(gains) > 0.02
    result.model.save(tmp_path)
    np.testing.assert_allclose(
        load(tmp_path).predict_proba(X[:1]), result.model.predict_proba(X)[:1]
    )


@pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")
def test_blank_texts_are_not_trained_on(tiny):
    result = fit(tiny, range(6)).adapt(site(10)[0].assign(text=None))
    assert (result.method, "Only 0 rows" in result.reason) == ("none", True)


def test_what_lost_in_rehearsal_is_not_done(tiny, monkeypatch):
    monkeypatch.setattr("holdfast.monitoring.self_training._WEIGHT", -4.0)
    result = fit(tiny, range(4)).adapt(site(10)[0])
    assert (result.method, "In rehearsal" in result.reason) == ("none", True)


def test_each_row_is_judged_by_a_regression_without_it():
    rng = np.random.default_rng(0)
    vectors, targets = rng.normal(size=(30, 5)), rng.normal(size=(30, 2))
    vectors -= vectors.mean(axis=0)
    ridge = Ridge(_RIDGE * np.square(vectors).sum() / 30, fit_intercept=False)
    expected = ridge.fit(vectors[1:], targets[1:]).predict(vectors[:1])
    np.testing.assert_allclose(SelfTraining(vectors).left_out(targets)[1][:1], expected)
