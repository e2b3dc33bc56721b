import numpy as np
import pandas as pd
import pytest
from samples import QUICK, tied_table

from holdfast import HoldfastWarning, InvariantClassifier
from holdfast.data.spec import Roles
from holdfast.data.suspects import find_suspects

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


def test_fit_warns_unless_the_column_is_dropped():
    table = tied_table(200).assign(id=range(200))
    with pytest.warns(HoldfastWarning, match="'id' looks like an identifier"):
        InvariantClassifier(**QUICK).fit(table, table.y)
    InvariantClassifier(drop="id", **QUICK).fit(table, table.y)


def test_a_repeated_id_draws_a_warning_until_it_is_declared():
    table = tied_table(200).assign(patient=np.arange(200) // 4)
    for options in ({}, {"drop": "patient"}):
        with pytest.warns(HoldfastWarning, match="'patient' looks like an id with.*--subject"):
            InvariantClassifier(**options, **QUICK).fit(table, table.y)
    InvariantClassifier(subject="patient", **QUICK).fit(table, table.y)
