from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfast.causal.graph import SHIFTS, Constraint, from_shifts
from holdfast.diagnostics.drawing import draw_chart, draw_graph
from holdfast.diagnostics.report import sweep_tie, violations, without_trend
from holdfast.metrics.metric import calibration
from holdfast.model.model import TrainingTie

RNG = np.random.default_rng(0)
Y, A = RNG.integers(2, size=(2, 20_000))


def test_a_model_that_reads_the_attribute_follows_the_tie_to_its_reverse():
    tie = TrainingTie("a", ["off", "on"], [[9000, 1000], [1000, 9000]], {})
    # These rows spell and order the values another way.
    found = sweep_tie(np.array([A == Y, np.ones(len(Y))], float), Y, (1 - A, ["ON", "Off"]), tie)
    np.testing.assert_allclose(
        found.means[:, [0, 10, 20]], [[0.9, 0.5, 0.1], [1, 1, 1]], atol=0.002
    )


def test_no_point_is_given_where_the_cells_that_it_needs_are_empty():
    tie = TrainingTie("a", ["0", "1"], [[950, 50], [50, 950]], {})
    [means] = sweep_tie(np.ones((1, len(Y))), Y, (Y, ["0", "1"]), tie).means
    assert (means[0], np.isnan(means[10:]).all()) == (1, True)


def test_violation_is_the_share_of_variance_that_the_attribute_explains():
    noise = RNG.normal(size=len(Y))
    predictions = np.array([5 * Y + noise, 5 * Y + noise + 2 * A])[..., None]
    found = violations(predictions, Constraint("a", ("y",)), {"y": Y, "a": A})
    np.testing.assert_allclose(found, [0, 0.5], atol=0.01)
    assert violations(predictions, Constraint("a", ("y",)), {"y": Y, "a": Y}) is None


@pytest.mark.parametrize("excess", [0, 0.1])
def test_calibration_finds_overconfidence(excess):
    said = RNG.uniform(0.6, 1, len(Y))
    found = calibration(said, RNG.random(len(Y)) < said - excess)
    assert found.error == pytest.approx(excess, abs=0.012)


@given(st.lists(st.sampled_from(SHIFTS), max_size=5), st.booleans())
def test_no_two_nodes_overlap_and_every_edge_is_drawn(shifts, has_env):
    named = {"long name " * n + str(n): shift for n, shift in enumerate(shifts)}
    graph = from_shifts(named, env="site" if has_env else None)
    drawing = draw_graph(graph)
    assert len(drawing.edges) == len(graph.edges)
    assert all(n.width / 2 <= n.x <= drawing.width - n.width / 2 for n in drawing.nodes)
    for first, second in combinations(drawing.nodes, 2):
        assert first.y != second.y or abs(first.x - second.x) > (first.width + second.width) / 2


def test_ties_that_cancel_between_environments_are_swept_within_them():
    env, counts = RNG.integers(2, size=len(Y)), [[900, 100], [100, 900]]
    tie = TrainingTie("a", ["0", "1"], [[1000] * 2] * 2, {"east": counts, "west": counts[::-1]})
    right, attribute = np.array([A ^ env == Y], float), (A, ["0", "1"])
    found = sweep_tie(right, Y, attribute, tie, (env, ["east", "west"]))
    np.testing.assert_allclose(found.means[0, [0, 20]], [0.9, 0.1], atol=0.003)
    assert (found.pooled, sweep_tie(right, Y, attribute, tie).pooled) == (False, True)


def test_a_tie_within_the_labels_bins_is_no_violation():
    y = RNG.normal(size=len(Y))
    codes = {"y": (y > 0) * 1, "a": (y + RNG.normal(size=len(Y)) > 0) * 1}
    predictions = (y + 0.1 * RNG.normal(size=len(Y)))[None, :, None]
    raw, flat = (
        violations(p, Constraint("a", ("y",)), codes)
        for p in (predictions, without_trend(predictions, y, codes["y"]))
    )
    assert flat < 0.002 < 0.05 < raw


@given(st.floats(0, 1), st.floats(0, 1), st.booleans())
def test_ticks_differ_and_stay_in_range(first, second, percent):
    values = np.array([first, second]).round(6) * (1 if percent else 1e5)
    names = [name for _, name in draw_chart([values], [values], percent).y_ticks]
    assert len(set(names)) == len(names) > 1
    assert not percent or all(0 <= float(name[:-1]) <= 100 for name in names)
