import io
import json
from pathlib import Path

import pandas as pd
import pytest
import typer
from samples import tied_table

from holdfast.cli.help import HELP
from holdfast.cli.main import app
from holdfast.tables.reading import read_table

TABLE = tied_table(400)
FIT = "fit train.csv --label y --shift lamp=selected --env site --trials 3 --steps 60 --out model"


@pytest.fixture(autouse=True)
def files(holdfast, fitted):
    TABLE.to_csv("train.csv", index=False)
    fitted.save("saved")


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"prediction": str})


def test_fit_predict_and_evaluate_agree(holdfast):
    fit = holdfast(f"{FIT} --json")
    found = json.loads(fit.out)
    low, high = found["shift_accuracy_interval"]
    assert found["constraints"] == [{"attribute": "lamp", "given": ["y", "site"]}]
    assert low < found["shift_accuracy"] < high
    assert sum(member["share"] for member in found["chosen"]["members"]) == pytest.approx(1)
    assert "Training: 100%" in fit.err

    TABLE[["glare", "signal"]].to_csv("new.csv", index=False)
    predictions = read(holdfast("predict model new.csv").out)
    assert list(predictions) == ["prediction", "probability_a", "probability_b"]
    correct = predictions.prediction == TABLE.y
    by_group = correct.groupby([TABLE.y, TABLE.lamp]).agg(["size", "mean"])
    result = json.loads(holdfast("evaluate model train.csv --json").out)
    assert (result["accuracy"], result["worst_group_accuracy"]) == (
        correct.mean(),
        by_group["mean"].min(),
    )
    assert [(g["rows"], g["accuracy"]) for g in result["groups"]] == list(
        by_group.itertuples(False)
    )
    assert result["groups"][0]["group"] == {"y": "a", "lamp": "dim"}


@pytest.mark.slow
@pytest.mark.parametrize("classes", [("007", "7"), ("-1", "7"), ("False", "True"), ("0.5", "1.5")])
def test_labels_come_back_as_the_file_has_them(holdfast, classes):
    TABLE.assign(y=TABLE.y.map(dict(zip("ab", classes, strict=True)))).to_csv(
        "train.csv", index=False
    )
    holdfast(FIT)
    assert set(read(holdfast("predict model train.csv").out).prediction) == set(classes)
    assert json.loads(holdfast("evaluate model train.csv --json").out)["accuracy"] > 0.7


@pytest.mark.parametrize("name", ["p.csv", "p.tab", "p.tsv.gz", "p.jsonl.gz", "p.parquet", "p.zst"])
def test_predictions_are_written_in_the_format_that_the_name_reads_as(holdfast, fitted, name):
    holdfast(f"predict saved train.csv --out {name}")
    written = read_table(Path(name))
    assert list(written.prediction) == list(fitted.predict(TABLE))
    assert list(written.probability_b.astype(float)) == pytest.approx(
        fitted.predict_proba(TABLE)[:, 1]
    )


def test_users_text_stays_text(holdfast):
    TABLE.assign(y=TABLE.y.map({"a": "=1+1", "b": "[/bold]"})).to_csv("train.csv", index=False)
    holdfast(FIT)
    run = holdfast("predict model train.csv")
    assert set(read(run.out).prediction) == {"'=1+1", "[/bold]"}
    assert "formula" in run.err
    holdfast("predict model train.csv --out exact.parquet")
    assert set(pd.read_parquet("exact.parquet").prediction) == {"=1+1", "[/bold]"}
    assert "[/bold], dim" in holdfast("evaluate model train.csv").out


def test_evaluate_copes_with_what_a_file_lacks(holdfast):
    labels = ["", "z", " A", *TABLE.y[3:]]
    TABLE.assign(y=labels).drop(columns="lamp").to_csv("test.csv", index=False)
    run = holdfast("evaluate saved test.csv --json")
    groups = {g["group"]["y"]: g for g in json.loads(run.out)["groups"]}
    assert (list(groups), groups["z"]["accuracy"]) == (["a", "b", "z"], 0)
    assert sum(group["rows"] for group in groups.values()) == 399
    for warning in ("by class only", "1 of 400 rows have no 'y'", "'z' are not among"):
        assert warning in run.err
    assert "a, north" in holdfast("evaluate saved test.csv --by site").out


def test_constraints(holdfast):
    run = holdfast("constraints --shift color=causal --env site --json")
    assert json.loads(run.out) == [{"attribute": "color", "given": ["label", "site"]}]
    Path("g.dot").write_text("digraph { Xc -> y -> color; age -> Xc }")
    run = holdfast("constraints --graph g.dot --label y")
    assert (run.status, run.out) == (0, "Xc is independent of color given y\n")
    assert "the path Xc <- age stays open" in run.err
    assert "Xc <- Obj <- U -> site" in holdfast("constraints --env site").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (FIT.replace("label y", "label income"), "no column 'income'"),
        (FIT.replace("=selected", "=selcted"), "Did you mean 'selected'"),
        (FIT.replace("=selected", ""), "COL=TYPE"),
        (FIT.replace("--shift lamp=selected", "--graph cycle.dot"), "cycle"),
        (FIT.replace("train", "absent"), "no file absent.csv"),
        (FIT.replace("train", "empty"), "empty.csv is empty"),
        (FIT.replace("train", "one"), "only one class"),
        (FIT.replace("train", "infinite"), "'signal' has 'inf' in data row 3"),
        (FIT.replace("train", "tied"), "'lamp' determines the label"),
        (FIT.replace("out model", "out train.csv"), "is a file"),
        (FIT + " --seed -1", "seed must be"),
        (FIT + " --encoding klingon", "Unknown encoding"),
        ("predict nowhere train.csv", "not a saved model"),
        ("predict saved narrow.csv", "no column 'signal'"),
        ("predict saved train.csv --out train.csv", "would overwrite"),
        ("predict saved train.csv --out no/such/place.csv", "Cannot write"),
        ("evaluate saved train.csv --by colour", "no column 'colour'"),
    ],
)
def test_a_mistake_exits_with_2_and_names_its_cause(holdfast, line, message):
    Path("cycle.dot").write_text("digraph { Xc -> y -> site -> Xc }")
    Path("empty.csv").touch()
    broken = {
        "one": TABLE.assign(y="a"),
        "tied": TABLE.assign(lamp=TABLE.y),
        "narrow": TABLE.drop(columns="signal"),
        "infinite": TABLE.assign(
            signal=TABLE.signal.mask(TABLE.index == 2, float("inf")),
            y=TABLE.y.mask(TABLE.index == 0),
        ),
    }
    for name, table in broken.items():
        table.to_csv(f"{name}.csv", index=False)
    run = holdfast(line)
    assert (run.status, run.out) == (2, "")
    assert message in run.err
    assert not Path("model").exists()


def test_every_example_of_the_help_has_options_that_exist(holdfast):
    commands = typer.main.get_command(app).commands
    assert commands.keys() == HELP.keys()
    for name, command in commands.items():
        assert f"holdfast {name}" in holdfast(f"{name} --help").out
        for example in HELP[name].examples:
            command.make_context(name, example.split()[1:])
    assert all(
        f"{kind}:" in holdfast("--help").out for kind in ("causal", "selected", "confounded")
    )
