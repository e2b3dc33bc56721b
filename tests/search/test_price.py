"""A true constraint is enforced. One that the data contradict is named, and `auto` refuses it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from holdfast import HoldfastWarning, InvariantClassifier
from holdfast.metrics.labels import Classes
from holdfast.search.policy import POLICY
from holdfast.search.price import excessive_price

OPTIONS = {"shifts": {"a": "confounded"}, "steps": 100, "trials": 14}


def confounded(rows, gap=0.0, tie=1.5, seed=0):
    """A hidden cause moves the label and `a`. With a `gap`, the groups differ in `skill` too."""
    rng = np.random.default_rng(seed)
    a = rng.integers(2, size=rows)
    skill, other = gap * (a - 0.5) + rng.normal(size=rows), rng.normal(size=rows)
    y = 1.5 * skill + 0.5 * other + tie * (2 * a - 1) + rng.logistic(size=rows) > 0
    trace = {} if gap else {"trace": a + 0.1 * rng.normal(size=rows)}
    return pd.DataFrame({"skill": skill, "other": other, **trace, "a": a, "y": y})


def within_groups(table, scores):
    return np.mean([roc_auc_score(table.y[table.a == a], scores[table.a == a]) for a in (0, 1)])


def test_a_true_constraint_is_kept_and_holds_under_the_reversed_tie():
    train, test = confounded(3000), confounded(5000, tie=-1.5, seed=1)
    result = InvariantClassifier(**OPTIONS).fit(train, train.y).evaluate(test, test.y)
    assert result.accuracy > result.baselines["plain"].accuracy + 0.1


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["auto", "cacm"])
def test_a_false_one_is_named_and_only_cacm_pays_for_it(algorithm):
    train, test = (confounded(5000, gap=1.5, tie=0.3, seed=seed) for seed in (0, 1))
    with pytest.warns(HoldfastWarning, match="The data contradict the graph"):
        model = InvariantClassifier(algorithm=algorithm, **OPTIONS).fit(train, train.y)
    best = within_groups(test, 1.5 * test.skill + 0.5 * test.other)
    cost = best - within_groups(test, model.predict_proba(test)[:, 1])
    assert (cost < 0.01) == (algorithm == "auto")
    assert ("does without" in model.summary()) == (algorithm == "auto")


@pytest.mark.slow
def test_the_worst_group_as_the_aim_lifts_it_for_us_and_for_the_baselines():
    train, test = (confounded(5000, gap=1.5, tie=0.3, seed=seed) for seed in (0, 1))
    train, test = (rows[rows.y | (rows.index % 4 == 0)] for rows in (train, test))
    model = InvariantClassifier(metric="worst-group", **OPTIONS).fit(train, train.y)
    result = model.evaluate(test, test.y)
    assert result.worst_group_accuracy > 0.55
    assert result.baselines["lightgbm"].worst_group_accuracy > 0.5
    _, low, high = model.estimates_.loc["worst_group_accuracy"]
    assert low < result.worst_group_accuracy < high


def test_a_minoritys_cost_is_not_hidden_in_the_mean():
    rng, rows = np.random.default_rng(0), 20_000
    y, is_minority = rng.integers(2, size=rows), rng.random(rows) < 0.05
    free = np.column_stack([np.zeros(rows), y + rng.normal(size=rows)])
    ours = free + np.outer(is_minority * rng.normal(size=rows), [0, 1.5])
    validation = SimpleNamespace(
        label=y,
        label_kind=Classes.fit(pd.Series(y))[0],
        attributes=is_minority.astype(int),
        priors=np.zeros((rows, 2)),
        policy=POLICY,
        rows=SimpleNamespace(row_weights=np.ones(rows)),
    )
    expected = [roc_auc_score(y[is_minority], own[is_minority, 1]) for own in (ours, free)]
    assert excessive_price(ours, free, validation) == pytest.approx(expected)
    assert excessive_price(free + 0.02 * rng.normal(size=free.shape), free, validation) is None
