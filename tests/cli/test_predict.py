import io
import json
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import tied_table

TABLE = tied_table(200)
FIT = "--label y --trials 1 --steps 10 --out m"


@pytest.fixture(autouse=True)
def files(holdfast, fitted):
    TABLE.to_csv("t.csv", index=False)
    fitted.save("saved")


def test_copied_columns_come_first_and_as_they_were_written(holdfast):
    Path("new.csv").write_text("signal;ID;glare;note;x;x\n0,5;007;1;=1+1;;1\n2;-1,50;0;NA;;1\n")
    run = holdfast("predict saved new.csv --with id --with note")
    found = pd.read_csv(io.StringIO(run.out), dtype=str, keep_default_na=False)
    assert list(found)[:3] == ["id", "note", "prediction"]
    assert (list(found.id), list(found.note)) == (["007", "-1,50"], ["'=1+1", "NA"])
    holdfast("predict saved new.csv --with note --out p.parquet")
    assert list(pd.read_parquet("p.parquet").note) == ["=1+1", "NA"]
    assert "Did you mean 'note'" in holdfast("predict saved new.csv --with notes").err


def test_a_carriage_return_does_not_break_the_output(holdfast):
    TABLE.head(2).assign(note=["a\rb", "c"]).to_parquet("new.parquet")
    holdfast("predict saved new.parquet --with note --out p.csv")
    assert list(pd.read_csv("p.csv").note) == ["a\rb", "c"]


@pytest.mark.parametrize(("name", "content"), [("new.csv", "id,glare,signal\n"), ("new.jsonl", "")])
def test_no_rows_give_a_header(holdfast, name, content):
    Path(name).write_text(content)
    run = holdfast(f"predict saved {name} --with id")
    assert (run.status, run.out, run.err) == (0, "id,prediction,probability_a,probability_b\n", "")


@pytest.mark.parametrize("name", ["p.csv", "p.csv.gz", "p.jsonl", "p.parquet"])
def test_a_full_disk_leaves_the_earlier_predictions(holdfast, name):
    resource = pytest.importorskip("resource")
    Path(name).write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        run = holdfast(f"predict saved t.csv --out {name}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (run.status, f"Cannot write {name}" in run.err) == (2, True)
    assert (Path(name).read_text(), list(Path().glob(".*"))) == ("earlier", [])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such links and modes")
def test_an_output_keeps_its_link_and_its_permissions(holdfast):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    holdfast("predict saved t.csv --out link.csv")
    assert (len(pd.read_csv("real.csv")), Path("real.csv").stat().st_mode & 0o777) == (200, 0o600)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_full_standard_output_is_a_plain_error(holdfast, monkeypatch, command):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        run = holdfast(f"{command} saved t.csv")
    assert (run.status, run.err) == (2, "Error: Cannot use the output: No space left on device.\n")


def test_a_name_that_is_too_long_is_a_plain_error(holdfast):
    for line in (f"fit t.csv {FIT}", "predict saved t.csv --out p"):
        run = holdfast(line + "x" * 300)
        assert (run.status, "too long" in run.err, "Training" in run.err) == (2, True, False)


def test_fit_and_audit_list_the_kinds_and_take_types(holdfast):
    table = TABLE.assign(y=TABLE.y.map({"a": "NA", "b": "EU"}), code=TABLE.index % 3)
    table.drop(columns="glare").to_csv("t.csv", index=False)
    kinds = {"code": "category", "lamp": "category", "signal": "number", "site": "category"}
    types = "--type code=category --type y=category --json"
    audit = json.loads(holdfast(f"audit t.csv --label y {types}").out)
    assert (audit["column_types"], "--type code=category" in audit["command"]) == (kinds, True)
    assert json.loads(holdfast(f"fit t.csv {FIT} {types}").out)["column_types"] == kinds
    groups = json.loads(holdfast("evaluate m t.csv --json").out)["groups"]
    assert [group["group"]["y"] for group in groups] == ["EU", "NA"]
    assert "COL=KIND" in holdfast(f"fit t.csv {FIT} --type code").err


@pytest.mark.parametrize(("classes", "blank"), [((0, 1), None), ((0.5, 1.5), 0.5)])
def test_labels_from_parquet_are_those_from_csv(holdfast, classes, blank):
    TABLE.assign(y=[blank, *map(classes.__getitem__, TABLE.y[1:] == "a")]).to_parquet("t.parquet")
    holdfast(f"fit t.parquet {FIT}")
    header = "prediction,probability_{},probability_{}\n".format(*classes)
    assert holdfast("predict m t.csv").out.startswith(header)


def test_no_output_is_written_into_a_partitioned_input(holdfast):
    TABLE.to_parquet("parts", partition_cols=["site"])
    assert "which is an input" in holdfast("predict saved parts --out parts/p.parquet").err
    assert not Path("parts/p.parquet").exists()


@pytest.mark.parametrize("option", ["--subject", "--time"])
def test_the_subject_and_the_time_tell_the_header_from_a_title(holdfast, option):
    table = TABLE[["y", "signal"]].assign(month=[f"2021-{n // 20 + 1:02}" for n in range(200)])
    Path("t.csv").write_text("y,by,whom\n" + table.to_csv(index=False))
    for command in (f"fit t.csv {FIT}", "audit t.csv --label y"):
        found = json.loads(holdfast(f"{command} {option} month --json").out)
        assert found["column_types"] == {"signal": "number"}
