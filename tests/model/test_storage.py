import json
import os
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import QUICK, tied_table
from sklearn.base import clone

from holdfast import HoldfastError, InvariantClassifier, load
from holdfast.model.storage import FORMAT_VERSION
from holdfast.model.summary import as_json

PROCESSES = partial(ProcessPoolExecutor, mp_context=get_context("spawn"))
SAVED = Path(__file__).parents[1] / "saved_models"
TABLE = tied_table(300, seed=5).assign(
    day=[f"2024-{month % 12 + 1:02}-15" for month in range(300)],
    note=lambda table: "it looks " + table.lamp,
    y=lambda table: table.y == "b",
)


@pytest.fixture(scope="module")
def other():
    graph = 'digraph { Xc -> y -> S; lamp -> S; S [selected=yes]; U -> Xc; U [observed="no"] }'
    return InvariantClassifier(graph=graph, text="note", time="day", keep="day", **QUICK).fit(
        TABLE, TABLE.y
    )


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


@pytest.mark.filterwarnings("ignore::holdfast.HoldfastWarning")
@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_a_model_of_every_format_version_predicts_what_it_did(folder):
    rows, model = pd.read_csv(folder / "rows.csv"), load(folder)
    found = model.predict_proba(rows)[:, 1] if hasattr(model, "classes_") else model.predict(rows)
    np.testing.assert_allclose(found, rows.expected, rtol=1e-5)
    assert "plain" in model.evaluate(rows, rows.y).baselines


def leaves(value, place=()):
    if isinstance(value, dict | list | tuple):
        inner = value.items() if isinstance(value, dict) else enumerate(value)
        return {p: leaf for key, part in inner for p, leaf in leaves(part, (*place, key)).items()}
    return {place: value}


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_an_older_model_gives_the_figures_that_its_release_did(folder, holdfast):
    """`figures.json` has the JSON of fit and of evaluate. Keys are added, and null ones go."""
    load(folder).save("again")
    expected = leaves(json.loads((folder / "figures.json").read_text()))
    expected.pop(("evaluate", "verdict"), None)
    for place in (folder, "again"):
        evaluated = json.loads(holdfast(f"evaluate {place} {folder / 'rows.csv'} --json").out)
        found = leaves({"fit": as_json(load(place)._model), "evaluate": evaluated})
        for key, value in expected.items():
            assert found.get(key) == (
                pytest.approx(value) if isinstance(value, float) else value
            ), key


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
        (edit(model={}, format_version=1), "damaged"),
        (edit(format_version=FORMAT_VERSION + 1), f"version {FORMAT_VERSION + 1}.*Upgrade"),
        (edit(parameters={"new": 1}), "options 'new'"),
        (edit(weights="../elsewhere"), "damaged"),
    ],
)
def test_a_damaged_model_is_named(fitted, tmp_path, damage, message):
    fitted.save(tmp_path / "model")
    damage(tmp_path / "model")
    with pytest.raises(HoldfastError, match=message):
        load(tmp_path / "model")


@pytest.mark.parametrize(
    ("pool_type", "races"),
    [
        pytest.param(ThreadPoolExecutor, 10, id="threads"),
        pytest.param(ThreadPoolExecutor, 100, id="100 in threads", marks=pytest.mark.slow),
        pytest.param(PROCESSES, 100, id="100 in processes", marks=pytest.mark.slow),
    ],
)
def test_races_of_two_saves_and_a_load_leave_a_whole_model(fitted, tmp_path, pool_type, races):
    rival = InvariantClassifier(trials=1, steps=5).fit(TABLE[["signal"]], TABLE.y)
    rival.save(tmp_path)
    with pool_type(3) as pool:
        for _ in range(races):
            for job in [pool.submit(act, tmp_path) for act in (load, fitted.save, rival.save)]:
                job.result()
            assert load(tmp_path).chosen_ in (fitted.chosen_, rival.chosen_)
            assert len(list(tmp_path.iterdir())) == 2


def test_a_load_that_a_save_overtakes_gives_the_new_model(fitted, other, tmp_path, monkeypatch):
    fitted.save(tmp_path)
    read_bytes, saves = Path.read_bytes, [other.save]

    def overtaken(path):
        if path.suffix == ".safetensors" and saves:
            saves.pop()(tmp_path)
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", overtaken)
    assert load(tmp_path).chosen_ == other.chosen_


def first_of_kind(model, kind):
    return next(column for column in model["encoder"]["columns"] if column["kind"] == kind)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("version-1-categories", lambda m: first_of_kind(m, "category")["values"].append("new")),
        ("version-1-categories", lambda m: first_of_kind(m, "category")["values"].pop()),
        ("version-1-trees", lambda m: m["encoder"]["columns"].pop()),
        ("version-1", lambda m: m["encoder"]["columns"].pop(0)),
        ("version-1", lambda m: first_of_kind(m, "text")["words"]["idf"].pop()),
        ("version-1", lambda m: first_of_kind(m, "date").update(format="%Q")),
        ("version-1", lambda m: m["classes"].pop()),
        ("version-1", lambda m: m["classes"].reverse()),
        ("version-1", lambda m: m.update(class_type="klingon")),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(name, change, tmp_path):
    shutil.copytree(SAVED / name, tmp_path, dirs_exist_ok=True)
    manifest = json.loads((tmp_path / "model.json").read_text())
    change(manifest["model"])
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(HoldfastError, match="is damaged"):
        load(tmp_path)


def test_a_changed_number_is_refused_and_a_new_layout_is_not(fitted, tmp_path):
    fitted.save(tmp_path)
    manifest = json.loads((path := tmp_path / "model.json").read_text())
    path.write_text(json.dumps(manifest, sort_keys=True).replace(".0,", ","))
    np.testing.assert_array_equal(load(tmp_path).predict_proba(TABLE), fitted.predict_proba(TABLE))
    first_of_kind(manifest["model"], "number")["centre"] += 1
    path.write_text(json.dumps(manifest))
    with pytest.raises(HoldfastError, match=r"damaged: model\.json has changed"):
        load(tmp_path)


def test_saving_overwrites_nothing_that_is_not_a_model(fitted, tmp_path):
    path = tmp_path / "model.json"
    path.write_text('{"mine": 1}')
    for place, message in [(tmp_path, "not a holdfast model"), (path, "is a file")]:
        with pytest.raises(HoldfastError, match=message):
            fitted.save(place)
    assert path.read_text() == '{"mine": 1}'


def records_in(value, place=()):
    """The places of all records. Mappings that are keyed by the user's own names are none."""
    if isinstance(value, dict) and place[-1:] not in [("setting",), ("by_env",), ("parameters",)]:
        if place[-1:] != ("baselines",):
            yield place
        for key, inner in value.items():
            yield from records_in(inner, (*place, key))
    elif isinstance(value, list):
        for number, inner in enumerate(value[:6]):
            yield from records_in(inner, (*place, number))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["version-1", "version-1-regression", "version-2-regression"])
def test_an_unknown_field_is_refused_wherever_it_stands(name, tmp_path):
    shutil.copytree(SAVED / name, tmp_path, dirs_exist_ok=True)
    text = (tmp_path / "model.json").read_text()
    # One of each kind.
    places = {tuple(k for k in p if isinstance(k, str)): p for p in records_in(json.loads(text))}
    assert len(places) > 15
    for place in places.values():
        record = manifest = json.loads(text)
        for key in place:
            record = record[key]
        record["threshold"] = 0.3
        (tmp_path / "model.json").write_text(json.dumps(manifest))
        with pytest.raises(HoldfastError, match=r"'threshold'.*Upgrade|damaged"):
            load(tmp_path)
        if len(place) < 4:
            with pytest.raises(HoldfastError, match=r"field 'threshold'.*Upgrade"):
                load(tmp_path)
