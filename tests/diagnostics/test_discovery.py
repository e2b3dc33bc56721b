import json
import re
import shlex
from pathlib import Path

import hidden_tasks
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import tied_table, tied_texts
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from holdfast import HoldfastError, discover
from holdfast.diagnostics.discovery.search import stratified_auc
from holdfast.diagnostics.discovery.splits import find_clusters


def first_groups(found, table):
    return found.assign(table)[found.attributes.column[0]]


def test_a_hidden_attribute_is_found_priced_and_given_to_new_rows():
    train, new = tied_table(1500), tied_table(300, 0.1, seed=1)
    found = discover(train.drop(columns="lamp"), train.y)
    assert adjusted_rand_score(first_groups(found, new.drop(columns="y")), new.lamp) == 1
    first = found.attributes.iloc[0]
    assert first.description.startswith("A: glare averages")
    assert first.tie == pytest.approx(0.8, abs=0.04)
    # The best rules score 0.93 with the lamp and Phi(1) without it.
    assert [first.plain_accuracy, first.accuracy] == pytest.approx([0.93, 0.841], abs=0.035)
    assert first.cost_low < first.plain_accuracy - first.accuracy < first.cost_high
    assert first.worst_group > first.plain_worst_group


def test_each_of_several_classes_may_have_its_own_group():
    table = tied_table(1500, classes=3)
    lamps = pd.get_dummies(table.lamp) + np.random.default_rng(0).normal(0, 0.1, (1500, 3))
    rows = lamps.assign(signal=table.signal / 2 + np.random.default_rng(1).normal(size=1500))
    assert adjusted_rand_score(first_groups(discover(rows, table.y), rows), table.lamp) > 0.98


def test_a_group_of_categories_is_found_and_a_lone_one_is_not():
    table, rng = tied_table(1000), np.random.default_rng(0)
    rows = table[["signal", "lamp"]]
    assert not discover(rows, table.y).proposals
    rows = rows.assign(shade=table.lamp.where(rng.random(1000) < 0.9, "blue"))
    assert adjusted_rand_score(first_groups(discover(rows, table.y), rows), table.lamp) > 0.8


def test_no_rows_own_label_moves_its_group():
    table = tied_texts(1500)
    flipped = table.y.where(table.index % 12 > 0, table.y.map({"no": "yes", "yes": "no"}))
    rows = table[["text"]]
    groups = [first_groups(discover(rows, y, text="text"), rows) for y in (table.y, flipped)]
    assert adjusted_rand_score(*groups) == 1
    assert adjusted_rand_score(groups[0], table.topic) == 1


def alarms(kind, flipped, seeds):
    tables = (hidden_tasks.homogeneous(kind, seed, 600, flipped) for seed in seeds)
    text = "text" if kind is hidden_tasks.texts else None
    return sum(bool(discover(*table, text=text).proposals) for table in tables)


@pytest.mark.parametrize("kind", hidden_tasks.HOMOGENEOUS)
def test_one_population_with_flipped_labels_gets_no_proposal(kind):
    assert alarms(kind, 0.2, [0]) == 0


def test_a_gap_that_many_columns_have_by_chance_is_no_group():
    assert not list(find_clusters(np.random.default_rng(0).normal(size=(1400, 32))))


@pytest.mark.slow
@pytest.mark.parametrize("flipped", [0, 0.2])
@pytest.mark.parametrize("kind", hidden_tasks.HOMOGENEOUS)
def test_nor_does_it_in_19_runs_of_20(kind, flipped):
    assert alarms(kind, flipped, range(20)) <= 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label", "hidden", "options"),
    [
        ("census", "income", "sex", {"drop": "site"}),
        ("reviews", "sentiment", "source", {"text": "text"}),
    ],
)
def test_the_first_proposal_follows_the_real_attribute(shared_data, name, label, hidden, options):
    table = pd.read_csv(shared_data / "tasks" / name / "train.csv")
    rows = table.drop(columns=hidden)
    groups = first_groups(discover(rows, table[label], **options), rows)
    # Within each class, since the label alone follows it too.
    for _, some in pd.get_dummies(table[hidden]).iloc[:, 0].groupby(table[label]):
        assert abs(roc_auc_score(some, groups[some.index] == "A") - 0.5) > 0.2


@given(st.integers(0, 10**6))
def test_the_stratified_auc_of_one_stratum_is_the_usual_one(seed):
    rng = np.random.default_rng(seed)
    y, score = rng.permutation(40) % 2, rng.integers(8, size=40) / 8
    found, _ = stratified_auc(np.column_stack([1 - score, score]), y, 0 * y)
    assert found == pytest.approx(roc_auc_score(y, score))


def test_the_command_keeps_every_row_and_prints_a_fit_that_runs(holdfast):
    table = tied_texts(400).drop(columns="topic").assign(hidden_1="007")
    table.loc[3, "y"] = None
    table.to_csv("t.csv", index=False)
    line = "discover t.csv --label y --text text --drop hidden_1 --words SOUP,fork"
    found = json.loads(holdfast(f"{line} --json --out g.csv").out)
    written = pd.read_csv("g.csv", dtype=str)
    assert [entry["column"] for entry in found["attributes"]][:2] == ["has_soup", "hidden_2"]
    pd.testing.assert_frame_equal(written[table.columns], pd.read_csv("t.csv", dtype=str))
    assert (written.has_soup.eq("yes") == table.text.str.contains("soup|fork", case=False)).all()
    marks = {frozenset(group["marks"][:5]) for group in found["attributes"][1]["groups"]}
    assert frozenset(["soup", "waiter", "menu", "salad", "fork"]) in marks
    command = " ".join(shlex.split(found["command"])[1:])
    assert holdfast(f"{command} --trials 1 --steps 5").status == 0
    table[["text"]].tail(5).to_csv("new.csv", index=False)
    holdfast(f"{line} --apply new.csv --out n.csv")
    assert list(pd.read_csv("n.csv").hidden_2) == list(written.hidden_2.tail(5))


@pytest.mark.slow
def test_pictures_are_shown_and_their_paths_work_from_the_output(holdfast, tiny):
    table, rng = tied_table(300, 0.8), np.random.default_rng(0)
    for number, lamp in enumerate(table.lamp):
        colour = rng.normal((200, 40, 40) if lamp == "lit" else (40, 40, 200), 8).astype(int)
        Image.new("RGB", (8, 8), tuple(colour)).save(f"{number}.png")
    files = [f"{number}.png" for number in table.index]
    table[["signal", "y"]].assign(file=files).to_csv("t.csv", index=False)
    Path("out").mkdir()
    options = f"--image file --encoder {tiny('resnet')} --out out/g.csv --report p.html"
    assert "pictures such as" in holdfast(f"discover t.csv --label y {options}").out
    written = pd.read_csv("out/g.csv")
    assert adjusted_rand_score(written.hidden_1, table.lamp) == 1
    assert all((Path("out") / file).is_file() for file in written.file)
    assert Path("p.html").read_text().count("data:image/jpeg") >= 24


def test_a_numeric_label_and_a_page_whose_text_stays_text(tmp_path):
    table = tied_texts(300)
    rows = table[["text"]] + " <script>"
    price = (table.y == "yes") + np.random.default_rng(0).normal(0, 0.1, 300)
    page = tmp_path / "p.html"
    found = discover(rows, price.rename("<b>"), text="text", task="regression", report=page)
    assert adjusted_rand_score(first_groups(found, rows), table.topic) == 1
    assert "&lt;script&gt;" in page.read_text()
    assert "<script>" not in page.read_text()
    assert "<b>" not in page.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--words soup", "Name a column with --text"),
        ("--text text --words zebra", "No row has any of the words 'zebra'"),
        ("--text text --words ,", "as in horror,scary"),
        ("--text txt", "Did you mean 'text'"),
        ("--text text --out t.csv", "would overwrite"),
        ("--text text --apply t.csv", "--apply needs --out"),
        ("--text text --report t.csv", "must end in .html"),
    ],
)
def test_mistakes_are_named(holdfast, options, message):
    tied_texts(120).to_csv("t.csv", index=False)
    run = holdfast(f"discover t.csv --label y {options}")
    assert (run.status, message in run.err) == (2, True), run.err


def test_too_few_rows_are_refused():
    table = tied_table(50)
    with pytest.raises(HoldfastError, match="needs 100 labelled rows"):
        discover(table, table.y)


def test_large_numbers_are_described_in_full():
    table = tied_table(600).drop(columns="lamp")
    found = discover(table.assign(glare=1e6 + 1e4 * table.glare), table.y)
    assert re.match(r"A: glare averages \d{6,7} ", found.attributes.description[0])


def test_a_nearly_blank_column_does_not_describe_a_group():
    table = tied_table(600).drop(columns="lamp")
    found = discover(table.assign(scarce=table.glare.where(table.index < 6)), table.y)
    assert "scarce" not in found.attributes.description[0]


def test_a_name_in_place_of_the_labels_is_corrected():
    with pytest.raises(HoldfastError, match=r"Pass X\['y'\]"):
        discover(tied_table(100), "y")
