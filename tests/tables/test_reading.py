import bz2
import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfast import HoldfastError, HoldfastWarning
from holdfast.features.encoding import TableEncoder
from holdfast.tables.cells import factorize
from holdfast.tables.inputs import as_table, respell
from holdfast.tables.kinds import inferred_kind
from holdfast.tables.labelled import split_labels
from holdfast.tables.quantities import to_numbers
from holdfast.tables.reading import read_table

TABLE = pd.DataFrame(
    {
        "age": [31.5, np.nan, 58.0, 44.25],
        "town": ["Zürich", "Bern, BE", "Zürich", "Bern, BE"],
        "code": ["007", "7", "007", "7"],
        "paid": [True, False, False, True],
        "day": pd.to_datetime(["2024-01-31", "2024-02-15", None, "2024-07-01"]),
    }
)
CSV = TABLE.to_csv(index=False)


def assert_same_features(table):
    expected = TableEncoder.fit(TABLE).views(TABLE)["scaled"].matrix
    for encoder in (TableEncoder.fit(TABLE), TableEncoder.fit(table)):
        np.testing.assert_allclose(encoder.views(table)["scaled"].matrix, expected)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv", lambda path: TABLE.to_csv(path, index=False)),
        ("t.csv.gz", lambda path: path.write_bytes(gzip.compress(CSV.encode()))),
        ("t.csv.bz2", lambda path: path.write_bytes(bz2.compress(CSV.encode()))),
        ("t.TSV", lambda path: TABLE.to_csv(path, sep="\t", index=False)),
        ("t.parquet", lambda path: TABLE.set_index("town").to_parquet(path)),
        ("t.json", lambda path: TABLE.to_json(path, orient="records", indent=1, date_format="iso")),
        ("t.xlsx", lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1)),
        (
            "t.jsonl",
            lambda path: TABLE.to_json(path, orient="records", lines=True, date_format="iso"),
        ),
    ],
)
def test_every_format_gives_the_same_features(tmp_path, name, write):
    write(tmp_path / name)
    assert_same_features(read_table(tmp_path / name))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV.replace("\n", "\r\n").encode("utf-8-sig"), {}),
        (("\n" + CSV.replace("\n", ",,\n") + ",,,,,,\n\n  \n").encode(), {}),
        (CSV.replace("age,town", " age , town").replace("Zürich", " ZÜRICH ").encode(), {}),
        (CSV.replace("58.0", "58").replace("\n,", "\n?,").replace("True", "TRUE").encode(), {}),
        (CSV.replace("ü", "u\u0308").encode(), {}),
        (CSV.encode("cp1252"), {"encoding": "cp1252"}),
        (
            TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
            {"encoding": "utf-16", "separator": "tab"},
        ),
        (TABLE.to_csv(index=False, sep=";", decimal=",").encode(), {"separator": ";"}),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_features(tmp_path, content, options):
    (tmp_path / "t.csv").write_bytes(content)
    assert_same_features(read_table(tmp_path / "t.csv", **options))


def test_an_inner_empty_row_keeps_its_place(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n,\n3,4\n,\n")
    with pytest.warns(HoldfastWarning, match="1 empty row"):
        assert read_table(tmp_path / "t.csv").a.tolist() == ["1", "", "3"]


def test_no_row_of_data_is_lost(tmp_path):
    (tmp_path / "t.csv").write_text("text\ngood\n\nbad\n\n")
    with pytest.warns(HoldfastWarning, match="1 empty row"):
        assert read_table(tmp_path / "t.csv").text.tolist() == ["good", "", "bad"]
    pd.DataFrame({"a": [1, None], "raw": [b"\xff", None]}).to_parquet(tmp_path / "t.parquet")
    assert len(read_table(tmp_path / "t.parquet")) == 2


def test_one_column_settles_the_decimal_mark_of_another(tmp_path):
    def numbers(text):
        (tmp_path / "t.csv").write_text(text)
        return to_numbers(read_table(tmp_path / "t.csv").a).tolist()

    assert numbers("a;b\n1.000;0,5\n1.003;1,5\n") == [1000, 1003]
    assert numbers("a;b\n1,032;172,5\n1,023;1\n") == [1.032, 1.023]
    assert numbers('a,b\n"1,032",172.5\n"1,023",1\n') == [1032, 1023]
    assert numbers("a;b\n990;x\n1.030;y\n") == [990, 1030]
    assert numbers("a,b\n990,x\n1.030,y\n") == [990, 1030]
    assert numbers("a,b\n990,0.5\n1.030,1\n") == [990, 1.03]
    with pytest.raises(HoldfastError, match=r"'a' has '1\.003'.*thousands or decimals"):
        numbers("a;b\n1.003;x\n2.114;y\n")


def test_one_new_row_is_read_by_the_range_of_training(tmp_path):
    def number(trained, text):
        (tmp_path / "t.csv").write_text(text)
        column = TableEncoder.fit(pd.DataFrame({"a": trained})).columns[0]
        return column.read(read_table(tmp_path / "t.csv", needed=["a"]).a).item()

    assert number(["900,5", "2.000,5"], "a;b\n1.234;x\n") == 1234
    assert number(["900", "2000"], "a;b\n1.234;x\n") == 1234
    assert number(["0.5", "2.5"], "a;b\n1.234;x\n") == 1.234
    with pytest.raises(HoldfastError, match="training's notation reads one way"):
        number(["0.5", "2000"], "a;b\n1.234;0,5\n")


def test_a_label_keeps_its_thousands(tmp_path):
    prices = range(500, 2000, 100)
    (tmp_path / "t.csv").write_text("y\n" + "\n".join(f"{n:_}".replace("_", ".") for n in prices))
    assert split_labels(read_table(tmp_path / "t.csv"), "y")[1].tolist() == list(prices)


TITLES = [
    "",
    "Sales of May\n\n",
    "age\n",
    "Exported by: me, today\nrows;4\n",
    "Label,age,,,\n,,,,\n",
]


@pytest.mark.slow
@given(st.sampled_from(",;\t|"), st.sampled_from(TITLES), st.booleans(), st.sampled_from("ab"))
def test_the_line_with_the_needed_columns_is_the_header(tmp_path_factory, mark, title, says, way):
    path = tmp_path_factory.getbasetemp() / "titled.csv"
    body = TABLE.to_csv(index=False, sep=mark, decimal="," if mark == ";" else ".")
    path.write_text(f"sep={mark}\n" * says + title.replace(",", mark) + body, "utf-8")
    assert_same_features(read_table(path, needed=["AGE"] if way == "a" else ["paid", "absent"]))


@pytest.mark.parametrize(
    ("text", "needed", "expected"),
    [
        ("Report\na,b\n1,2\n", [], {"a": ["1"], "b": ["2"]}),
        ("Report\namount\n1\n2\n", ["amount"], {"amount": ["1", "2"]}),
        ("amount\n1,5\n2,25\n", ["amount"], {"amount": ["1,5", "2,25"]}),
        ("a,b\nx,yes\nz,no\nw,yes\n", ["yes"], {"a": [*"xzw"], "b": ["yes", "no", "yes"]}),
        ("kg, net;y\n1,5;a\n", ["y"], {"kg, net": ["1,5"], "y": ["a"]}),
        ("size,,\nw,h,y\n1,2,a\n", ["y"], {"w": ["1"], "h": ["2"], "y": ["a"]}),
        ('"net\nkg",y\n1,a\n', ["y"], {"net\nkg": ["1"], "y": ["a"]}),
        ("a,y\n1,b,\n2,c,\n", ["y"], {"a": ["1", "2"], "y": ["b", "c"]}),
        ('a\ty\n"no" way\tb\n5" nail\tc\n', ["y"], {"a": ['"no" way', '5" nail'], "y": [*"bc"]}),
        ("a y\n1.5 b\n2 c\n", ["y"], {"a": ["1.5", "2"], "y": ["b", "c"]}),
        ("my y\nvery good\n", ["my y"], {"my y": ["very good"]}),
        ("my y\nvery good\n", ["z"], {"my y": ["very good"]}),
        ("a,y\n-,--\n1,b\n\n(1 rows affected)\n", ["y"], {"a": ["1"], "y": ["b"]}),
        (" a | y\n---+---\n 1| b\n(1 row)\n", ["y"], {"a": ["1"], "y": ["b"]}),
        ("a,y\n-,-\n--,--\n\x1a", ["y"], {"a": ["-", "--"], "y": ["-", "--"]}),
        ("a;y\n", ["y"], {"a": [], "y": []}),
    ],
)
def test_a_layout_with_one_reading_gets_it(tmp_path, text, needed, expected):
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv", needed=needed).to_dict("list") == expected


@pytest.mark.parametrize("mark", ",; \t")
def test_the_row_names_of_r_are_left_out(tmp_path, mark):
    (tmp_path / "t.txt").write_text('"a","y"\n"7",1,"b c"\n"9",NA,"d"\n'.replace(",", mark))
    with pytest.warns(HoldfastWarning, match="no name"):
        table = read_table(tmp_path / "t.txt", needed=["y"])
    assert table.to_dict("list") == {"a": ["1", "NA"], "y": ["b c", "d"]}


def test_a_name_is_found_through_marks_that_do_not_show(tmp_path):
    (tmp_path / "t.csv").write_text('\ufeffa,"net\nkg",Ho\u0308he\n1,2,3\n', "utf-16-le")
    names = ["a", "net kg", "Höhe"]
    assert list(respell(read_table(tmp_path / "t.csv", "utf-16-le", None, names), names)) == names


def test_no_option_is_advised_for_a_file_that_takes_none(tmp_path):
    (tmp_path / "t.csv").write_text("prediction\ngrün\n", "cp1252")
    with pytest.raises(HoldfastError, match=r"save it as UTF-8\.$"):
        read_table(tmp_path / "t.csv", has_options=False)


def test_a_partitioned_folder_is_the_table_that_was_written(tmp_path):
    table = pd.DataFrame(
        {"year": [2020, 2020, 2021], "site": ["01", "01", "02"], "x": [1.5, 2.5, 3.5]}
    )
    table.to_parquet(tmp_path / "t", partition_cols=["year", "site"])
    found = read_table(tmp_path / "t")
    assert found[list(table)].to_dict("list") == table.astype({"year": str}).to_dict("list")
    assert TableEncoder.fit(found).kinds == TableEncoder.fit(table).kinds
    assert read_table(tmp_path / "t" / "year=2021" / "site=02").to_dict("list") == {"x": [3.5]}


def test_the_folders_of_polars_and_dask_are_read_in_order_and_delta_is_refused(tmp_path):
    table = pl.DataFrame({"year": range(8, 12), "site": ["01", "a b", "01", "c"]})
    table.write_parquet(tmp_path / "polars", partition_by=["year", "site"])
    assert read_table(tmp_path / "polars").to_dict("list") == table.to_dict(as_series=False)
    (dask := tmp_path / "run=1").mkdir()
    for number in range(12):
        pd.DataFrame({"n": [number]}).to_parquet(dask / f"part.{number}.parquet")
    assert read_table(dask).to_dict("list") == {"n": [*range(12)]}
    (dask / "_delta_log").mkdir()
    with pytest.raises(HoldfastError, match="also hold removed rows"):
        read_table(dask)


@pytest.mark.parametrize(
    "cell", ["123," * 25_000 + "etc.", "-" * 100_000 + "x", "1 " * 50_000], ids=len
)
def test_a_huge_cell_is_text(tmp_path, cell):
    pd.DataFrame({"a": [cell, "b"], "c": ["--", "d"]}).to_csv(tmp_path / "t.csv", index=False)
    assert inferred_kind(read_table(tmp_path / "t.csv").a) == "category"


def test_long_codes_beside_a_blank_stay_apart(tmp_path):
    codes = [2**60, None, 2**60 + 1]
    pq.write_table(pa.table({"code": codes}), tmp_path / "t.parquet")
    assert factorize(read_table(tmp_path / "t.parquet").code)[1] == [str(2**60), str(2**60 + 1)]


@pytest.mark.parametrize("frame", [pa.table, pl.DataFrame, pl.LazyFrame])
def test_so_they_do_in_a_frame(frame):
    table = as_table(frame({"code": [2**60, None, 2**60 + 1]}))
    assert factorize(table.code)[1] == [str(2**60), str(2**60 + 1)]


def test_a_column_of_arrow_lists_is_refused_only_if_it_is_used(tmp_path):
    tags = pd.arrays.ArrowExtensionArray(pa.array([[1], [2], []]))
    table = pd.DataFrame({"x": [1, 2, 3], "tags": tags}, index=[5, 3, 4])
    table.to_parquet(tmp_path / "t.parquet")
    found = read_table(tmp_path / "t.parquet")
    assert (list(found), found.x.tolist()) == (["x", "tags"], [1, 2, 3])
    with pytest.raises(HoldfastError, match="'tags' holds lists"):
        TableEncoder.fit(table)


def test_one_json_object_over_several_lines_is_a_row(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps({"a": 1, "b": "x"}, indent=2))
    assert read_table(tmp_path / "t.json").to_dict("records") == [{"a": 1, "b": "x"}]


def test_a_workbook_is_read_as_it_is_seen(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["site", "x"])
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet("seen")
    for row in (["Survey"], [], ["site", "x"], ["north", 1], [None, 2], ["south", 3]):
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    sheet.merge_cells("A4:A5")
    book.save(path := tmp_path / "t.xlsx")
    expected = {"site": ["north", "north", "south"], "x": [1, 2, 3]}
    assert read_table(path, needed=["x"]).to_dict("list") == expected
    sheet["B6"] = "#REF!"
    book.save(path)
    assert read_table(path, needed=["x"]).x.tolist() == [1, 2, ""]
    sheet["B6"] = "=1+2"
    book.save(path)
    with pytest.raises(HoldfastError, match="formulas with no stored value"):
        read_table(path, needed=["x"])
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(HoldfastError, match=r"'seen', 'seen Copy' of .* the same columns"):
        read_table(path, needed=["x"])


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_too_many_columns_are_refused_before_the_rows_are_read(tmp_path, name):
    names = [f"c{number}" for number in range(20_001)]
    first = ",".join(names) if name == "t.csv" else json.dumps(dict.fromkeys(names))
    (tmp_path / name).write_text(f'{first}\n"a faulty row\n')
    with pytest.raises(HoldfastError, match="20001 columns; the limit is 20000"):
        read_table(tmp_path / name, needed=["c1"])


def test_a_saved_row_index_is_not_a_feature(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv")
    with pytest.warns(HoldfastWarning, match="no name"):
        assert_same_features(read_table(tmp_path / "t.csv"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"\n\n", "is empty"),
        ("t.csv", b"PK\x03\x04\xff", "If it is a workbook"),
        ("t.csv", gzip.compress(b"a,b", mtime=0), "end its name in .*gz"),
        ("t.csv", b"a,b\n1,2,3\n4,5,6\n", "Line 2 of .* has 3 fields"),
        ("t.csv", b"a,b\n1,2\n3\n", "Line 3 of .* has 1 fields"),
        ("t.csv", b'a,b\n1,"open\n2,x\n3,y\n', "quot"),
        ("t.csv", "a\nZürich\n".encode("cp1252"), "--encoding"),
        ("t.sav", b"$FL2@(#) SPSS\xff", "not UTF-8 text"),
        ("t.csv", b"a,b\n1,2,\n3,4\n", "Line 3 of .* has 2 fields where the first row has 3"),
        ("t.jsonl", b'{"a": 1}\n[1]\n', "Line 2"),
        ("t.json", b'\n[{"a": 1},\n{"a": }]', "Line 3 .* list of objects"),
        ("t.xlsx", b"a,b\n1,2\n", "Cannot read"),
        ("t.parquet", b"a,b\n1,2\n", "Cannot read"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HoldfastError, match=message) as raised:
        read_table(tmp_path / name)
    assert name in str(raised.value)
