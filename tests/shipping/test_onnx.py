"""The ONNX file, run by onnxruntime, against holdfast's own predictions and pandas' calendar."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from samples import tied_texts
from scipy import sparse

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor, load
from holdfast.errors import quietly
from holdfast.export.dates import date_parts
from holdfast.export.graph import Graph
from holdfast.features.date_column import DateColumn
from holdfast.model.predictors import Binned, DenseNetwork, Rescaled
from holdfast.tables.dates import ISO, to_dates

SAVED = Path(__file__).parents[1] / "saved_models"
BRIEF = {"trials": 1, "steps": 20}


def shops(rows, seed=0):
    """Every kind of column, with blanks in some, and each bears on the label."""
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(40_000, size=rows), "h")
    size, town, colour = rng.lognormal(size=rows), *rng.integers([[80], [3]], size=(2, rows))
    age = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(40, 10, rows))
    score = np.log(size) + np.isnan(age) + town % 2 + colour + day.day_of_week / 3 + day.month / 6
    table = pd.DataFrame(
        {
            "size": size,
            "age": age,
            "fixed": 7.0,
            "town": [f"t{number}" for number in town],
            "colour": np.array(["red", "Grün", None])[colour],
            "member": rng.choice(["yes", "no"], rows),
            "opened": day.strftime("%Y-%m-%dT%H:%M:%S"),
            "lamp": rng.choice(["dim", "lit"], rows),
        }
    )
    return table, pd.Series(score + rng.normal(size=rows), name="y")


def spoiled(table, seed=0):
    rng = np.random.default_rng(seed)
    table = table.mask(rng.random(table.shape) < 0.15)
    table.loc[::7, ["town", "colour", "member"]] = ["Atlantis", " RED ", "Y"]
    table.loc[::11, ["size", "age", "fixed", "colour"]] = [1e200, -1e9, -3.0, "n/a"]
    return table


def session_of(model, path, coverage=None):
    model.to_onnx(path, coverage)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options)


def feed(session, table):
    def typed(column, kind):
        if kind == "tensor(double)":
            return column.to_numpy(float)
        return column.astype("string").fillna("").to_numpy(object)

    return {own.name: typed(table[own.name], own.type) for own in session.get_inputs()}


def assert_agrees(model, session, table):
    found = session.run(None, feed(session, table))
    with quietly():
        if isinstance(model, InvariantRegressor):
            np.testing.assert_allclose(found[0], model.predict(table), atol=1e-5, rtol=0)
        else:
            np.testing.assert_allclose(found[1], model.predict_proba(table), atol=1e-5, rtol=0)
            assert found[0].tolist() == model.predict(table).tolist()


def with_chosen(model, **changes):
    inner = model._model
    outcome = replace(inner.outcome, chosen=replace(inner.outcome.chosen, **changes))
    return type(model)()._adopt(replace(model._stored, model=replace(inner, outcome=outcome)))


def blend(estimator, labels, **options):
    """Trees at two checkpoints, and networks of every shape, whatever a search would choose."""
    table, rng = shops(600)[0], np.random.default_rng(0)
    with quietly():
        model = estimator(algorithm="trees", drop="lamp", **BRIEF, **options).fit(table, labels)
    [trees, *_], outputs = (
        model._model.outcome.chosen.members,
        len(model._model.outcome.chosen.prior),
    )
    basic, full = model._model.encoder.widths("scaled")

    def network(*sizes, bounded=False):
        weights = [rng.normal(0, 0.3, s).astype("f") for s in pairwise(sizes)]
        biases = [rng.normal(size=size).astype("f") for size in sizes[1:]]
        return DenseNetwork(np.arange(sizes[0]), tuple(weights), tuple(biases), bounded)

    groups = [
        trees.predictors,
        trees.predictors[:1],
        [network(basic, outputs), network(full, outputs)],
        [network(basic, 8, 5, outputs), network(basic, 8, 5, outputs)],
        [network(full, 6, outputs, bounded=True), network(full, 6, outputs)],
    ]
    if outputs == 1:
        means = np.array([-1, 0.2, 2], "f")
        binned = [Binned(network(basic, 3), means), Binned(network(basic, 4, 3), means)]
        groups.append([Rescaled(inner, 1.1, 0.3) for inner in binned])
    shares = rng.dirichlet(np.ones(len(groups)) * 5)
    members = [
        replace(trees, predictors=own, share=share, scale=0.5 + share)
        for own, share in zip(groups, shares, strict=True)
    ]
    return with_chosen(model, members=members, class_bias=rng.normal(0, 0.2, outputs).tolist())


@pytest.fixture(scope="module")
def binary():
    return blend(InvariantClassifier, shops(600)[1] > 5, miss_cost=3)


@pytest.fixture(scope="module")
def served(binary, tmp_path_factory):
    return session_of(binary, tmp_path_factory.mktemp("onnx") / "model.onnx")


@pytest.mark.parametrize("mixes", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_blend_of_every_kind_of_classifier_agrees(binary, classes, mixes, tmp_path):
    labels = pd.qcut(shops(600)[1], 3, ["low", "mid", "high"]).astype(str)
    model = binary if classes == 2 else blend(InvariantClassifier, labels)
    model = with_chosen(model, mixes_probabilities=mixes)
    assert_agrees(model, session_of(model, tmp_path / "m.onnx"), spoiled(shops(400, 1)[0]))


def test_a_blend_of_every_kind_of_regressor_agrees(tmp_path):
    model = blend(InvariantRegressor, shops(600)[1], metric="mae")
    session = session_of(model, tmp_path / "m.onnx")
    assert [output.name for output in session.get_outputs()] == ["prediction"]
    assert_agrees(model, session, spoiled(shops(400, 1)[0]))


def test_an_adapted_model_agrees(binary, tmp_path):
    table = shops(300, 2)[0]
    with quietly():
        adapted = binary.adapt(table, table.member == "yes")
    assert adapted.method == "corrected"
    assert_agrees(adapted.model, session_of(adapted.model, tmp_path / "m.onnx"), spoiled(table))


@pytest.mark.parametrize("kind", ["classes", "adapted", "regression"])
def test_sets_and_intervals_agree(binary, kind, tmp_path):
    (table, score), new = shops(900), spoiled(shops(300, 1)[0])
    with quietly():
        model = binary.adapt(table, table.member == "yes").model if kind == "adapted" else binary
        if kind == "regression":
            noise = np.random.default_rng(0).normal(size=900) * (table.member == "yes")
            model = InvariantRegressor(**BRIEF).fit(table, score + 4 * noise)
            assert model._model.conformal.noise is not None
        expected = model._sets(new, 0.8)
    session = session_of(model, tmp_path / "m.onnx", 0.8)
    names = ["low", "high"] if kind == "regression" else ["in_set"]
    np.testing.assert_allclose(
        np.column_stack(session.run(names, feed(session, new))), expected, atol=1e-3
    )


@pytest.mark.parametrize("objective", ["binary", "poisson"])
def test_a_users_lightgbm_agrees(objective, tmp_path):
    (table, score), options = shops(600), {"n_estimators": 10, "objective": objective, "n_jobs": 1}
    with quietly():
        if objective == "binary":
            model = InvariantClassifier(estimator=LGBMClassifier(**options), **BRIEF)
            model.fit(table, score > 5)
        else:
            model = InvariantRegressor(estimator=LGBMRegressor(**options), **BRIEF)
            model.fit(table, score.abs())
    assert_agrees(model, session_of(model, tmp_path / "m.onnx"), spoiled(shops(200, 1)[0]))


@settings(max_examples=25)
@given(
    st.lists(st.floats(allow_infinity=False), min_size=3, max_size=3),
    st.sampled_from(["t1", "T2", " t3  ", "  ", "", "NULL", "t80", "t1 t2", "0:t1", "ü"]),
    st.sampled_from(["yes", "NO", "true", "n", "", "maybe"]),
)
def test_any_one_row_agrees(binary, served, numbers, town, member):
    row = dict(zip(["size", "age", "fixed"], numbers, strict=True), town=town, member=member)
    assert_agrees(binary, served, pd.DataFrame([row | {"colour": "", "opened": "2020-02-29"}]))


def test_case_is_ignored_unless_training_told_values_apart_by_it(tmp_path):
    rng = np.random.default_rng(0)
    gene, drug = (
        rng.choice(["AA", "Aa", "aa"], 300),
        rng.choice(["W/Deadly mix", "Öl 😀", "x"], 300),
    )
    table = pd.DataFrame({"gene": pd.Categorical(gene), "drug": drug})
    model = InvariantClassifier(**BRIEF).fit(table, (gene == "Aa") | (drug != "x"))
    new = {"gene": ["AA", "Aa", "aa", "aA"], "drug": ["w/deadly Mix", "ÖL 😀", "öl 😀", "X"]}
    assert_agrees(model, session_of(model, tmp_path / "m.onnx"), pd.DataFrame(new))


@pytest.fixture(scope="module")
def coded(tmp_path_factory):
    values = ["Zürich", "Straße", "007", "12", "St.", "ǅ"]
    table = pd.DataFrame({"a": values * 20, "b": pd.Categorical(["AA", "Aa", "bee", None] * 30)})
    with quietly():
        model = InvariantClassifier(**BRIEF).fit(table, np.arange(120) % 12 % 5)
    return model, session_of(model, tmp_path_factory.mktemp("onnx") / "m.onnx")


@given(
    st.sampled_from(["Zürich", "Straße", "007", "7", "12", "St", "ǅ", "bee", "Aa", "null"]),
    st.lists(
        st.sampled_from(
            [
                str.upper,
                str.swapcase,
                partial(normalize, "NFD"),
                *(f"{{}}{end}".format for end in (".", ".0", ".00", ",0", "\t", "\xa0", " ")),
                lambda text: chr(ord(text[0]) + 0xFEE0) + text[1:] if text.isascii() else text,
            ]
        ),
        max_size=2,
    ),
)
@settings(max_examples=300)
def test_any_spelling_agrees_or_stops_the_run(coded, value, changes):
    for change in changes:
        value = change(value)
    for row in ({"a": value, "b": "AA"}, {"a": "12", "b": value}):
        try:
            assert_agrees(*coded, pd.DataFrame([row]))
        except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
            assert changes or row["b"] == value


def test_usual_spellings_and_new_values_do_not_stop_it(coded):
    values = [normalize("NFD", "Zürich"), "ZÜRICH", "STRASSE", "7", "Tromsø", "東京", "01234"]
    assert_agrees(*coded, pd.DataFrame({"a": values, "b": "wasp"}))


def test_no_rows_give_no_rows_and_uneven_inputs_stop_the_run(served):
    inputs = feed(served, shops(3)[0])
    found = served.run(None, {name: values[:0] for name, values in inputs.items()})
    assert [array.shape for array in found] == [(0,), (0, 2)]
    with pytest.raises(Exception, match="give each input every row"):
        served.run(None, inputs | {"size": np.ones(6)})


@pytest.mark.parametrize("text", ["31/01/2024", "2023-02-29", "2024-13-01", "2024-01-31T25:00"])
def test_a_date_that_is_not_iso_stops_the_run_and_names_the_column(served, text):
    with pytest.raises(Exception, match="opened must be a date like 2024-01-31"):
        served.run(None, feed(served, shops(1)[0].assign(opened=text)))


@pytest.mark.parametrize("clock", ["none", "offset", "zone", "format 1"])
def test_dates_have_the_parts_that_pandas_gives(clock):
    trained = pd.Series(pd.date_range("2020-01-01", periods=50, freq="7h"), name="day")
    zone = {"offset": "+05:30", "zone": "America/New_York"}.get(clock)
    column = DateColumn.fit(trained.dt.tz_localize(zone), ISO)
    column = replace(column, clock=None) if clock == "format 1" else column
    graph = Graph()
    graph.input("day", str, "")
    graph.output("parts", date_parts(graph, column), float, 5)
    session = onnxruntime.InferenceSession(graph.model("dates", {}).SerializeToString())

    rng, (first, last) = np.random.default_rng(0), (0, 4e9) if clock == "zone" else (-8e9, 8e9)
    moments = pd.to_datetime(rng.integers(first, last, 300), unit="s")
    edges = pd.to_datetime([f"{y}-{d}" for y in (2000, 2023, 2024) for d in ("02-28", "12-31")])
    moments = moments.append([edges, edges + pd.Timedelta("1D"), edges + pd.Timedelta("2D")])
    for form in ["", " %H:%M", "T%H:%M:%S.25", "T%H:%M:%SZ", " %H:%M+11:00", "T%H:%M:%S-03:30"]:
        texts = moments.strftime(f"%Y-%m-%d{form}")
        times = pd.to_datetime(texts, format="ISO8601")
        if times.tz is not None and clock != "none":
            times = times.tz_convert(zone or "UTC")
        times = times.tz_localize(None)
        angle = 2 * np.pi * times.day_of_year / 365.25
        seconds = (times - pd.Timestamp(0)).total_seconds()
        expected = np.c_[seconds, np.sin(angle), np.cos(angle), times.day_of_week, times.hour]
        [found] = session.run(None, {"day": np.array([*texts, "", "NaT"], object)})
        np.testing.assert_array_equal(found, np.vstack([expected, np.full((2, 5), np.nan)]))


def test_the_graph_does_not_grow_with_the_columns_or_the_members(binary, tmp_path):
    def operators(model):
        model.to_onnx(tmp_path / "m.onnx")
        return [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node]

    members = binary._model.outcome.chosen.members
    assert operators(with_chosen(binary, members=members * 3)) == operators(binary)
    assert operators(binary).count("TreeEnsemble") == 1
    numbers = np.random.default_rng(0).normal(size=(100, 40))
    narrow, wide = (
        InvariantClassifier(algorithm="trees", **BRIEF).fit(X, X[:, 0] > 0)
        for X in (numbers[:, :2], numbers)
    )
    assert operators(narrow) == operators(wide)


@pytest.mark.parametrize("folder", sorted(SAVED.iterdir()), ids=lambda folder: folder.name)
def test_a_saved_model_of_any_version_predicts_what_its_release_did(folder, holdfast):
    rows, run = pd.read_csv(folder / "rows.csv"), holdfast(f"onnx {folder} --out m.onnx --json")
    if "text" in load(folder)._model.encoder.kinds.values():
        assert (run.status, "reads text or images from 'note'" in run.err) == (2, True)
        return
    session = onnxruntime.InferenceSession("m.onnx")
    assert json.loads(run.out)["inputs"] == {i.name: i.type[7:-1] for i in session.get_inputs()}
    # The file takes numbers and ISO dates, where these rows may have commas and the day first.
    for column in load(folder)._model.encoder.columns:
        if column.kind == "number":
            rows[column.name] = column.read(rows[column.name])
        elif column.kind == "date" and column.format != ISO:
            rows[column.name] = to_dates(rows[column.name], column.format).dt.strftime("%Y-%m-%d")
    found = session.run(None, feed(session, rows))[-1]
    np.testing.assert_allclose(found if found.ndim == 1 else found[:, 1], rows.expected, rtol=1e-5)


def test_the_file_runs_where_holdfast_cannot_be_imported(fitted, tmp_path):
    fitted.to_onnx(tmp_path / "m.onnx")
    script = (
        "import sys; sys.modules.update(holdfast=None, onnx=None, lightgbm=None, pandas=None)\n"
        "import numpy, onnxruntime\n"
        "feed = {'signal': numpy.array([-1.0, 3.0]), 'glare': numpy.array([0.0, 1.0])}\n"
        "print(*onnxruntime.InferenceSession('m.onnx').run(['prediction'], feed)[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split() == [
        b"a",
        b"b",
    ]


def test_what_no_file_can_hold_is_refused_with_a_remedy(fitted, tmp_path):
    texts, path = tied_texts(60), tmp_path / "m.onnx"
    numbers = pd.DataFrame({"prediction": np.arange(60.0) % 7})
    for X, options, message in [
        (texts[["text"]], {"text": "text"}, "reads text or images from 'text'. Serve it"),
        (sparse.csr_array(numbers), {}, "sparse matrix. Fit it on a table"),
        (numbers, {}, "cannot be called 'prediction'. Rename"),
    ]:
        with pytest.raises(HoldfastError, match=message):
            InvariantClassifier(**BRIEF, **options).fit(X, texts.y).to_onnx(path)
    with pytest.raises(HoldfastError, match=r"must end in \.onnx"):
        fitted.to_onnx(tmp_path / "train.csv")
    assert not [*tmp_path.iterdir()]
    path.mkdir()
    with pytest.raises(HoldfastError, match="Cannot write"):
        fitted.to_onnx(path)


@pytest.fixture(scope="module")
def continental(tmp_path_factory):
    """A model of day-first dates and decimal commas, and its ONNX file."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2023-01-01", periods=365)
    amounts = rng.uniform(0.5, 2500, 365)
    table = pd.DataFrame(
        {
            "day": days.strftime("%d/%m/%Y"),
            "amount": [f"{n:.1f}".replace(".", ",") for n in amounts],
        }
    )
    with quietly():
        model = InvariantClassifier(**BRIEF).fit(table, (days.month > 6) ^ (amounts > 900))
    return model, session_of(model, tmp_path_factory.mktemp("onnx") / "m.onnx")


# Each spelling with what it means after that training, or None where it contradicts it.
DAYS = {
    "02/11/2023": "2023-11-02",
    "13/04/2023": "2023-04-13",
    "2023-02-11": "2023-02-11",
    "4 Feb 2023": "2023-02-04",
    "04/13/2023": None,
}
AMOUNTS = {"1,234": 1.234, "1.234": 1234, "7,5": 7.5, "880": 880, "1.200,5": 1200.5, "7.5": 7.5}


@settings(max_examples=40)
@given(st.lists(st.tuples(*map(st.sampled_from, ([*DAYS], [*AMOUNTS]))), min_size=1, max_size=4))
def test_a_rows_prediction_depends_on_neither_its_batch_nor_its_path(continental, rows):
    (model, session), (day, amount) = continental, rows[0]
    batch = pd.DataFrame(rows, columns=["day", "amount"])
    try:
        with quietly():
            found = model.predict_proba(batch)[0]
    except HoldfastError:
        assert "04/13/2023" in {*batch.day} or "7.5" in {*batch.amount}
        return
    meant = pd.DataFrame({"day": [DAYS[day]], "amount": [AMOUNTS[amount]]})
    np.testing.assert_allclose(found, session.run(None, feed(session, meant))[1][0], atol=1e-5)
    with quietly():
        np.testing.assert_allclose(found, model.predict_proba({"day": day, "amount": amount})[0])
        [reason] = model.explain(pd.concat([batch] * 10), rows=0).reasons["prediction"].unique()
    assert str(reason) == str(model.classes_[found.argmax()])
