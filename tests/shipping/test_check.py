import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patients import patients
from samples import QUICK, tied_table, tied_texts
from scipy import sparse, stats

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor, load
from holdfast.errors import quietly
from holdfast.features.number_column import NumberColumn
from holdfast.model.reference import Backtest
from holdfast.monitoring.profiles import fit_profile, gap, restored
from holdfast.monitoring.reference import margin

SAVED = Path(__file__).parents[1] / "saved_models"
NEW = patients(600, seed=1)


def found(result):
    return list(zip(result.problems.column, result.problems.kind, strict=True))


def accuracy(model, table):
    return np.mean(model.predict(table) == table.ill)


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"pulse": NEW.pulse / 60}, "unit", "about 1/59"),
        ({"fever": NEW.fever + 273.15}, "range", "its unit and its zero"),
        ({"fever": np.nan}, "blanks", "missing in 100% of rows"),
        ({"fever": NEW.fever.mask(NEW.index % 3 == 0)}, "blanks", "missing in 33% of rows"),
        ({"pulse": 0.0}, "constant", "is 0 in 100% of rows"),
        ({"pulse": 9999999.0}, "constant", "is 9999999 in"),
        ({"pulse": NEW.pulse * 2000}, "unit", "about 20"),
        ({"cough": NEW.cough.replace("wet", "productive")}, "unseen", "'productive'"),
        ({"smoker": NEW.smoker + 1}, "unseen", "such as 2"),
        ({"fever": NEW.fever + 0.4}, "drift", "median is 37.5"),
        ({"smoker": 1 - NEW.smoker}, "relation", "no longer goes with"),
        ({"pulse": NEW.pulse.astype(object).mask(NEW.index == 9, "fast")}, "unreadable", "'fast'"),
    ],
)
def test_a_fault_is_named_with_its_cause(clinic, changes, kind, words):
    result = clinic.check(NEW.assign(**changes))
    assert found(result) == [(*changes, kind)]
    assert words in result.problems.message[0]


def test_swapped_and_missing_columns_are_named(clinic):
    swapped = clinic.check(NEW.assign(fever=NEW.pulse, pulse=NEW.fever))
    assert sorted(found(swapped)) == [("fever", "swapped"), ("pulse", "swapped")]
    missing = clinic.check(NEW.drop(columns="cough"))
    assert (found(missing), missing.accuracy_estimate) == ([("cough", "missing")], None)


@settings(max_examples=10)
@given(st.sampled_from([20, 100, 500]), st.integers(1, 10**6))
def test_fresh_rows_raise_no_alarm(clinic, rows, seed):
    assert found(clinic.check(patients(rows, seed=seed))) == []


def test_a_change_that_any_test_would_flag_counts_only_if_it_moves_predictions(clinic):
    table = patients(50_000, seed=2)
    table = table.assign(shoe=table.shoe + 0.5, fever=table.fever + 0.02)
    assert stats.ks_2samp(table.shoe, patients(4000).shoe).pvalue < 1e-9
    assert found(clinic.check(table)) == []


@pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")
def test_problems_are_ranked_by_the_decisions_that_they_really_change(clinic):
    faults = {"fever": NEW.fever + 0.25, "pulse": NEW.pulse * 60}
    problems = clinic.check(NEW.assign(**faults)).problems
    assert list(problems.column) == ["pulse", "fever"]
    for name, changed in zip(problems.column, problems.decisions_changed, strict=True):
        truth = np.mean(clinic.predict(NEW.assign(**{name: faults[name]})) != clinic.predict(NEW))
        assert changed == pytest.approx(truth, abs=0.03)


@pytest.mark.filterwarnings("ignore::holdfast.errors.HoldfastWarning")
@pytest.mark.parametrize(
    "table",
    [
        patients(3000, seed=3),
        patients(3000, share=0.8, seed=3),
        patients(3000, seed=3).eval("pulse = pulse * 60"),
    ],
    ids=["as trained", "other shares", "another unit"],
)
def test_the_estimate_follows_the_true_accuracy(clinic, table):
    result, truth = clinic.check(table.drop(columns="ill")), accuracy(clinic, table)
    assert result.accuracy_interval[0] < truth < result.accuracy_interval[1]
    assert result.accuracy_estimate == pytest.approx(truth, abs=0.025)
    assert result.predicted.now[True] == clinic.predict(table).mean()


def test_confidence_that_comes_from_drift_is_not_taken_for_accuracy(clinic):
    table = patients(3000, seed=3).eval("pulse = pulse - 14")
    result, sureness = clinic.check(table), clinic.predict_proba(table).max(axis=1).mean()
    assert sureness > result.fit_estimate > accuracy(clinic, table)
    assert result.accuracy_estimate < sureness - 0.01


def test_new_shares_and_a_new_tie_are_named_in_place_of_the_columns_they_move(clinic, fitted):
    result = clinic.check(patients(2000, share=0.7, seed=1))
    assert found(result) == [("ill", "class-share")]
    assert "in training was 30%" in result.problems.message[0]
    reversed_tie = tied_table(2000, agreement=0.1, seed=1)
    assert found(fitted.check(reversed_tie[["signal", "glare"]])) == [("lamp", "tie")]


def test_labels_are_not_read_and_the_result_says_what_that_hides(clinic):
    result, flipped = clinic.check(NEW), clinic.check(NEW.assign(ill=~NEW.ill))
    assert result.accuracy_interval == flipped.accuracy_interval
    assert "No check without labels can see" in result.limits


@pytest.mark.parametrize("spread", [0.01, 0.05])
def test_the_interval_covers_a_new_site_as_often_as_it_says(spread):
    rng, hits, halves = np.random.default_rng(0), [], []
    for _ in range(300):
        *past, new = rng.binomial(1000, rng.normal(0.8, spread, 13)) / 1000
        claimed = np.mean(past)
        halves.append(margin(claimed, 1000, [Backtest(1000, claimed, own) for own in past], 0))
        hits.append(abs(new - claimed) < halves[-1])
    assert 0.85 < np.mean(hits) < 0.99
    assert np.mean(halves) < 2.2 * np.hypot(spread, 0.013)


@settings(max_examples=20)
@given(st.floats(1.5, 100), st.integers(0, 100))
def test_a_gap_is_the_statistic_of_kolmogorov_and_restoring_undoes_a_unit(factor, seed):
    rng = np.random.default_rng(seed)
    old, new = rng.gamma(3, size=(2, 3000))
    profile = fit_profile(NumberColumn.of("x", old, curved=False), old, 1.0)
    own = gap(profile, len(old), new * factor)
    assert own.values == pytest.approx(stats.ks_2samp(old, new * factor).statistic, abs=0.01)
    assert np.median(abs(restored(profile, new * factor, own, rng) / new - 1)) < 0.04
    assert not any(gap(profile, len(old), new))


def test_regressions_texts_and_sparse_matrices_are_checked():
    table, texts = patients(600), tied_texts(300)
    regressor = InvariantRegressor(**QUICK).fit(table[["pulse", "cough"]], table.fever)
    result = regressor.check(NEW.assign(pulse=NEW.pulse * 60))
    assert (found(result), result.accuracy_estimate) == ([("pulse", "unit")], None)
    reader = InvariantClassifier(text="text", trials=1, steps=30).fit(texts[["text"]], texts.y)
    assert found(reader.check(tied_texts(300, seed=1))) == []
    assert found(reader.check(texts.assign(text=""))) == [("text", "blanks")]
    matrix = sparse.csr_array(pd.get_dummies(table.cough, dtype=float))
    assert InvariantClassifier(**QUICK).fit(matrix, table.ill).check(matrix).accuracy_estimate > 0.7


def test_the_command_gives_json_and_a_strict_status(clinic, holdfast):
    clinic.save("model")
    NEW.to_csv("good.csv", index=False)
    NEW.assign(pulse=NEW.pulse * 60).to_csv("bad.csv", index=False)
    NEW[:0].to_csv("empty.csv", index=False)
    lines = ["good.csv --strict", "bad.csv", "bad.csv --strict --json", "empty.csv --strict"]
    runs = [holdfast(f"check model {line}") for line in lines]
    assert [run.status for run in runs] == [0, 0, 1, 2]
    assert runs[0].out.startswith("No problem found in 600 rows")
    printed, result = json.loads(runs[2].out), clinic.check(pd.read_csv("bad.csv"))
    assert [(p["column"], p["kind"]) for p in printed["problems"]] == [("pulse", "unit")]
    assert printed["accuracy_interval"] == pytest.approx(result.accuracy_interval)


def test_the_page_keeps_the_users_text_as_text(clinic, tmp_path):
    clinic.check(NEW.assign(cough="<script>alert(1)</script>"), report=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert ("&lt;script&gt;alert(1)" in page, "<script" in page) == (True, False)
    with pytest.raises(HoldfastError, match=r"must end in \.html"):
        clinic.check(NEW, report=tmp_path / "rows.csv")


@pytest.mark.parametrize("folder", sorted(SAVED.glob("version-1*")), ids=lambda folder: folder.name)
def test_a_model_of_the_first_release_asks_for_a_new_fit(folder):
    model, rows = load(folder), pd.read_csv(folder / "rows.csv")
    for method in (model.check, model.adapt):
        with pytest.raises(HoldfastError, match="A new fit is needed"):
            method(rows)


def test_an_adapted_model_is_warned_when_the_shares_move_back(clinic):
    adapted = clinic.adapt(patients(2000, share=0.8, seed=1)).model
    for rows in (5, 30, 2000):
        assert found(adapted.check(patients(rows, share=0.8, seed=2))) == []
    result = adapted.check(NEW)
    assert found(result) == [("ill", "class-share")]
    assert "Use the model that fit wrote" in result.problems.message[0]


def test_a_model_adapted_with_labels_is_not_sent_to_adapt_without(clinic):
    flipped = clinic.adapt(NEW, ~NEW.ill).model
    [message] = flipped.check(patients(2000, share=0.8, seed=1)).problems.message
    assert "adapted with labels" in message


def test_an_unreadable_attribute_does_not_stop_the_check():
    table = tied_table(600).assign(age=lambda rows: 40 + 3 * rows.glare).drop(columns="lamp")
    table["age"] += np.random.default_rng(0).normal(0, 8, 600)
    model = InvariantClassifier({"age": "selected"}, keep="age", trials=1, steps=20)
    model.fit(table, table.y)
    assert model._model.outcome.reference.cells.values
    assert found(model.check(table.assign(age="old"))) == [("age", "unreadable")]


def test_codes_that_only_change_in_frequency_keep_their_unit(shared_data):
    train, test = (
        pd.read_csv(shared_data / "tasks" / "heart" / f"{n}.csv") for n in ("train", "test")
    )
    with quietly():
        model = InvariantClassifier(env="hospital", trials=2).fit(train, train.disease)
        assert "unit" not in {*model.check(test).problems.kind}
