import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import QUICK, tied_table
from scipy import stats

from holdfast import InvariantClassifier
from holdfast.base.groups import MISSING
from holdfast.data.independence import change, dependence
from holdfast.errors import HoldfastError


@given(st.integers(0, 10**6))
def test_dependence_is_scipys_test_summed_over_strata_and_skips_blanks(seed):
    rng = np.random.default_rng(seed)
    a, y, env = (
        rng.integers(MISSING, 3, 3000),
        rng.integers(2, size=3000),
        rng.integers(2, size=3000),
    )
    y[:60] = a[:60] > 0
    tables = [pd.crosstab(a[(env == e) & (a >= 0)], y[(env == e) & (a >= 0)]) for e in (0, 1)]
    statistic = sum(stats.chi2_contingency(table).statistic for table in tables)
    found = dependence(a, y, [env])
    assert found.p_value == pytest.approx(stats.chi2.sf(statistic, 4), rel=0.02)
    assert found.strength**2 == pytest.approx(max(statistic - 4, 0) / (a >= 0).sum(), abs=1e-5)


def test_change_is_the_breslow_day_test():
    """Both sites have an odds ratio of 9 with other margins; then one has 1."""

    def rows(*counts):
        return np.repeat(np.indices((2, 2, 2)).reshape(3, -1)[[1, 2, 0]], counts, axis=1)

    assert change(*rows(30, 10, 10, 30, 90, 10, 10, 10)).p_value == pytest.approx(1, abs=1e-6)
    # The common fit has 25 and 15 in each table, so the statistic is 2 * 25 * (2/25 + 2/15).
    found = change(*rows(30, 10, 10, 30, 20, 20, 20, 20))
    assert found.p_value == pytest.approx(stats.chi2.sf(32 / 3, 1))


def test_false_alarms_keep_to_the_level_in_small_strata():
    rng = np.random.default_rng(0)
    draws = [[rng.integers(n, size=400) for n in (5, 3, 12)] for _ in range(300)]
    assert np.mean([dependence(a, y, [e]).p_value < 0.05 for a, y, e in draws]) < 0.08


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"env": "lamp", "same_population": True},
            "'lamp' is declared independent of 'y'.*same_pop",
        ),
        ({"graph": "digraph {Xc -> y; lamp -> X}"}, "'lamp' is declared independent of 'y'"),
        ({"graph": "digraph {Xc -> y -> lamp; ward}", "env": "ward"}, "'ward' is declared indep"),
    ],
)
def test_fit_refuses_where_the_data_contradict_any_graph(options, message):
    table = tied_table(1000)
    table["ward"] = table.lamp.where(table.index % 2 == 0, "dim")
    with pytest.raises(HoldfastError, match=message):
        InvariantClassifier(**options, **QUICK).fit(table, table.y)


def test_a_rare_class_beside_rare_values_raises_few_false_alarms_and_a_real_tie_is_found():
    rng, shares = np.random.default_rng(0), 1 / np.arange(1, 41) ** 1.5
    draws = [(rng.choice(40, 600, p=shares / shares.sum()), rng.random(600)) for _ in range(200)]
    p_values = np.array([dependence(a, (u < 0.02) * 1).p_value for a, u in draws])
    assert ((p_values < 0.01).mean() < 0.03, p_values.min() > 1e-5) == (True, True)
    assert all(dependence(a, (u < 0.02 + 0.4 * (a % 2)) * 1).p_value < 1e-5 for a, u in draws[:5])
