import gzip

import numpy as np
import pandas as pd
import pytest

from holdfast import HoldfastError, HoldfastWarning
from holdfast.features.encoding import TableEncoder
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
    expected = TableEncoder.fit(TABLE).encode(TABLE).matrix
    for encoder in (TableEncoder.fit(TABLE), TableEncoder.fit(table)):
        np.testing.assert_allclose(encoder.encode(table).matrix, expected)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.csv", lambda path: TABLE.to_csv(path, index=False)),
        ("t.csv.gz", lambda path: path.write_bytes(gzip.compress(CSV.encode()))),
        ("t.TSV", lambda path: TABLE.to_csv(path, sep="\t", index=False)),
        ("t.parquet", lambda path: TABLE.set_index("town").to_parquet(path)),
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


def test_points_that_may_separate_thousands_draw_a_warning(tmp_path):
    (tmp_path / "t.csv").write_text("pay;share\n990;0,5\n1.003;1,5\n")
    with pytest.warns(HoldfastWarning, match="'pay' has values like '1.003'"):
        read_table(tmp_path / "t.csv", separator=";")


def test_a_saved_row_index_is_not_a_feature(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv")
    with pytest.warns(HoldfastWarning, match="no name"):
        assert_same_features(read_table(tmp_path / "t.csv"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"\n\n", "is empty"),
        ("t.csv", b"a,b\n", "no rows"),
        ("t.csv", b"a,b", "no rows"),
        ("t.csv", b"a;b\n1;2\n", "--separator ';'"),
        ("t.csv", b"a;b\n1,5;2\n", "--separator ';'"),
        ("t.csv", b"a,b\n1,2\n3\n", "Line 3 of .* has 1 fields"),
        ("t.csv", b'a,b\n1,"open\n2,x\n3,y\n', "quot"),
        ("t.csv", b"Report\na,b,c\n1,2,3\n", "no title"),
        ("t.csv", b"Report,,\na,b,c\n1,2,3\n", "no title"),
        ("t.csv", "a\nZürich\n".encode("cp1252"), "--encoding"),
        ("t.jsonl", b'{"a": 1}\n[1]\n', "Line 2"),
        ("t.xlsx", b"a,b\n1,2\n", "Cannot read"),
        ("t.parquet", b"a,b\n1,2\n", "Cannot read"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HoldfastError, match=message) as raised:
        read_table(tmp_path / name)
    assert name in str(raised.value)
