import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdfast import HoldfastError, HoldfastWarning
from holdfast.tables.sampling import Sampler, Strata, joined

ROWS, MOST = 60_000, 5000
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": RNG.choice(["common", "less", "rare"], ROWS, p=[0.8, 0.199, 0.001]),
        "site": RNG.choice(["large", "small"], ROWS, p=[0.998, 0.002]),
        "age": RNG.normal(50, 10, ROWS),
        "person": RNG.integers(6000, size=ROWS),
        "day": np.r_[np.zeros(5, int), np.sort(RNG.integers(1, 20, ROWS - 5))],
    }
)


def sampled(table, strata, seed=0, part=7000):
    sampler = Sampler(strata, MOST, seed)
    for start in range(0, len(table), part):
        sampler.add(table[start : start + part])
    return sampler.sample()


def test_a_table_within_the_limit_is_whole():
    sample = sampled(TABLE[:MOST], Strata("y"), part=999)
    pd.testing.assert_frame_equal(sample.table, TABLE[:MOST])
    assert sample[1:3] == (None, None)


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.integers(0, 100), st.sampled_from(["age", "y", "site"]), st.sampled_from([1500, 70_000]))
def test_rare_cells_are_kept_and_weights_undo_it_however_the_file_is_sorted(seed, order, part):
    table = TABLE.sort_values(order)
    rows, weights, drawn_from, _ = sampled(
        table, Strata("y", ["site", "age"], time="day"), seed, part
    )
    assert drawn_from == ROWS
    assert 0.85 * MOST < len(rows) < 1.1 * MOST
    assert (rows.y == "rare").sum() == (table.y == "rare").sum()
    assert (rows.site == "small").sum() > 0.7 * (table.site == "small").sum()
    assert (rows.day == 0).sum() == 5
    assert [*rows.index] == [n for n in table.index if n in weights.index]
    for name in ("y", "site"):
        totals = weights.groupby(rows[name]).sum()
        np.testing.assert_allclose(totals, table[name].value_counts()[totals.index], rtol=0.15)


def test_subjects_are_whole():
    table = TABLE[TABLE.y != "rare"]
    rows, weights, *_ = sampled(table, Strata("y", subject="person"))
    sizes = rows.person.value_counts()
    assert weights is None
    assert 300 < len(sizes) < 600
    assert (sizes == table.person.value_counts()[sizes.index]).all()


def test_a_few_large_subjects_are_all_there():
    rows = sampled(TABLE.assign(person=TABLE.person % 60), Strata("y", subject="person")).table
    assert rows.person.nunique() == 60
    assert len(rows) < 1.5 * MOST


@pytest.mark.parametrize("missing", ["", "?"])
def test_rows_with_no_label_take_no_room(missing):
    table = TABLE.assign(y=TABLE.y.where(TABLE.index % 20 == 0, missing))
    with pytest.warns(HoldfastWarning, match="57,000 rows have no 'y'"):
        rows, weights, drawn_from, _ = sampled(table, Strata("y"))
    assert (len(rows), weights, drawn_from) == (ROWS // 20, None, None)


def test_a_word_that_may_be_a_class_is_refused_as_in_a_whole_table():
    table = TABLE.replace({"y": {"less": "null"}})
    with pytest.raises(HoldfastError, match="may be a class"):
        sampled(table, Strata("y"))
    assert "null" in {*sampled(table, Strata("y", is_as_written=True)).table.y}


def test_heavy_and_faulty_weights_stay_and_zeros_go():
    weights = np.resize([0.0, 1, 1, 1], ROWS)
    weights[1:41:4], weights[42] = 1e4, -1
    rows = sampled(TABLE.assign(w=weights), Strata("y", weight="w")).table
    assert rows.w.value_counts().drop(1).to_dict() == {1e4: 10, -1: 1}


def test_tiny_classes_and_a_sparse_early_period_survive():
    times = pd.Timestamp("2024") + pd.to_timedelta(np.arange(ROWS), "min")
    table = TABLE.assign(time=times.where(TABLE.index >= 10, times - pd.Timedelta(days=900)))
    table.loc[1000:3999, "y"] = [f"class {n // 5}" for n in range(3000)]
    rows = sampled(table, Strata("y", time="time")).table
    assert (rows.y.nunique(), (rows.time < "2024").sum()) == (603, 10)


@pytest.mark.parametrize("values", [["a", "b"], [1, 2]])
def test_categories_that_differ_between_parts_stay_categories(values):
    table = joined(pd.DataFrame({"code": pd.Categorical([value])}) for value in values)
    assert [*table.code.cat.categories] == values
