"""What holdfast writes, it reads back the same, and it harms no terminal, spreadsheet or model."""

import errno
import json
import os
import signal
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import tied_table

from holdfast import load
from holdfast.errors import quietly
from holdfast.tables.reading import read_table
from holdfast.tables.writing import write_table

TABLE = tied_table(60)


@given(st.lists(st.text("'=+-@$%1a\",|", min_size=1, max_size=6), min_size=1, max_size=5))
def test_any_text_is_read_back_as_it_was(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "back.csv"
    with quietly():
        write_table(pd.DataFrame({"id": 1, "=text": texts}), path)
    assert read_table(path, needed=["id"])["=text"].tolist() == texts
    for cell in pd.read_csv(path, dtype=str).iloc[:, 1]:
        assert not cell.startswith(("=", "@"))
        assert not (cell[0] in "+-" and set(cell[1:]) & set("=+-@a|"))


def test_copied_values_reach_json_lines_exactly(holdfast, fitted):
    fitted.save("m")
    at = pd.Timestamp("2024-01-31 09:30:00.123456")
    TABLE[:1].assign(x=0.1 + 0.2, at=at, raw=b"\xff").to_parquet("t.parquet")
    holdfast("predict m t.parquet --with x --with at --out p.jsonl")
    row = json.loads(Path("p.jsonl").read_text())
    assert (row["x"], pd.Timestamp(row["at"])) == (0.1 + 0.2, at)
    assert "is binary" in holdfast("predict m t.parquet --with raw --out p.csv").err


def test_control_codes_never_reach_the_terminal(holdfast):
    TABLE.assign(y="\x1b[2J" + TABLE.y).rename(columns={"glare": "\x9bg"}).to_csv(
        "t.csv", index=False
    )
    for line in ("fit t.csv --label y --trials 1 --steps 5 --out m", "evaluate m t.csv"):
        run = holdfast(line)
        assert r"\x1b[2J" in run.out
        assert not {"\x1b", "\x9b"} & set(run.out + run.err)


def test_predictions_never_replace_a_model(holdfast, fitted):
    TABLE.to_csv("t.csv", index=False)
    for folder in "mn":
        fitted.save(folder)
    assert holdfast("predict m t.csv --out n/model.json").status == 2
    assert load("n").chosen_ == fitted.chosen_


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such signal or locks")
def test_a_stop_leaves_no_partial_file_and_a_drive_needs_no_locks(holdfast, fitted, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", no_locks)
    fitted.save("m")
    TABLE.to_csv("t.csv", index=False)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    assert holdfast("predict m t.csv --out p.csv").status == 128 + signal.SIGTERM
    assert sorted(path.name for path in Path().iterdir()) == ["m", "t.csv"]
