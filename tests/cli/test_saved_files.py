"""Samples of the three tasks, as people and spreadsheets save them, through fit and predict."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

TASKS = {
    "census": ("income", "--shift sex=selected --env site"),
    "reviews": ("sentiment", "--shift source=selected --text text"),
    "heart": ("disease", "--env hospital"),
}


def csv(table, **options):
    return table.to_csv(index=False, **options)


def untidy(table):
    cells = table.astype(object)
    for name in table.select_dtypes(exclude="number").columns.difference(["text"]):
        cells.loc[cells.index[150:], name] = " " + table[name].iloc[150:].str.upper() + " "
    return csv(cells.rename(columns=lambda name: f" {name.title()} "))


def as_floats(table):
    return csv(
        table.astype(dict.fromkeys(table.select_dtypes("number"), float)), float_format="%.2f"
    )


SAME = {
    "semicolons": (lambda t: csv(t, sep=";", decimal=",").encode(), ""),
    "title": (lambda t: f"Export of May\n\n{csv(t)}".encode(), ""),
    "padded title": (lambda t: f"Export{',' * (t.shape[1] - 1)}\n{csv(t)}".encode(), ""),
    "mark": (lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig"), ""),
    "utf-16": (lambda t: csv(t, sep="\t").encode("utf-16"), "--encoding utf-16"),
    "empty rows": (lambda t: f"\n{csv(t)}{',' * (t.shape[1] - 1)}\n\n".encode(), ""),
    "untidy": (lambda t: untidy(t).encode(), ""),
    "floats": (lambda t: as_floats(t).encode(), ""),
    "?": (lambda t: csv(t, na_rep="?").encode(), ""),
    "NA": (lambda t: csv(t, na_rep="NA").encode(), ""),
}
REFUSED = {"--encoding": lambda t: csv(t).encode("utf-16")}


def fit_and_predict(holdfast, task, content, options=""):
    label, graph = TASKS[task]
    Path("t.csv").write_bytes(content)
    fit = holdfast(f"fit t.csv --label {label} {graph} {options} --trials 1 --steps 10 --out m")
    return fit, holdfast(f"predict m t.csv {options}")


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.slow
def test_a_file_gives_the_clean_result_or_names_the_cause(holdfast, shared_data, task):
    table = pd.read_csv(shared_data / "tasks" / task / "train.csv").sample(200, random_state=0)
    expected = pd.read_csv(io.StringIO(fit_and_predict(holdfast, task, csv(table).encode())[1].out))
    for name, (save, options) in SAME.items():
        fit, predict = fit_and_predict(holdfast, task, save(table), options)
        assert (fit.status, predict.status) == (0, 0), name
        found = pd.read_csv(io.StringIO(predict.out))
        assert list(found.prediction) == list(expected.prediction), name
        np.testing.assert_allclose(found.iloc[:, 1:], expected.iloc[:, 1:], atol=1e-5, err_msg=name)
    for cause, save in REFUSED.items():
        for run in fit_and_predict(holdfast, task, save(table)):
            assert (run.status, cause in run.err) == (2, True), run.err


def test_codes_keep_their_leading_zeros(holdfast):
    rows = [f"{code},{label}" for code, label in (("007", "01"), ("7", "1"), ("070", "01"))] * 10
    Path("t.csv").write_text("\n".join(["code,kind", *rows]))
    holdfast("fit t.csv --label kind --trials 1 --out m")
    lines = holdfast("predict m t.csv").out.splitlines()[1:4]
    assert [line.split(",")[0] for line in lines] == ["01", "1", "01"]


def test_a_code_that_lost_its_zeros_is_that_code(holdfast):
    Path("t.csv").write_text("\n".join(["zip,y", *["02139,a", "94110,b", "10001,b"] * 5]))
    holdfast("fit t.csv --label y --trials 1 --steps 9 --out m")
    Path("t.csv").write_text("zip\n2139\n02139\n94110")
    _, lost, whole, other = holdfast("predict m t.csv").out.splitlines()
    assert lost == whole != other


def test_a_whole_number_with_a_decimal_comma_is_that_number(holdfast):
    Path("t.csv").write_text("\n".join(["x;y", *["1;1", "2;1,0", "8;0,00", "9;0"] * 5]))
    holdfast("fit t.csv --label y --trials 1 --steps 9 --separator ; --out m")
    assert holdfast("predict m t.csv --separator ;").out.startswith(
        "prediction,probability_0,probability_1\n"
    )


@pytest.mark.parametrize(
    ("name", "content", "status", "message"),
    [
        (
            "t.csv",
            "x,y\n" + "".join(f"{n % 7},{n % 12}.5\n" for n in range(60)),
            2,
            "--task regression",
        ),
        (
            "t.csv",
            "x,y\n" + "a,b\nc,d\nx,y\n" * 2,
            2,
            "Data row 3 of t.csv repeats the column names",
        ),
        ("t.csv", 'x,y\n"1,793",a\n"2,500",b\n', 2, "thousands or decimals"),
        (
            "t.csv",
            "x,y\n" + "".join(f"{n % 25} {'kl'[n % 3 > 0]}g,{n % 2}\n" for n in range(99)),
            2,
            "in another unit",
        ),
        ("t.tsv", "x;y\n" + "1.234;a\n2.345;b\n" * 3, 2, "thousands or decimals"),
        ("t.csv", "x,y\n", 2, "t.csv has no rows"),
        ("t.csv.zip", "PK", 2, "is an archive"),
        ("t.json", '{"x": {"0": 1}, "y": {"0": "a"}}', 2, "orient='records'"),
    ],
)
def test_a_doubtful_file_names_its_cause(holdfast, name, content, status, message):
    Path(name).write_text(content)
    run = holdfast(f"fit {name} --label y --trials 1 --steps 9 --out m")
    assert (run.status, message in run.err) == (status, True), run.err


@pytest.mark.slow
@pytest.mark.parametrize("respell", ["{}.".format, lambda text: chr(ord(text) + 0xFEE0)])
@pytest.mark.parametrize("name", ["x", "a", "y"])
def test_a_value_that_only_looks_like_another_is_that_one(holdfast, name, respell):
    table = pd.DataFrame({"x": [*"pq"] * 12, "a": [*"rrs"] * 8, "y": [*"uuvv"] * 6})
    Path("t.csv").write_text(csv(table))
    line = "fit t.csv --label y --shift a=causal --trials 1 --steps 5 --out"
    holdfast(f"{line} m")
    table.loc[:3, name] = table[name][:4].map(respell)
    Path("t.csv").write_text(csv(table), "utf-8")
    holdfast(f"{line} other")
    clean, other = (holdfast(f"predict {folder} t.csv") for folder in ("m", "other"))
    assert (clean.err, other) == ("", clean)
