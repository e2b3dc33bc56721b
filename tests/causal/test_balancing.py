import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfast.causal.balancing import BalancingPlan, plan_balancing
from holdfast.causal.declaration import declare
from holdfast.causal.graph import from_shifts

FULL = {name: np.arange(32) >> bit & 1 for bit, name in enumerate(["label", "a", "b", "c", "e"])}


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (from_shifts({"a": "causal"}, env="e"), BalancingPlan(("a",), ("label",), ("e",))),
        (from_shifts({"a": "selected", "b": "causal"}), BalancingPlan(("a", "b"), ("label",), ())),
        (from_shifts({"a": "confounded"}, anti_causal=True), BalancingPlan(("a",), ("label",), ())),
        (from_shifts({"a": "independent"}, env="e"), BalancingPlan((), (), ("e",))),
        (from_shifts({"a": "confounded"}), BalancingPlan((), (), (), ("a",))),
        (
            from_shifts({"a": "confounded", "b": "causal"}),
            BalancingPlan(("b",), ("label",), (), ("a",)),
        ),
        (
            declare(None, "digraph { Xc -> label; c -> {label a} }"),
            BalancingPlan(("a",), ("c",), ()),
        ),
        (declare(None, "digraph { {Xc a} -> label }"), BalancingPlan((), (), ())),
        (
            declare(None, "digraph { {Xc a} -> label; U [observed=no]; U -> {a label} }"),
            BalancingPlan((), (), (), ("a",)),
        ),
    ],
)
def test_the_graph_decides_what_to_balance(graph, expected):
    assert plan_balancing(graph, FULL) == expected


@given(st.integers(0, 10**6))
def test_weights_remove_the_joint_tie_and_nothing_else(seed):
    rng = np.random.default_rng(seed)
    repeats = rng.integers(1, 20, 32)
    codes = {name: values.repeat(repeats) for name, values in FULL.items()}
    plan = BalancingPlan(("a", "b"), ("label",), ("e",))
    for _, rows in pd.DataFrame(codes).assign(weight=plan.weights(codes)).groupby("e"):
        weighted = rows.pivot_table("weight", "label", ["a", "b"], aggfunc="sum")
        margins = np.outer(rows.groupby("label").size(), rows.groupby(["a", "b"]).size())
        np.testing.assert_allclose(weighted, margins / len(rows))
    assert plan.coverage(codes) == pytest.approx(1)


def test_coverage_is_the_share_of_cells_with_data():
    y = np.tile(np.arange(5), 2)
    codes = {"label": y, "a": np.r_[y[:5], (y[5:] + 1) % 5]}
    assert BalancingPlan(("a",), ("label",), ()).coverage(codes) == pytest.approx(10 / 25)


@pytest.mark.parametrize(("same_population", "within"), [(True, ()), (False, ("e",))])
def test_environments_are_pooled_to_fill_cells_only_where_the_graph_allows(same_population, within):
    codes = {
        "label": np.array([0, 1, 0, 1]),
        "a": np.array([0, 1, 1, 0]),
        "e": np.array([0, 0, 1, 1]),
    }
    graph = from_shifts({"a": "causal"}, env="e", same_population=same_population)
    assert plan_balancing(graph, codes).within == within


def test_offsets_are_the_log_ratio_and_blank_rows_take_no_part():
    codes = {"label": np.repeat([0, 1, 0, 1, 0, 1], [9000, 1000, 1000, 9000, 5, 5])}
    codes["a"] = np.repeat([0, 1, -1], [10000, 10000, 10])
    plan = BalancingPlan(("a",), ("label",), ())
    offsets = plan.label_offsets(codes, "label", np.ones(len(codes["label"])))
    np.testing.assert_allclose(offsets[0], np.log([0.9 / 0.5, 0.1 / 0.5]), atol=1e-3)
    assert offsets[-1].tolist() == [0, 0]
    np.testing.assert_allclose(plan.weights(codes)[[0, 9000, -1]], [0.5 / 0.9, 5, 0])
