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
from holdfast.penalties import mmd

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


@reductions
@given(rows=st.integers(1, 60), seed=st.integers(0, 10**6), side=st.integers(1, 9))
def test_strata_cut_into_tiles_give_the_same(reduction, rows, seed, side):
    logits, y, color, angle, env = batch(rows, seed)
    logits = torch.stack([logits, logits.flip(1) * 2])
    penalty = CACMPenalty(
        {"color": "causal", "angle": "independent"}, kernel="rbf", reduction=reduction
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mmd, "_FEW_PAIRS", 0)
        patch.setattr(mmd, "_LONGEST_SIDE", side)
        patch.setattr(mmd, "_MOST_ON_CPU", 400)
        ours = penalty(logits, y, {"color": color, "angle": angle}, env=env)
    pairs = ((color, [y, env]), (angle, [env]))
    theirs = torch.stack([sum(naive(f, *pair, "rbf", reduction) for pair in pairs) for f in logits])
    torch.testing.assert_close(ours, theirs)
    scales = torch.tensor([1.0, -3.0]).double()
    torch.testing.assert_close(*(torch.autograd.grad(v, logits, scales) for v in (ours, theirs)))


@kernels
@given(seed=st.integers(0, 10**6), values=st.sampled_from([3, 30, 2**62]))
def test_codes_may_be_negative_scattered_or_blank(kernel, seed, values):
    logits, *small = batch(30, seed)
    rng = np.random.default_rng(seed)
    y, color, angle, env = (torch.tensor(rng.integers(-1, values, 4))[codes] for codes in small)
    known = torch.tensor(rng.random(30) < 0.8)
    blanked = [
        value if has else None for value, has in zip(map(str, color.tolist()), known, strict=True)
    ]
    penalty = CACMPenalty({"color": "causal", "angle": "causal"}, kernel=kernel)
    expected = naive(logits[known], color[known], [y[known], env[known]], kernel, "mean")
    expected = expected + naive(logits, angle, [y, env], kernel, "mean")
    torch.testing.assert_close(
        penalty(logits, y, {"color": blanked, "angle": angle}, env), expected
    )


@kernels
def test_second_derivatives_are_right(kernel):
    logits, y, color, angle, _ = batch(12)
    penalty = CACMPenalty({"color": "causal", "angle": "independent"}, kernel=kernel)

    def value(logits):
        return penalty(logits, y, {"color": color, "angle": angle})

    graphs = (False, True)
    gradients = [torch.autograd.grad(value(logits), logits, create_graph=kept) for kept in graphs]
    torch.testing.assert_close(*gradients)
    assert torch.autograd.gradgradcheck(value, logits)


@kernels
def test_no_tensor_is_as_large_as_the_pairs_of_a_large_batch(kernel):
    rows = 4000
    logits, y, color, _, _ = batch(rows)
    # One large stratum, and many small ones that must not be padded to its size.
    y = torch.arange(rows).clamp(min=rows // 2) // 4
    with torch.profiler.profile(profile_memory=True) as profile:
        CACMPenalty({"color": "causal"}, kernel=kernel)(logits, y, {"color": color}).backward()
    sizes = [event.self_cpu_memory_usage / 8 for event in profile.events()]
    assert rows <= max(sizes) < rows**2 / 50


@kernels
def test_nothing_is_read_back_from_the_device(kernel):
    """The meta device has no values, so reading one fails."""
    logits, y, color, _, _ = batch(1000)
    logits = logits.detach().float().to("meta").requires_grad_()
    CACMPenalty({"color": "causal"}, kernel=kernel)(logits, y, {"color": color}).backward()
    assert (logits.grad.shape, logits.grad.dtype) == (logits.shape, torch.float32)


@kernels
def test_a_compiled_step_gives_the_same_and_is_compiled_once(kernel):
    penalty, graphs = CACMPenalty({"color": "causal"}, kernel=kernel), []

    def loss(logits, y, color):
        return logits.square().mean() + penalty(2 * logits, y, {"color": color})

    torch.compiler.reset()
    compiled = torch.compile(loss, backend=lambda graph, _: graphs.append(graph) or graph)
    counts = []
    for seed in range(4):
        logits, y, color, _, _ = batch(seed=seed)
        values = [step(logits, y, color % (seed + 2)) for step in (loss, compiled)]
        torch.testing.assert_close(*(torch.autograd.grad(value, logits) for value in values))
        counts.append(len(graphs))
    assert counts[0] == counts[-1] > 0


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
