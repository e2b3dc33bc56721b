from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import RIVALS
from scipy import stats

from holdfast.algorithms.lookup import find_algorithm
from holdfast.algorithms.presets import PRESETS
from holdfast.algorithms.space import Choice, LogUniform, Uniform, draw_setting

SPACE = {"a": Choice(2, (1, 2, 3, 4)), "b": Uniform(1, 0, 5), "c": LogUniform(0, 1e-6, 1e-2)}


def test_the_first_trial_has_the_defaults():
    assert draw_setting(SPACE, 7, 0) == {"a": 2, "b": 1, "c": 0}


@given(seed=st.integers(0, 2**32), trials=st.integers(1, 30))
def test_choices_are_dealt_evenly_whatever_else_is_in_the_space(seed, trials):
    drawn = [draw_setting(SPACE, seed, trial + 1)["a"] for trial in range(trials)]
    counts = [Counter(drawn)[value] for value in (1, 2, 3, 4)]
    assert max(counts) - min(counts) <= 1
    assert draw_setting({"a": SPACE["a"]}, seed, trials) == {"a": drawn[-1]}


@pytest.mark.parametrize(
    ("name", "scale", "ends"), [("b", float, (0, 5)), ("c", np.log10, (-6, 4))]
)
def test_ranges_are_drawn_uniformly_on_their_scale(name, scale, ends):
    drawn = [scale(draw_setting(SPACE, 0, trial)[name]) for trial in range(1, 500)]
    assert stats.kstest(drawn, stats.uniform(*ends).cdf).pvalue > 0.01


def test_every_rival_has_a_space():
    recorded = [name for name, preset in PRESETS.items() if preset.record]
    drawn = {name for name in recorded if find_algorithm(name).is_drawn}
    assert drawn == {*RIVALS, "sam-class-balanced"}
