import numpy as np
import pandas as pd
import pytest
from samples import tied_table

from holdfast import HoldfastWarning, InvariantClassifier
from holdfast.api.estimators import InvariantRegressor
from holdfast.data.spec import Roles
from holdfast.data.suspects import find_suspects
from holdfast.errors import HoldfastError, quietly

RNG = np.random.default_rng(0)
Y = (RNG.random(400) < 0.2).astype(int)
SCATTERED = RNG.permutation(10**6)[:400]
DAYS = pd.to_datetime(RNG.integers(900, size=400), unit="D").strftime("%Y-%m-%d")


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("count", np.arange(400), "identifier"),
        ("patient_id", SCATTERED, "identifier"),
        ("OrderID", [f"{n:07}" for n in SCATTERED], "identifier"),
        ("PATIENTID", SCATTERED, "identifier"),
        ("id_client", SCATTERED, "identifier"),
        ("email", [f"u{n}@example.org" for n in SCATTERED], "identifier"),
        ("market index", SCATTERED % 8000, None),
        ("year", 1600 + np.arange(400), "time"),
        ("diagnosis", [f"d{n % 30}{y}" for n, y in zip(SCATTERED, Y, strict=True)], "leak"),
        ("buried", [f"2020-01-{n % 28 + 1:02}" if y else None for n, y in enumerate(Y)], "leak"),
        ("price", SCATTERED, None),
        ("paid", SCATTERED, None),
        ("AMOUNT_PAID", SCATTERED, None),
        ("ward_id", SCATTERED % 8, None),
        ("outcome", np.array(["went home", "died"])[Y], "leak"),
        ("bill", Y + RNG.random(400), "leak"),
        ("date_of_death", np.where(Y, "2020-01-02", None), "leak"),
        ("days_to_death", np.where(Y, SCATTERED % 90, np.nan), "leak"),
        ("strong", 3 * Y + RNG.normal(size=400), None),
        ("patient", SCATTERED % 50, "subject"),
        ("Customer No", np.char.add("c", (SCATTERED % 300).astype(str)), "subject"),
        ("visit_id", np.arange(400) // 2, "subject"),
        ("customer_type", SCATTERED % 12, None),
        ("admitted", DAYS, "time"),
        ("date_of_birth", DAYS, None),
        ("constant", np.ones(400), None),
    ],
)
@pytest.mark.parametrize("sort", [False, True])
def test_suspects_are_told_from_honest_columns(name, values, kind, sort):
    order = np.argsort(Y) if sort else np.arange(400)
    table = pd.DataFrame({name: values}).iloc[order]
    found = find_suspects(table, [name], Y[order], Roles())
    assert [suspect.kind for suspect in found] == [kind] * bool(kind)


TABLE = tied_table(200).drop(columns=["lamp", "site"])


def features(table, labels=None, kind=InvariantClassifier, **options):
    model = kind(trials=1, steps=5, **options).fit(table, table.y if labels is None else labels)
    return set(model._model.encoder.names) - {"signal", "glare"}


@pytest.mark.parametrize("numbers", [np.arange(200), 17 * np.arange(200) ** 2, np.r_[600:3:-3, 6]])
def test_the_row_numbers_of_a_sorted_table_are_left_out_unless_they_are_kept(numbers):
    table = TABLE.sort_values("y").assign(entry=numbers)
    with pytest.warns(HoldfastWarning, match="'entry' looks like an identifier"):
        assert features(table) == set()
    assert features(table, keep="entry") == {"entry"}


def test_a_copy_of_the_label_is_left_out_under_any_name():
    with pytest.warns(HoldfastWarning, match="'y' is a copy of the label"):
        assert features(TABLE, TABLE.y.to_numpy()) == set()


@pytest.mark.parametrize("share", [1, 0.4])
def test_a_column_of_one_class_is_refused_until_it_is_dropped_or_kept(share):
    is_filled = (TABLE.y == "b") & (np.arange(200) % 10 < 10 * share)
    table = TABLE.assign(refund=TABLE.signal.where(is_filled))
    with pytest.raises(HoldfastError, match="'refund' is filled in for one class only"):
        features(table)
    assert (features(table, drop="refund"), features(table, keep="refund")) == (set(), {"refund"})


@pytest.mark.parametrize(("one", "other"), [("Aa", "aa"), ("NA", None), ("yes", "Y")])
def test_two_spellings_are_one_value_unless_the_label_tells_them_apart(one, other):
    def spelt(is_first):
        return TABLE.assign(gene=np.where(TABLE.index % 3, np.where(is_first, one, other), "no"))

    assert features(spelt(TABLE.index % 2)) == {"gene"}
    with pytest.raises(HoldfastError, match=r"'gene' has both .* their labels differ"):
        features(spelt(TABLE.signal > 1))
    assert features(spelt(TABLE.signal > 1), types={"gene": "category"}) == {"gene"}


@pytest.mark.parametrize("title", ["Total", "North total", "Gesamtergebnis", "Subtotal"])
def test_a_row_of_totals_is_refused_wherever_it_stands(title):
    table = TABLE.assign(shop=["Total Wine", "a", "b", "c"] * 50, signal=TABLE.signal + 9)
    table.loc[4, "signal"] = table.signal[1:4].sum()
    assert features(table) == {"shop"}
    table["shop"] = table.shop.replace("Total Wine", "south")
    table.loc[50, ["shop", "signal"]] = title, table.signal[:50].sum()
    with pytest.raises(HoldfastError, match=f"'{title}' in row 51, a row of totals"):
        features(table)


def test_a_wild_label_is_refused_unless_it_is_kept():
    table = TABLE.assign(y=np.where(TABLE.index == 7, 99_999, TABLE.signal + TABLE.glare))
    with pytest.raises(HoldfastError, match=r"in row 8, far beyond all other labels.*keep='y'"):
        features(table, kind=InvariantRegressor)
    assert features(table, kind=InvariantRegressor, keep="y") == set()


def test_a_saved_model_has_no_value_that_it_does_not_use(tmp_path):
    names = [f"Ann Smith-{n}" for n in range(30)]
    with quietly():
        model = InvariantClassifier(trials=1, steps=5).fit(
            TABLE[:30].assign(who=names), TABLE.y[:30]
        )
    model.save(tmp_path)
    assert "Smith" not in (tmp_path / "model.json").read_text()
