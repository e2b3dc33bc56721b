from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import CEILING, tied_table

from holdfast import CACMPenalty, HoldfastError, HoldfastWarning

kernels = pytest.mark.parametrize("kernel", ["mean", "rbf"])
reductions = pytest.mark.parametrize("reduction", ["mean", "sum"])


def batch(rows=40, seed=0):
    rng = torch.Generator().manual_seed(seed)
    logits = torch.randn(rows, 3, generator=rng, dtype=torch.float64).requires_grad_()
    y, color, angle, env = (torch.randint(n, (rows,), generator=rng) for n in (3, 4, 2, 2))
    return logits, y, color, angle, env


def naive(logits, attribute, given, kernel, reduction, gamma=0.1):
    """The paper's Eq. 3, pair by pair."""

    def similarity(u, v):
        return torch.exp(-gamma * (u[:, None] - v).square().sum(-1)).mean()

    total, votes = logits.sum() * 0, 0
    strata = torch.stack(given, 1)
    for stratum in strata.unique(dim=0):
        inside = (strata == stratum).all(1)
        cells = [logits[inside & (attribute == value)] for value in attribute[inside].unique()]
        for u, v in combinations(cells, 2):
            vote = 1 if reduction == "sum" else len(u) * len(v) / int(inside.sum())
            if kernel == "mean":
                distance = (u.mean(0) - v.mean(0)).square().sum()
            else:
                distance = similarity(u, u) + similarity(v, v) - 2 * similarity(u, v)
            total, votes = total + vote * distance, votes + vote
    return total if reduction == "sum" else total / (votes or 1)


@kernels
@reductions
@given(rows=st.integers(1, 40), seed=st.integers(0, 10**6))
def test_value_and_gradient_match_a_loop_over_pairs(kernel, reduction, rows, seed):
    logits, y, color, angle, env = batch(rows, seed)
    shifts = {"color": "causal", "angle": "independent"}
    penalty = CACMPenalty(shifts, kernel=kernel, reduction=reduction, weight={"angle": 2.5})
    ours = penalty(logits, y, {"color": color, "angle": angle}, env=env)
    theirs = naive(logits, color, [y, env], kernel, reduction)
    theirs = theirs + 2.5 * naive(logits, angle, [env], kernel, reduction)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(value, logits) for value in (ours, theirs)))


def test_two_cells_give_the_squared_distance_of_their_means():
    logits = torch.tensor([[0.0, 0.0], [2.0, 0.0], [4.0, 4.0]])
    value = CACMPenalty({"a": "independent"})(logits, [0, 1, 0], {"a": ["x", "x", "z"]})
    assert value.item() == pytest.approx(25)


@kernels
@reductions
def test_a_batch_with_every_row_twice_has_the_same_penalty(kernel, reduction):
    penalty = CACMPenalty({"color": "causal"}, kernel=kernel, reduction=reduction)
    logits, y, color, _, _ = batch()
    twice = penalty(logits.repeat(2, 1), y.repeat(2), {"color": color.repeat(2)})
    torch.testing.assert_close(twice, penalty(logits, y, {"color": color}))


def test_a_tiny_gamma_survives_float32_and_autocast():
    logits, y, color, _, _ = batch()
    logits = (logits + 30).bfloat16()
    with torch.autocast("cpu", dtype=torch.bfloat16):
        rbf = CACMPenalty({"color": "causal"}, kernel="rbf", gamma=1e-7)(
            logits, y, {"color": color}
        )
    mean = naive(logits.double(), color, [y], "mean", "mean")
    assert rbf.item() == pytest.approx(2e-7 * mean.item(), rel=1e-3)


@kernels
def test_leading_axes_are_separate_trials(kernel):
    logits, y, color, _, _ = batch()
    penalty = CACMPenalty({"color": "causal"}, kernel=kernel)
    each = torch.stack([penalty(scale * logits, y, {"color": color}) for scale in (1, 2)])
    torch.testing.assert_close(
        penalty(torch.stack([logits, 2 * logits]), y, {"color": color}), each
    )


@kernels
@pytest.mark.parametrize("kind", [torch.tensor, np.array, list, pd.Series, pd.Categorical, "text"])
def test_a_blank_attribute_leaves_its_row_out(kernel, kind):
    logits, y, color, _, _ = batch()
    values = [np.nan] * 5 + (color[5:] - 2).tolist()
    values = (
        [None, "", "NA", " ", np.nan, *map(str, values[5:])] if kind == "text" else kind(values)
    )
    value = CACMPenalty({"color": "causal"}, kernel=kernel)(logits, y.numpy(), {"color": values})
    torch.testing.assert_close(value, naive(logits[5:], color[5:], [y[5:]], kernel, "mean"))


@kernels
@pytest.mark.parametrize("rows", [0, 1, 8])
def test_nothing_to_compare_gives_zero_with_a_gradient(kernel, rows):
    logits = batch(rows)[0]
    value = CACMPenalty({"a": "causal"}, kernel=kernel)(logits, [0] * rows, {"a": [None] * rows})
    assert value.item() == 0
    assert not torch.autograd.grad(value, logits)[0].any()


def test_a_graph_and_same_population_give_their_own_constraints():
    logits, y, color, _, env = batch()
    graph = nx.DiGraph([("Xc", "Y"), ("Y", "color"), ("site", "color")])
    expected = naive(logits, color, [y, env], "mean", "mean")
    expected = expected + naive(logits, env, [0 * env], "mean", "mean")
    for penalty in (
        CACMPenalty(graph=graph, label="Y", env="site"),
        CACMPenalty({"color": "causal"}, same_population=True),
    ):
        torch.testing.assert_close(penalty(logits, y, {"color": color}, env=env), expected)


@kernels
def test_the_default_weight_is_useful(kernel):
    def tensors(table):
        x = torch.tensor(table[["signal", "glare"]].to_numpy(np.float32))
        return x, torch.tensor((table.y == "b").to_numpy(int)), {"lamp": table.lamp}

    x, y, lamp = tensors(tied_table(300))
    penalty = CACMPenalty({"lamp": "causal"}, kernel=kernel)
    weight, bias = torch.zeros(2, 2, requires_grad=True), torch.zeros(2, requires_grad=True)
    optimiser = torch.optim.Adam([weight, bias], 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        logits = x @ weight + bias
        (torch.nn.functional.cross_entropy(logits, y) + penalty(logits, y, lamp)).backward()
        optimiser.step()
    x, y, _ = tensors(tied_table(3000, agreement=0.1, seed=1))
    assert ((x @ weight + bias).argmax(1) == y).float().mean() > CEILING - 0.05


def test_a_penalty_that_never_compares_anything_says_so():
    logits, y, _, _, env = batch()
    penalty = CACMPenalty({"angle": "independent"})
    with pytest.warns(HoldfastWarning, match="was 0 on each"):
        values = [penalty(logits, y, {"angle": env}, env=env) for _ in range(20)]
    assert not any(values)


@pytest.mark.parametrize(
    ("options", "attributes", "message"),
    [
        ({"kernel": "gauss"}, {}, "Unknown kernel"),
        ({"gamma": 0.1}, {}, "needs kernel='rbf'"),
        ({"weight": {"colour": 1}}, {}, "Did you mean 'color'"),
        ({"weight": -1}, {}, "not negative"),
        ({"shifts": {}}, {}, "always be 0"),
        ({}, {"colour": [0] * 40}, "Did you mean 'color'"),
        ({}, {}, "need 'color'"),
        ({"env": "site"}, {"color": [0] * 40}, "need 'site'"),
        ({}, [[0] * 40], "as a dict"),
        ({}, {"color": [0] * 39}, "each of the 40 rows"),
        ({}, {"color": np.linspace(0, 1, 40)}, "looks continuous"),
        ({}, {"color": torch.arange(40)}, "different value in each"),
        ({"weight": [1, 2]}, {}, "must be a number"),
    ],
)
def test_mistakes_are_named(options, attributes, message):
    with pytest.raises(HoldfastError, match=message):
        CACMPenalty(**{"shifts": {"color": "causal"}} | options)(*batch()[:2], attributes)


@kernels
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_logits_on_a_gpu_with_attributes_elsewhere(kernel):
    logits, y, color, _, _ = batch()
    value = CACMPenalty({"color": "causal"}, kernel=kernel)(
        logits.cuda(), y, {"color": color.numpy()}
    )
    expected = naive(logits, color, [y], kernel, "mean")
    assert value.is_cuda
    torch.testing.assert_close(value.cpu(), expected)
    torch.testing.assert_close(*(torch.autograd.grad(v, logits) for v in (value, expected)))
