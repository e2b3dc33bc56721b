import json
from pathlib import Path

import hidden_tasks
import numpy as np
import pandas as pd
import pytest
from samples import QUICK, tied_table, tied_texts
from scipy import sparse
from scipy.special import logit

from holdfast import HoldfastError, InvariantClassifier, InvariantRegressor, load
from holdfast.diagnostics.explaining.probe import Encoded

SAVED = sorted((Path(__file__).parents[1] / "saved_models").iterdir())


@pytest.fixture(scope="module")
def worded():
    table = tied_texts(500).assign(shop=lambda rows: rows.index % 3)
    return table, InvariantClassifier({"topic": "selected"}, text="text", **QUICK).fit(
        table, table.y
    )


def test_the_true_columns_lead_and_the_proxy_falls():
    table = hidden_tasks.known_effects(2000, seed=0)
    model = InvariantClassifier({"lamp": "causal"}, env="site", **QUICK).fit(table, table.y)
    columns = model.explain(table, table.y).columns.set_index("column")
    assert list(columns.index[:3]) == ["strong", "medium", "weak"]
    assert columns.plain.idxmax() == "glare"
    assert columns.importance.glare < columns.plain.glare / 4
    assert list(columns.index[columns.changes.astype(bool)]) == ["glare"]
    assert model.explain(table).columns.changes.isna().all()


@pytest.mark.parametrize("algorithm", ["erm", "trees"])
def test_figures_match_those_from_predicting_every_swap(algorithm):
    table = tied_table(300, classes=3).assign(
        noise=lambda rows: rows.signal.mask(rows.index % 4 == 0)
    )
    model = InvariantClassifier(algorithm=algorithm, trials=1, steps=30).fit(table, table.y)
    rows = table.head(30)
    found, before = model.explain(rows, rows=[4]), model.predict_proba(rows)
    own, donor = np.indices((30, 30)).reshape(2, -1)
    said = before[4].argmax()
    for name, importance in found.columns.set_index("column").importance.items():
        after = model.predict_proba(rows.iloc[own].assign(**{name: rows[name].array[donor]}))
        moves = abs(after - before[own]).sum(axis=1)[own != donor] / 2
        assert importance == pytest.approx(moves.mean(), rel=0.1)
        effect = logit(before[4, said]) - logit(after[own == 4, said]).mean()
        assert found.reasons.set_index("column").effect[name] == pytest.approx(effect)
    assert set(found.reasons.prediction) == {model.predict(rows)[4]}


def test_words_of_the_label_lead_and_those_of_the_topic_fall(worded):
    table, model = worded
    found = model.explain(table, rows=[0])
    words = found.words.set_index("word")
    assert words["class"].head(4).to_dict() == {
        "good": "yes",
        "great": "yes",
        "bad": "no",
        "awful": "no",
    }
    assert words.weight.soup < words.plain.soup / 2
    assert list(found.columns.column) == ["text", "shop"]
    reason, row = found.reasons.iloc[0], table.head(1)
    without = row.assign(
        text=row.text.str.replace(rf"\b{reason.value}\b", "", case=False, regex=True)
    )
    odds = logit(model.predict_proba(pd.concat([row, without]))[:, int(reason.prediction == "yes")])
    assert reason.effect == pytest.approx(odds[0] - odds[1])


def test_a_regression_is_explained_in_its_units_and_over_time():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 2)), columns=["a", "b"])
    table["day"] = pd.date_range("2020-01-01", periods=800)
    price = 100 * table.a + 30 * table.b * np.where(table.index < 400, 1, -1)
    model = InvariantRegressor(time="day", algorithm="erm", trials=1).fit(table, price)
    found = model.explain(table, price)
    # Two standard normal draws differ by 2 / sqrt(pi) on average.
    assert found.columns.importance[0] == pytest.approx(200 / np.pi**0.5, rel=0.1)
    assert (list(found.columns.changes), found.changes_with) == ([False, True], ["day"])


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: folder.name)
def test_saved_models_of_every_version_are_explained(holdfast, folder):
    rows = pd.read_csv(folder / "rows.csv", dtype=str, keep_default_na=False)
    rows.sample(12, replace=True, random_state=0).to_csv("t.csv", index=False)
    found = json.loads(holdfast(f"explain {folder} t.csv --json --row 2").out)
    assert {line["column"] for line in found["columns"]} == set(load(folder)._model.encoder.names)
    assert found["columns"][0]["importance"] > 0
    assert {line["row"] for line in found["reasons"]} == {2}


def test_the_command_and_the_report_say_what_was_dropped(holdfast, worded):
    table, model = worded
    model.save("m")
    table.to_csv("t.csv", index=False)
    lines = {line.split()[0]: line for line in holdfast("explain m t.csv").out.splitlines() if line}
    assert ["less" in lines[word] for word in ("soup", "good")] == [True, False]
    holdfast("evaluate m t.csv --report p.html")
    chart = Path("p.html").read_text().partition('id="words"')[2].partition("</table>")[0]
    assert "soup <em>for no</em><small>holdfast relies on it less" in chart


def test_mistakes_are_named(holdfast, fitted):
    fitted.save("m")
    table = tied_table(20)
    table.to_csv("t.csv", index=False)
    table.head(3).to_csv("few.csv", index=False)
    table.drop(columns="glare").to_csv("less.csv", index=False)
    assert "has rows 1 to 20" in holdfast("explain m t.csv --row 21").err
    assert "needs 10, and has 3" in holdfast("explain m few.csv").err
    assert "no column 'glare'" in holdfast("explain m less.csv").err
    with pytest.raises(HoldfastError, match="positions from 0 to 19"):
        fitted.explain(table, rows=-1)
    matrix = sparse.csr_array(table[["signal"]])
    with pytest.raises(HoldfastError, match="not a sparse matrix"):
        InvariantClassifier(trials=1, steps=2).fit(matrix, table.y).explain(matrix, table.y)


@pytest.mark.parametrize("unit", [1e6, 1e-3])
def test_a_regressions_figures_can_be_read_in_any_unit(holdfast, unit):
    table = tied_texts(200).assign(price=lambda rows: unit * (1 + (rows.y == "yes")))
    model = InvariantRegressor(text="text", algorithm="erm", trials=1, steps=20)
    model.fit(table[["text"]], table.price).save("m")
    table.to_csv("t.csv", index=False)
    text = holdfast("explain m t.csv").out
    word = model.explain(table).words.iloc[0]
    [line] = [line.split() for line in text.splitlines() if line.startswith(f"  {word.word} ")]
    assert float(line[3].replace(",", "")) == pytest.approx(word.weight, rel=1e-3)
    assert "e+" not in text


def test_a_words_rows_are_counted_beyond_those_that_were_tried(worded, monkeypatch):
    table, model = worded
    monkeypatch.setattr("holdfast.diagnostics.explaining.probe._BUDGET", 1000)
    rows = model.explain(table).words.set_index("word").rows
    assert rows.good == table.text.str.contains(r"\bgood\b", case=False).sum()


def test_a_wide_table_is_explained_in_as_many_swaps_and_its_one_useful_column_found(monkeypatch):
    monkeypatch.setattr("holdfast.diagnostics.explaining.probe._MOST_ALONE", 8)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 60))).add_prefix("c")
    model = InvariantClassifier(trials=1, steps=40).fit(X, X.c41 + X.c7 / 9 > 0)
    swapped, swaps = Encoded.swapped, []
    monkeypatch.setattr(Encoded, "swapped", lambda *given: swaps.append(1) or swapped(*given))
    assert (model.explain(X).columns.column[0], len(swaps)) == ("c41", 16)
