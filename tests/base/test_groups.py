import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from holdfast.base.groups import MISSING, Cells, combine, sizes


@given(st.lists(st.tuples(*[st.integers(-1, 3)] * 3), min_size=1, max_size=30))
def test_rows_share_a_code_exactly_when_they_share_every_value(rows):
    codes = combine(list(np.array(rows).T), len(rows))
    complete = sorted({row for row in rows if MISSING not in row})
    assert codes.tolist() == [complete.index(r) if r in complete else MISSING for r in rows]
    assert sizes(codes).tolist() == [codes.tolist().count(code) for code in codes]


def test_many_columns_do_not_overflow():
    assert combine([np.arange(1000)] * 30, 1000).tolist() == list(range(1000))


def test_a_constraint_is_vacuous_unless_a_stratum_holds_two_values():
    site = np.array([0, 0, 1, 1])
    assert Cells.of(np.array([5, 5, 7, MISSING]), [site]).vacuous
    assert not Cells.of(np.array([5, 5, 7, 5]), [site]).vacuous
