"""A new algorithm, learner, predictor or metric is one record and one registration."""

import json
import re
import sys
import types
from dataclasses import dataclass

import numpy as np
import pytest
from samples import tied_table
from sklearn.metrics import brier_score_loss

from holdfast import InvariantClassifier, load
from holdfast.algorithms.algorithm import Algorithm, Reweighting
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import PRESETS, Preset
from holdfast.algorithms.space import Choice
from holdfast.algorithms.stack import mean_cross_entropy
from holdfast.errors import HoldfastError
from holdfast.learners.end_to_end import FinetuningLearner, ModuleLearner
from holdfast.learners.jobs import LEARNERS
from holdfast.learners.learner import Architecture, Learner, Result
from holdfast.learners.networks.learner import ADDITIVE, LINEAR, MLP
from holdfast.learners.trees import TREES
from holdfast.metrics.labels import Classes
from holdfast.metrics.metric import METRICS, Metric
from holdfast.model.predictors import Predictor
from holdfast.search.candidates import OPENING

TABLE = tied_table(300)
FIT = "fit t.csv --label y --shift lamp=selected --env site --steps 20 --out m --json"


def test_an_algorithm(holdfast, monkeypatch, in_process):
    def decoupled(stack):
        weight = stack.numbers("decoupling")
        return lambda out: (
            mean_cross_entropy(out.logits, out.y) + weight * out.logits.square().mean((1, 2))
        )

    record = Algorithm(
        needs=Need.CLASSES, objective=decoupled, space={"decoupling": Choice(0.1, (1,))}
    )
    monkeypatch.setitem(sys.modules, "holdfast.algorithms.sd", types.SimpleNamespace(SD=record))
    monkeypatch.setitem(PRESETS, "sd", Preset("sd:SD"))

    TABLE.to_csv("t.csv", index=False)
    members = json.loads(holdfast(f"{FIT} --algorithm sd").out)["chosen"]["members"]
    assert {(m["algorithm"], "decoupling" in m["setting"]) for m in members} == {("sd", True)}
    assert "sd is not for regression" in holdfast(f"{FIT} --algorithm sd --task regression").err
    holdfast("sweep slab-causal --algorithm sd --trials 1 --seeds 1 --steps 4 --out s")
    [row] = json.loads(holdfast("table s --json --settings").out)
    assert row["settings"][0]["decoupling"] == 0.1


@dataclass(frozen=True, eq=False)
class Centroids(Predictor):
    kind = "centroids"
    means: np.ndarray

    def outputs(self, views):
        return -np.square(views["scaled"].matrix[:, None] - self.means).sum(axis=2)


class CentroidLearner(Learner):
    name = "centroids"

    @classmethod
    def supports(cls, algorithm, label_kind):
        return algorithm.reweighting == Reweighting(1) and Need.CONSTRAINTS not in algorithm.needs

    def suits_data(self):
        return True

    def architectures(self, algorithm, folds):
        return [Architecture(name="centroids", steps=1)]

    def settings(self, algorithm, architecture, alone):
        return [{"c": 1.0}]

    def train(self, candidates, folds, progress):
        for candidate in candidates:
            yield Result.of(folds, candidate, 1, [self.solved(fold.train) for fold in folds])

    def solved(self, train):
        rows = self.features.matrix[train.rows]
        means = [np.average(rows, 0, train.weights * (train.y == c)) for c in range(2)]
        return Centroids(np.array(means))


def test_a_learner_with_a_new_kind_of_predictor(monkeypatch, tmp_path):
    monkeypatch.setitem(LEARNERS, "centroids", CentroidLearner)
    # One step teaches the other learners next to nothing.
    model = InvariantClassifier({"lamp": "selected"}, algorithm="balanced", steps=1)
    model.fit(TABLE, TABLE.y).save(tmp_path)
    loaded, expected = load(tmp_path), model.predict_proba(TABLE)
    assert "centroids" in {member["model"] for member in loaded.chosen_["members"]}
    np.testing.assert_array_equal(loaded.predict_proba(TABLE), expected)
    np.testing.assert_allclose(loaded.predict_proba(TABLE.iloc[0].to_dict()), expected[:1])
    with pytest.raises(HoldfastError, match="of the kind 'centroids'"):
        loaded.to_onnx(tmp_path / "m.onnx")


def test_a_metric(holdfast, monkeypatch):
    def brier(truth, predictions, weights):
        return brier_score_loss(truth, predictions.scores[:, 1], sample_weight=weights)

    metric = Metric("brier", "Brier score", "Brier", Classes, brier, higher_is_better=False)
    monkeypatch.setitem(METRICS, "brier", metric)

    TABLE.to_csv("t.csv", index=False)
    low, high = json.loads(holdfast(f"{FIT} --trials 2").out)["estimates"]["brier"]["interval"]
    assert 0 < low < high < 0.25
    expected = brier_score_loss(TABLE.y == "b", load("m").predict_proba(TABLE)[:, 1])
    found = json.loads(holdfast("evaluate m t.csv --json").out)
    assert found["brier"] == pytest.approx(expected)
    gap = found["brier"] - found["baselines"]["plain"]["brier"]
    assert found["differences"]["plain"]["brier"]["value"] == pytest.approx(gap)
    assert re.search(f"Brier +{expected:.3f}", holdfast("evaluate m t.csv").out)


def test_the_opening_of_the_list_names_what_exists():
    architectures = [
        LINEAR,
        MLP,
        ADDITIVE,
        TREES,
        ModuleLearner.architecture,
        FinetuningLearner.architecture,
    ]
    assert {name for name, _ in OPENING} <= set(PRESETS["auto"].among)
    assert {name for _, name in OPENING} == {shape.name for shape in architectures}
