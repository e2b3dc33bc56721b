import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import QUICK, tied_table

from holdfast import InvariantClassifier, load
from holdfast.errors import HoldfastError, quietly
from holdfast.tables.reading import read_parts, read_table

TABLE = tied_table(95).assign(code=[f"{n:03}" for n in range(95)])


@pytest.fixture(autouse=True)
def small_parts(holdfast, fitted, monkeypatch):
    fitted.save("saved")
    monkeypatch.setattr("holdfast.tables.sheets._ROWS_IN_A_PART", 10)


def read(name):
    if name.endswith(".jsonl"):
        return pd.read_json(name, lines=True, dtype={"code": str})
    return pd.read_parquet(name) if "parquet" in name else pd.read_csv(name, dtype={"code": str})


@pytest.mark.parametrize("source", ["t.csv", "t.tsv.gz", "t.parquet"])
@pytest.mark.parametrize("out", ["p.csv.gz", "p.jsonl", "p.parquet"])
def test_parts_give_what_the_whole_table_does(holdfast, fitted, source, out):
    if source == "t.parquet":
        TABLE.to_parquet(source, row_group_size=7)
    else:
        TABLE.to_csv(source, index=False, sep="\t" if "tsv" in source else ",")
    assert len(list(read_parts(Path(source)))) > 5
    run = holdfast(f"predict saved {source} --with code --out {out}")
    assert (run.status, run.err) == (0, "")
    found = read(out)
    assert list(found.code) == list(TABLE.code)
    np.testing.assert_allclose(found.probability_b, fitted.predict_proba(TABLE)[:, 1], atol=1e-9)


def test_any_file_is_read_alike_whole_and_in_parts():
    cells = st.sampled_from(["", "1", "b", '"x,\ny"', " "])

    @given(st.lists(st.lists(st.tuples(cells, cells), max_size=15), max_size=4), st.integers(0, 25))
    def check(runs, empty_rows):
        lines = [line for run in runs for line in [*map(",".join, run), *[","] * empty_rows]]
        Path("t.csv").write_text("\n".join(["a,c", *lines]))
        with quietly():
            whole, parts = read_table(Path("t.csv")), list(read_parts(Path("t.csv")))
        pd.testing.assert_frame_equal(pd.concat(parts), whole, check_index_type=False)

    check()


def test_a_lone_quote_late_in_a_tab_file_changes_how_all_of_it_is_read():
    Path("t.tsv").write_text("a\tb\n" + '"x"\t1\n' * 30 + '"5 inch\t2\n')
    assert list(pd.concat(read_parts(Path("t.tsv"))).a) == ['"x"'] * 30 + ['"5 inch']


def test_copied_columns_may_begin_blank_and_an_index_stays(holdfast):
    table = TABLE.assign(note=[None] * 50 + ["late"] * 45, kind=TABLE.code.astype("category"))
    table.set_axis(pd.RangeIndex(5, 195, 2, name="id")).to_parquet("t.parquet", row_group_size=20)
    holdfast("predict saved t.parquet --with id --with note --with kind --out p.parquet")
    found = pd.read_parquet("p.parquet")
    assert (list(found.id), list(found.kind)) == (list(range(5, 195, 2)), list(TABLE.code))
    assert list(found.note.isna()) == [True] * 50 + [False] * 45


def test_a_late_fault_names_its_row_and_keeps_the_earlier_file(holdfast):
    Path("p.csv").write_text("earlier")
    table = TABLE.astype({"signal": object})
    table.loc[76, "signal"] = "high"
    table.to_csv("t.csv", index=False)
    run = holdfast("predict saved t.csv --out p.csv")
    assert run.status == 2
    assert "row 77" in run.err
    assert Path("p.csv").read_text() == "earlier"
    Path("joined.csv").write_text(TABLE.to_csv(index=False) * 2)
    with pytest.raises(HoldfastError, match="Data row 96 "):
        list(read_parts(Path("joined.csv")))


def test_a_warning_comes_once_for_each_column_and_says_where(holdfast):
    TABLE.assign(signal=TABLE.signal * 1000, glare=TABLE.glare * 1000).to_csv("t.csv", index=False)
    lines = holdfast("predict saved t.csv").err.splitlines()
    assert [("signal" in line, "Seen in rows 1 to" in line) for line in lines] == [
        (False, True),
        (True, True),
    ]


def test_a_late_value_that_changes_what_earlier_ones_mean_is_refused(holdfast):
    days = pd.Series(pd.date_range("2024-01-01", periods=300))
    table = pd.DataFrame({"day": days.dt.strftime("%d/%m/%Y"), "y": days.dt.month > 5})
    with quietly():
        InvariantClassifier(algorithm="erm", **QUICK).fit(table, table.y).save("dated")
    early = [f"0{month}/0{day}/2024" for month in (2, 3, 4) for day in (6, 7, 8, 9)]
    late = [f"04/{day}/2024" for day in range(13, 30)]
    pd.DataFrame({"day": early + late, "id": 1}).to_csv("t.csv", index=False)
    run = holdfast("predict dated t.csv --out p.csv")
    assert run.status == 2
    assert "'04/13/2024' in data row 13, but the column's dates have the day first" in run.err


def test_copied_parquet_columns_keep_their_types_whatever_the_first_part_holds(holdfast):
    late = [n >= 50 for n in range(95)]
    copied = {
        "amount": pa.array([Decimal(n**3) / 100 for n in range(95)], pa.decimal128(12, 2)),
        "day": pa.array([date(2024, 1, 31) if is_late else None for is_late in late]),
        "flag": pa.array([is_late or None for is_late in late]),
        "tags": pa.array([["new"] * is_late for is_late in late]),
        "point": pa.array([{"x": n} if is_late else None for n, is_late in enumerate(late)]),
    }
    pq.write_table(pa.table(dict(TABLE) | copied), "t.parquet", row_group_size=7)
    names = " ".join(f"--with {name}" for name in copied)
    assert holdfast(f"predict saved t.parquet {names} --out p.parquet").status == 0
    assert pq.read_table("p.parquet").select(list(copied)).to_pydict() == {
        name: column.to_pylist() for name, column in copied.items()
    }
    assert list(pd.read_parquet("p.parquet"))[: len(copied)] == list(copied)
    assert max(map(len, read_parts(Path("t.parquet")))) == 10


@pytest.mark.parametrize("source", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("rival", ["saved", "theirs.csv"])
def test_evaluate_gives_in_parts_what_it_gives_whole(holdfast, monkeypatch, source, rival):
    # One whole part has no label.
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index.isin([3, *range(20, 30)])))
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    holdfast("predict saved t.csv --with code --out theirs.csv")
    line = (
        f"evaluate saved {source} --against {rival} --coverage 0.8 --by site --json --report r.html"
    )
    in_parts = holdfast(line), Path("r.html").read_text()
    monkeypatch.setattr("holdfast.tables.sheets._ROWS_IN_A_PART", 1000)
    assert (holdfast(line), Path("r.html").read_text()) == in_parts
    assert sum(group["rows"] for group in json.loads(in_parts[0].out)["groups"]) == 84


@pytest.mark.parametrize("source", ["t.csv", "t.parquet"])
def test_a_long_table_is_sampled_and_its_probabilities_stay_true(holdfast, monkeypatch, source):
    monkeypatch.setattr("holdfast.tables.sheets._ROWS_IN_A_PART", 7000)
    rng = np.random.default_rng(0)
    x, counts = rng.normal(size=40_000), rng.integers(1, 3, 40_000)
    chance = 1 / (1 + np.exp(6.5 - 1.5 * x))
    table = pd.DataFrame({"x": x, "counts": counts, "y": rng.random(len(x)) < chance})
    table.sort_values("y").to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    run = holdfast(
        f"fit {source} --label y --weight counts --max-rows 3000 --trials 1 --json --out m"
    )
    found, model = json.loads(run.out), load("m")
    assert found["rows_read"] == 40_000
    assert 2500 < found["rows_used"] < 3300
    assert f"{found['rows_used']:,} of the 40,000 usable rows" in run.err
    assert json.loads(holdfast(f"fit {source} --like m --json --out again").out) == found
    assert found["column_types"] == {"x": "number"}
    assert model.predict_proba(table)[:, 1].mean() == pytest.approx(table.y.mean(), rel=0.25)


def test_a_mistyped_group_is_named_beside_the_files_columns(holdfast):
    TABLE.to_csv("t.csv", index=False)
    assert "Did you mean 'code'?" in holdfast("evaluate saved t.csv --by cod").err


@pytest.mark.parametrize("rival", ["saved", "theirs.csv"])
def test_evaluate_scores_a_sample_of_a_very_long_table(holdfast, monkeypatch, rival):
    monkeypatch.setattr("holdfast.tables.sheets._ROWS_IN_A_PART", 1500)
    table = tied_table(12_000)
    table.assign(y=table.y.mask(table.index % 7 == 0)).sort_values("lamp").to_csv(
        "t.csv", index=False
    )
    holdfast("predict saved t.csv --out theirs.csv")
    line = f"evaluate saved t.csv --against {rival} --coverage 0.8 --json --report r.html"
    whole = json.loads(holdfast(line).out)
    monkeypatch.setattr("holdfast.cli.streaming.MOST_SCORED_ROWS", 2500)
    run = holdfast(line)
    found = json.loads(run.out)
    assert "of the 10,285 rows" in run.err
    assert sum(group["rows"] for group in found["groups"]) < 2800
    assert found["accuracy"] == found["baselines"]["against"]["accuracy"]
    for key in ("accuracy", "auc", "mean_label"):
        assert found[key] == pytest.approx(whole[key], abs=0.025)
