"""Faults that users of similar tools report, where they cut across modules.

Those of one module are with its own tests: DOT in causal/test_dot.py, labels and tiny tables in
api/test_estimator.py, the penalty in penalties/, sweeps and generators in bench/, odd groups in
diagnostics/test_report.py, GridSearchCV in api/test_scikit_learn.py, and the README in
test_docs.py.
"""

import json
import re
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from samples import QUICK, folds_of, tied_data, tied_table
from sklearn.metrics import get_scorer, roc_auc_score

from holdfast import CACMPenalty, HoldfastError, HoldfastWarning, InvariantClassifier, load
from holdfast.algorithms.lookup import find_algorithm
from holdfast.algorithms.presets import FIT, names_for
from holdfast.base.devices import CPU, restore
from holdfast.features.module_inputs import ModuleRows
from holdfast.features.module_network import ModuleNetwork, in_batches
from holdfast.features.views import Views
from holdfast.learners.end_to_end import ModuleLearner
from holdfast.learners.learner import Candidate
from holdfast.learners.networks.learner import MLP, NetworkLearner
from holdfast.learners.trees import TREES, TreeLearner

TABLE = tied_table(300)
BLANKED = TABLE.assign(lamp=TABLE.lamp.where(TABLE.index >= 20))


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        lambda c: [None if v != v else v for v in c],
        pd.Series,
        pd.Categorical,
        lambda c: c.fillna("?"),
    ],
)
def test_a_blank_attribute_has_one_rule_everywhere(holdfast, form):
    BLANKED.to_csv("t.csv", index=False)
    holdfast("fit t.csv --label y --shift lamp=causal --drop site --trials 3 --steps 60 --out m")
    X, lamp = TABLE[["signal", "glare"]], form(BLANKED.lamp)
    with pytest.warns(HoldfastWarning, match="in 20 of 300 rows"):
        model = InvariantClassifier({"lamp": "causal"}, **QUICK).fit(X, TABLE.y, lamp)
    np.testing.assert_allclose(model.predict_proba(X), load("m").predict_proba(X), atol=1e-5)
    rows = list(model.evaluate(X, TABLE.y, attributes=lamp, report="r.html").groups.rows)
    assert (sum(rows), len(rows)) == (300, 6)
    for line in ("audit t.csv --label y --attribute lamp", "evaluate m t.csv"):
        groups = json.loads(holdfast(f"{line} --json").out)["groups"]
        assert sorted(group["rows"] for group in groups) == sorted(rows)
    table = Path("r.html").read_text("utf-8").split('id="groups"')[1].split("</table>")[0]
    shown = re.findall(r'<td class="number">(\d+)</td>', table)
    assert sorted(map(int, shown)) == sorted(rows)


def test_classes_give_the_order_of_the_probabilities_and_fit_changes_no_parameter():
    model, y = (
        InvariantClassifier({"lamp": "Causal"}, drop=["y"], **QUICK),
        np.where(TABLE.y == "a", 7, -1),
    )
    before = deepcopy(model.get_params())
    assert model.fit(TABLE, y).get_params() == before
    score = get_scorer("roc_auc")(model, TABLE, y)
    assert score == roc_auc_score(y == 7, model.predict_proba(TABLE)[:, 1]) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("algorithm", names_for(FIT))
def test_every_algorithm_gives_probabilities_with_an_environment_of_three_rows(algorithm, classes):
    table = tied_table(120, 0.7, classes)
    table.loc[:2, "site"] = "tiny"
    model = InvariantClassifier(
        {"lamp": "causal"}, env="site", algorithm=algorithm, trials=1, steps=50
    )
    found = model.fit(table, table.y).predict_proba(table)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(table), model.classes_[found.argmax(axis=1)])
    # Each column ranks its own class. The middle one of three is beyond a linear model's order.
    for column in (0, -1):
        assert roc_auc_score(table.y == model.classes_[column], found[:, column]) > 0.8


@pytest.mark.parametrize(
    ("learner", "shape"),
    [(NetworkLearner, MLP), (TreeLearner, TREES), (ModuleLearner, ModuleLearner.architecture)],
    ids=["networks", "trees", "module"],
)
def test_each_checkpoint_keeps_the_weights_that_gave_its_score(learner, shape):
    data = tied_data(module=torch.nn.Linear(2, 2))
    [fold] = folds_of(data, (np.arange(300), np.arange(300, 400)))
    fold = replace(fold, loss=None)
    if learner is ModuleLearner:
        data = replace(data, inputs=ModuleRows(data.inputs))
    learner, setting = learner(data), {"l2": 1.0, "leaves": 4}
    candidate = Candidate(find_algorithm("erm"), type(learner), replace(shape, steps=40), setting)
    results = list(learner.train([candidate], [fold], lambda share: None))
    assert len({result.outputs.tobytes() for result in results}) == len(shape.checkpoints)
    for result in results:
        [predictor], views = result.predictors, fold.views
        if learner.end_to_end:
            network = ModuleNetwork(data.spec.module, data.inputs, 2, CPU)
            restore(network.module, predictor.state)
            views = Views.of(next(in_batches(network, fold.held_out, 100)))
        np.testing.assert_allclose(predictor.outputs(views), result.outputs, atol=1e-6)


def test_accuracy_is_the_plain_mean_whatever_the_shares_in_training(fitted):
    test = tied_table(500, agreement=0.05, seed=1)
    result = fitted.evaluate(test, test.y)
    assert (
        result.accuracy == np.mean(fitted.predict(test) == test.y) != result.groups.accuracy.mean()
    )


def test_an_attribute_with_no_value_twice_is_continuous_or_refused():
    model = InvariantClassifier({"lamp": "causal"}, **QUICK)
    numbered = TABLE.assign(lamp=np.arange(300))
    assert len(model.fit(numbered, TABLE.y).evaluate(numbered, TABLE.y).groups) == 10
    with pytest.raises(HoldfastError, match="300 different values in 300 rows"):
        model.fit(TABLE.assign(lamp=[f"p{n}" for n in range(300)]), TABLE.y)


def test_another_spelling_is_understood_or_refused():
    logits, y, a = torch.randn(64, 2), torch.arange(64) % 2, {"a": torch.arange(64) % 3}
    expected = CACMPenalty({"a": "causal"}, kernel="rbf")(logits, y, a)
    assert CACMPenalty({"a": " Causal"}, kernel="RBF")(logits, y, a) == expected > 0
    for options in ({"shifts": {"a": "sel"}}, {"shifts": {"a": "causal"}, "kernel": "gaussian"}):
        with pytest.raises(HoldfastError, match="Unknown"):
            CACMPenalty(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--encoder some/model", "nothing to read"), ("--algorithm irm", "compares domains")],
)
def test_an_option_that_cannot_take_effect_says_so(holdfast, options, message):
    TABLE.to_csv("t.csv", index=False)
    run = holdfast(f"fit t.csv --label y {options} --out m")
    assert (run.status, message in run.err) == (2, True)
