import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from holdfast import CACMPenalty, HoldfastError


def naive(logits, y, value, kernel, reduction):
    """tr(KHLH) in each stratum, with the exact Gaussian kernel on ranks."""
    rank = torch.tensor((stats.rankdata(value) - 0.5) / len(value))
    tops, bottoms = [], []
    for label in np.unique(y):
        points, near, n = logits[y == label], rank[y == label], (y == label).sum()
        squares = (points[:, None] - points).square().sum(-1)
        gram = points @ points.T if kernel == "mean" else torch.exp(-0.1 * squares)
        centring = torch.eye(n, dtype=float) - 1 / n
        other = centring @ torch.exp(-6 * (near[:, None] - near) ** 2) @ centring
        tops.append((gram * other).sum() / n)
        bottoms.append(other.trace())
    tops, bottoms = torch.stack(tops), torch.stack(bottoms)
    return 4 * (tops.sum() / bottoms.sum() if reduction == "mean" else (tops / bottoms).sum())


@pytest.mark.parametrize("kernel", ["mean", "rbf"])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@given(st.integers(0, 10**6))
def test_value_and_gradient_match_the_textbook_form(kernel, reduction, seed):
    rng = np.random.default_rng(seed)
    y, value = np.arange(60) % 3, rng.exponential(size=60)
    logits = torch.tensor(rng.normal(size=(60, 3)) + value[:, None], requires_grad=True)
    ours = CACMPenalty({"age": "causal"}, kernel=kernel, reduction=reduction)(
        logits, y, {"age": value}
    )
    theirs = naive(logits, y, value, kernel, reduction)
    assert ours.item() == pytest.approx(theirs.item(), rel=0.01)
    [found], [expected] = (torch.autograd.grad(total, logits) for total in (ours, theirs))
    assert (found - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("kernel", ["mean", "rbf"])
def test_it_has_the_scale_of_cells_and_adds_to_their_penalty(kernel):
    logits, y, a = torch.randn(2, 40, 3), np.arange(40) // 20, np.arange(40) % 2
    cells = CACMPenalty({"a": "causal"}, kernel=kernel)(logits, y, {"a": a})
    both = CACMPenalty(
        {"a": "causal", "b": "causal"}, kernel=kernel, continuous="b", weight={"b": 2}
    )
    torch.testing.assert_close(both(logits, y, {"a": a, "b": a}), 3 * cells, rtol=1e-3, atol=1e-6)


def test_blanks_repeats_units_and_autocast_change_nothing():
    logits, y, age = torch.randn(50, 2).double(), np.arange(50) % 2, np.linspace(1.5, 9.5, 50)
    penalty = CACMPenalty({"age": "selected"})
    expected = penalty(logits, y, {"age": age})
    with torch.autocast("cpu"):
        narrow = penalty(logits.float(), y, {"age": np.exp(age)})
    twice = logits.repeat(2, 1), np.tile(y, 2)
    for second in (age, np.nan * age):
        torch.testing.assert_close(penalty(*twice, {"age": np.append(age, second)}), expected)
    torch.testing.assert_close(narrow, expected.float())
    assert penalty(logits, y, {"age": np.ones(50)}).item() == pytest.approx(0, abs=1e-12)


def test_a_numeric_label_is_conditioned_on_in_bins():
    rng = np.random.default_rng(0)
    y = rng.normal(size=4000)
    a = y + rng.normal(size=4000) > 0
    penalty = CACMPenalty({"a": "selected"})
    assert penalty(torch.tensor(y), y, {"a": a}) < 0.01
    assert penalty(torch.tensor(y + a), y, {"a": a}).item() == pytest.approx(1, abs=0.2)


def test_an_unknown_continuous_name_is_refused():
    with pytest.raises(HoldfastError, match="Did you mean 'age'"):
        CACMPenalty({"age": "causal"}, continuous="ages")
