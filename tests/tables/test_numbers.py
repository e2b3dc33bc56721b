import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfast import HoldfastError
from holdfast.tables.kinds import inferred_kind
from holdfast.tables.quantities import to_numbers


def in_marks(number, thousands, decimal):
    return f"{number:,.2f}".translate(str.maketrans({",": thousands, ".": decimal}))


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (".", ","), ("\u00a0", ","), ("'", "."), ("", ","), (" ", ".")]),
    st.sampled_from(["{}", "${}", "{} €", "CHF {}", "₹{}", "{} mg/dL", "{} °C", "{}%", "{} m²"]),
    st.sampled_from("-\u2212"),
)
def test_an_amount_is_read_however_it_is_written(cents, marks, dress, minus):
    texts = [dress.format(in_marks(n / 100, *marks).replace("-", minus)) for n in cents]
    column = pd.Series([*texts, "#DIV/0!"], dtype="string")
    assert inferred_kind(column) == "number"
    np.testing.assert_allclose(to_numbers(column), [*np.divide(cents, 100), np.nan])


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["(1,200.50)", "$(3)", "4-", "-$5"], [-1200.5, -3, -4, -5]),
        (["€ 12,-", "€ 3,50"], [12, 3.5]),
        (["6.5 l/100km", "7 l/100km"], [6.5, 7]),
        (["1,730", "880"], [1730, 880]),
        (["$1,234"], [1234]),
        (["1.730 €", "880 €"], [1730, 880]),
        (["$ 1.200.000", "$ 344.400"], [1_200_000, 344_400]),
        (["$1.459", "$1.500"], [1.459, 1.5]),
        (["1.730", "0.880", "2"], [1.73, 0.88, 2]),
        (["12,34,567"], [1234567]),
        (["1.000", "2.500,5"], [1000, 2500.5]),
        (["1,5", "2.5"], [1.5, 2.5]),
        (["\uff11\uff12\uff0e\uff15"], [12.5]),
        (["1 month", "2 months", "0"], [1, 2, 0]),
        (["14:20", "2:20 PM", "12:00:30 am"], [51600, 51600, 30]),
        (["1 days 00:00:01", "-1 days +23:00:00"], [86401, -3600]),
        ([1.234, "2,5"], [1.234, 2.5]),
    ],
)
def test_other_spellings(texts, numbers):
    assert to_numbers(pd.Series(texts, dtype=object)).tolist() == numbers


@pytest.mark.parametrize(
    "texts",
    [["1,234", "2,345"], ["1,5", "2.5", "1,234"], ["5k", "500"], ["2 kg", "3 lb"], ["1,2,3"]],
)
def test_two_readings_are_refused(texts):
    with pytest.raises(HoldfastError, match=r"Column 'x' has .* in row \d"):
        to_numbers(pd.Series(texts, name="x"))


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["05", *map(str, range(10, 90))], "number"),
        (["05", *"12345"], "number"),
        (["02139", *map(str, range(90000, 90100))], "category"),
        (["007", "7", "070"], "category"),
        (["1,2,3", "1,2", "2"], "category"),
        (["1st", "2nd"], "category"),
        (["Room 12", "Room 14"], "category"),
        (["1.2.3", "3.0.12", "10.0.11"], "category"),
        (["12A1", "14A1"], "category"),
        (["10-19", "20-29"], "category"),
        (["May", "June"], "category"),
        (["2023.06", "2023.11"], "number"),
        (["Jun 2023", "Jul 2023"], "date"),
    ],
)
def test_the_kind_that_a_column_suggests(texts, kind):
    assert inferred_kind(pd.Series(texts, dtype="string")) == kind


def test_minutes_beside_hours_are_refused():
    with pytest.raises(HoldfastError, match="'59:08' in row 2, which may be hours"):
        to_numbers(pd.Series(["1:02:03", "59:08"]))
    assert to_numbers(pd.Series(["09:00:30", "14:20"])).tolist() == [32430, 51600]
