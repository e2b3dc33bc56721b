"""Which rows are held out, and that nothing a fold's model learns comes from their labels."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from samples import CEILING, QUICK, folds_of, tied_table

from holdfast import InvariantClassifier, load
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.graph import from_shifts
from holdfast.data.metadata import Metadata
from holdfast.data.preparing import prepare
from holdfast.data.spec import Roles, Spec
from holdfast.learners.jobs import train_candidates
from holdfast.metrics.labels import Classes, Quantity
from holdfast.search.candidates import line_up

pytestmark = pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")

ROWS = 900
SITES = np.arange(ROWS) % 3
SPLITS = [(np.flatnonzero(n != SITES), np.flatnonzero(n == SITES)) for n in range(3)]


def sample():
    rng, table = np.random.default_rng(3), tied_table(ROWS, 0.8).assign(site=SITES)
    is_b = table.y == "b"
    return table.assign(
        echo=table.signal + rng.normal(size=ROWS),
        sometimes=table.lamp.where(rng.random(ROWS) < 0.6),
        age=is_b + rng.normal(size=ROWS),
        # Whole numbers, which the labels show to be codes or a quantity.
        clinic=2 * rng.integers(60, size=ROWS) + (table.lamp == "lit"),
        easy=rng.random(ROWS) < 0.7,
        hard=rng.random(ROWS) < 0.7,
        price=100 + 10 * (is_b + rng.normal(size=ROWS)),
    )


def first_folds_predictions(table, shifts, causes=(), label="y", **options):
    """By candidate and step, from the model that holds out site 0, on all rows."""
    graph, kind = (
        from_shifts(shifts, label=label, env="site"),
        Classes if label == "y" else Quantity,
    )
    spec = Spec(graph=graph, roles=Roles(causes=causes), label_kind=kind, steps=6, **options)
    metadata = Metadata.read(
        graph, derive_constraints(graph), kind.fit(table[label]), table, causes
    )
    data = prepare(spec, metadata, table[["signal", "glare", "echo"]])
    folds = folds_of(data, *SPLITS[: 1 if spec.end_to_end else None])
    # One setting of each algorithm on each model.
    ours = {(c.algorithm, c.architecture): c for c in line_up(data, 3).ours.candidates}
    results = train_candidates(data, list(ours.values()), folds)
    return {
        (str(r.candidate), r.step): data.label_kind.link(r.outputs[: ROWS // 3]) for r in results
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shifts", "options"),
    [
        ({}, {}),
        ({"lamp": "selected"}, {}),
        ({"sometimes": "causal"}, {}),
        ({"age": "causal"}, {}),
        ({"clinic": "selected"}, {}),
        ({}, {"causes": ("easy", "hard")}),
        ({"lamp": "selected"}, {"label": "price"}),
        ({"lamp": "selected"}, {"label": "price", "module": torch.nn.Linear(3, 1)}),
        ({"lamp": "selected"}, {"algorithm": "groupdro"}),
        ({"lamp": "selected"}, {"algorithm": "dfr"}),
        ({"clinic": "selected"}, {"algorithm": "cmmd", "domain": "clinic"}),
    ],
)
def test_changing_a_folds_held_out_labels_does_not_change_its_predictor(shifts, options):
    table, rng = sample(), np.random.default_rng(0)
    changed = table.assign(
        y=table.y.where(SITES > 0, rng.choice(["a", "b"], ROWS, p=[0.9, 0.1])),
        price=table.price.where(SITES > 0, 300 + rng.exponential(50, ROWS)),
    )
    before, after = (first_folds_predictions(t, shifts, **options) for t in (table, changed))
    # Held-out rows say when boosting stops, so the later checkpoints may differ in number.
    assert {name for name, _ in before} == {name for name, _ in after}
    before = {key: found for key, found in before.items() if key in after}
    assert len(before) > 1
    for key, predictions in before.items():
        np.testing.assert_allclose(after[key], predictions, rtol=1e-4, err_msg=key[0])


@pytest.mark.parametrize("algorithm", ["auto", "balanced", "erm", "trees"])
def test_on_noise_the_estimate_is_that_of_the_other_sites_commoner_class(algorithm):
    """Two sites have 40% of class 1 and the third 95%, so each fold's majority is wrong."""
    rng = np.random.default_rng(0)
    y = (rng.random(ROWS) < np.array([0.4, 0.4, 0.95])[SITES]).astype(int)
    table = pd.DataFrame({"noise": rng.normal(size=ROWS), "site": SITES})
    honest = np.mean([np.mean(y[out] == (y[train].mean() > 0.5)) for train, out in SPLITS])
    model = InvariantClassifier(env="site", algorithm=algorithm, trials=3, steps=60).fit(table, y)
    # Noise turns a few predictions where the majority is slim. A leak would give over a half.
    assert model.shift_accuracy_ == pytest.approx(honest, abs=0.12)


def test_a_class_that_a_fold_lacks_stays_possible():
    table = tied_table(200)
    table.loc[0, "y"] = "0"
    model = InvariantClassifier({"lamp": "causal"}, steps=10).fit(table, table.y)
    assert (model.predict_proba(table) > 0).all()
    assert model.score(table, table.y) > 0.7


def with_a_rule_of_each_sites_own(sites):
    """`local` tells the label at a site, in a way that a model can learn there and nowhere else."""
    table = tied_table(1500).assign(site=np.arange(1500) % sites)
    return table.assign(local=table.site.astype(str) + table.y)


def test_a_shift_and_enough_sites_test_a_new_site_under_the_weights(holdfast):
    with_a_rule_of_each_sites_own(4).to_csv("t.csv", index=False)
    line = "fit t.csv --label y --shift lamp=selected --env site --trials 3 --steps 100 --out m"
    found = json.loads(holdfast(f"{line} --json").out)
    assert (found["validation"]["method"], found["validation"]["left_out"]) == (
        "reweighted",
        "site",
    )
    # Random folds would say nearly 100%, and unweighted sites over 90% for plain training.
    assert found["shift_accuracy"] < CEILING + 0.03
    assert found["baselines"]["plain"]["shift_accuracy"] < CEILING
    model = load("m")
    assert "Values of site are held out in turn" in " ".join(model.summary().split())
    assert {len(member.predictors) for member in model._model.outcome.chosen.members} == {1}


def test_two_sites_are_too_few_to_hold_out_beside_a_shift():
    table = with_a_rule_of_each_sites_own(2)
    model = InvariantClassifier({"lamp": "selected"}, env="site", **QUICK).fit(table, table.y)
    assert "held out in turn" not in model.summary()
    assert model.shift_accuracy_ > 0.95
