import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import QUICK, tied_table
from sklearn.base import clone

from holdfast import HoldfastError, InvariantClassifier, load

SAVED = Path(__file__).parents[1] / "saved_models"
TABLE = tied_table(300, seed=5).assign(
    day=[f"2024-{month % 12 + 1:02}-15" for month in range(300)],
    note=lambda table: "it looks " + table.lamp,
    y=lambda table: table.y == "b",
)


@pytest.fixture(scope="module")
def other():
    graph = 'digraph { Xc -> y -> S; lamp -> S; S [selected=yes]; U -> Xc; U [observed="no"] }'
    return InvariantClassifier(graph=graph, text="note", **QUICK).fit(TABLE, TABLE.y)


def test_a_loaded_model_is_the_saved_one_and_can_be_fitted_again(other, tmp_path):
    other.save(tmp_path / "deep" / "model")
    loaded = load(tmp_path / "deep" / "model")
    assert sorted(path.suffix for path in tmp_path.rglob("*.*")) == [".json", ".safetensors"]
    for name in ("constraints_", "chosen_", "shift_accuracy_", "shift_accuracy_interval_"):
        assert getattr(loaded, name) == getattr(other, name)
    assert (loaded.summary(), loaded.classes_.dtype) == (other.summary(), bool)
    for model in (loaded, clone(loaded).fit(TABLE, TABLE.y)):
        np.testing.assert_array_equal(model.predict_proba(TABLE), other.predict_proba(TABLE))


@pytest.mark.parametrize("call", ["fsync", "replace"])
@pytest.mark.parametrize("survived", [0, 1])
def test_an_interrupted_save_leaves_the_old_model(
    fitted, other, tmp_path, monkeypatch, call, survived
):
    folder, killed = tmp_path / "model", tmp_path / "killed"
    fitted.save(folder)
    (folder / "notes.txt").write_text("mine")
    real, calls = getattr(os, call), []

    def interrupt(*arguments):
        calls.append(arguments)
        if len(calls) > survived:
            # What a kill would leave, with no chance to clean up.
            shutil.copytree(folder, killed)
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(os, call, interrupt)
        with pytest.raises(KeyboardInterrupt):
            other.save(folder)
    for place in (folder, killed):
        np.testing.assert_array_equal(load(place).predict_proba(TABLE), fitted.predict_proba(TABLE))
        other.save(place)
        assert load(place).chosen_ == other.chosen_
        assert sorted(p.suffix for p in place.iterdir()) == [".json", ".safetensors", ".txt"]


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_a_model_of_every_format_version_predicts_what_it_did(folder):
    rows, model = pd.read_csv(folder / "rows.csv"), load(folder)
    found = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    np.testing.assert_allclose(found, rows.expected, rtol=1e-5)
    assert set(model.evaluate(rows, rows.y).baselines) == {"plain", "balanced_linear"}


def edit(**changes):
    def apply(folder):
        path = folder / "model.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "not a saved model"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (lambda folder: next(folder.glob("weights*")).unlink(), "missing"),
        (lambda folder: next(folder.glob("weights*")).write_bytes(b"x"), "checksum"),
        (edit(format_version=99), "version 99.*Upgrade"),
        (edit(model={}), "no valid model.graph"),
        (edit(parameters={"new": 1}), "options 'new'"),
        (edit(weights="../elsewhere"), "damaged"),
    ],
)
def test_a_damaged_model_is_named(fitted, tmp_path, damage, message):
    fitted.save(tmp_path / "model")
    damage(tmp_path / "model")
    with pytest.raises(HoldfastError, match=message):
        load(tmp_path / "model")


def test_saving_overwrites_nothing_that_is_not_a_model(fitted, tmp_path):
    path = tmp_path / "model.json"
    path.write_text('{"mine": 1}')
    for place, message in [(tmp_path, "not a holdfast model"), (path, "is a file")]:
        with pytest.raises(HoldfastError, match=message):
            fitted.save(place)
    assert path.read_text() == '{"mine": 1}'
