import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from holdfast import HoldfastError, HoldfastWarning
from holdfast.features.attributes import AttributeEncoder
from holdfast.features.encoding import TableEncoder
from holdfast.tables.cells import factorize
from holdfast.tables.quantities import to_numbers


def encode(train, new=None, **options):
    encoder = TableEncoder.fit(pd.DataFrame({"x": train}), **options)
    return encoder.views(pd.DataFrame({"x": train if new is None else new}))["scaled"]


@pytest.mark.parametrize(
    "column",
    [
        ["1", "", "2.0", "1.00", "NA"],
        [1, None, 2, 1, None],
        [1.0, np.nan, 2.0, 1.0, np.nan],
        pd.array([1, pd.NA, 2, 1, pd.NA], dtype="Int64"),
        pd.Categorical([1, None, 2, 1, None], categories=[3, 2, 1]),
        [1, " ? ", 2.0, " 1", None],
    ],
)
def test_one_rule_for_blanks_and_numbers(column):
    codes, values = factorize(pd.Series(column))
    assert (codes.tolist(), values) == ([0, -1, 1, 0, -1], ["1", "2"])


def test_codes_that_look_like_numbers_stay_apart():
    values = ["007", "7", "None", "12345678901234567890", "12345678901234567891", "250.1", "250.10"]
    assert len(factorize(pd.Series(values))[1]) == 7


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=20))
def test_numbers_survive_being_written_as_text(numbers):
    np.testing.assert_allclose(to_numbers(pd.Series(map(repr, numbers))), numbers, atol=1e-300)


@given(st.lists(st.floats(allow_infinity=False), min_size=1, max_size=40))
def test_any_finite_numbers_give_bounded_features(numbers):
    assert (abs(encode(numbers).matrix) <= 6).all()


CELLS = ["1", "-2.50", "1e3", " 4", "007", "", "NaN", "?", "x", "true", "0,5", "05", "1.000"]


@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=5))
def test_the_quick_way_to_read_numbers_changes_nothing(texts):
    def outcome(dtype):
        try:
            return encode(pd.Series(texts * 2, dtype=dtype)).matrix.tolist()
        except HoldfastError as error:
            return str(error)

    assert outcome("string[pyarrow]") == outcome(object)


def test_one_wild_value_does_not_flatten_a_column():
    features = encode([*np.linspace(0, 1, 500), 1e9])
    assert features.matrix[:500, 0].std() == pytest.approx(1, abs=0.05)


def test_unseen_and_blank_categories():
    features = encode(["a", "a", "b", "b", None], ["B ", "new", None]).matrix
    assert features.tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 1]]


def test_a_column_that_was_blank_in_training_may_hold_anything():
    assert not encode([None, None], ["now filled"]).matrix.any()


def test_a_decimal_comma_is_remembered():
    train = ["0,5", "1,25", "2"]
    np.testing.assert_array_equal(encode(train, ["1,250"]).matrix, encode(train, [1.25]).matrix)


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 parses only the years 1677 to 2262")
def test_placeholder_dates_are_late_and_early():
    time = encode(["2020-01-01", "2021-01-01"], ["9999-12-31", "0001-01-01"]).matrix[:, 0]
    assert time.tolist() == [6, -6]


def test_a_top_coded_attribute_still_has_two_bins():
    score = pd.Series([*range(30), *[100] * 170], name="score")
    assert np.bincount(AttributeEncoder.fit(score).encode(score)[0]).tolist() == [30, 170]


def test_regional_dates_are_read_in_the_order_that_training_settled():
    iso = encode(["2024-01-31", "2024-03-02", "2024-06-05"], ["2024-02-01"]).matrix
    for new in ("01/02/2024", "2024-02-01"):
        regional = encode(["31/01/2024", "02/03/2024", "05/06/2024"], [new]).matrix
        np.testing.assert_array_equal(regional, iso)


def test_words_are_scikit_learns_tfidf_and_stay_sparse():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(700, size=8)) for _ in range(400)]
    matrix, width = encode(texts, text=["x"])
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    assert sparse.issparse(matrix)
    np.testing.assert_allclose(matrix[:, :width].toarray(), peer.toarray(), atol=1e-4)


@pytest.mark.parametrize(
    ("train", "new", "message"),
    [
        ([1.0, np.inf], None, "'inf' in row 2, an infinite"),
        (["1", "-Infinity"], None, "'-Infinity' in row 2, an infinite"),
        ([1, 2], ["3", "many"], "'many' in row 2, which is not a plain number"),
        (["1,234", "12"], None, "'1,234' in row 1, where the mark may separate"),
        (["5 kg", "7 kg"], ["9 lb"], "'9 lb' in row 1, but training had 'kg'"),
        (["01/02/2024", "03/04/2024"], None, "either way round"),
        (["2024-01-31", "2024-02-01"], ["soon"], "'soon' in row 1, which is not a date"),
        (["25/01/2020", "31/02/2020", "01/03/2020"], None, "'31/02/2020' in row 2"),
        ([[1], [2]], None, "holds lists"),
    ],
)
def test_a_faulty_value_is_named(train, new, message):
    with pytest.raises(HoldfastError, match=f"Column 'x' .*{message}"):
        encode(train, new)


def test_categories_that_all_differ_draw_a_warning():
    with pytest.warns(HoldfastWarning, match="drop="):
        encode([f"id{n}" for n in range(40)])


def test_an_attribute_never_gets_one_cell_for_each_row():
    age = pd.Series(np.linspace(20, 70, 200), name="age")
    assert np.bincount(AttributeEncoder.fit(age).encode(age)[0]).tolist() == [40] * 5
    with pytest.raises(HoldfastError, match="200 different values in 200 rows"):
        AttributeEncoder.fit("id" + age.astype(str))
