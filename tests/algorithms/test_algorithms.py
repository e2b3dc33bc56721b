from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from samples import stack_of, tied_set
from torch.nn.functional import cross_entropy

from holdfast import CACMPenalty
from holdfast.algorithms.cacm import PUBLISHED_CACM
from holdfast.algorithms.lookup import find_algorithm
from holdfast.algorithms.stack import Outputs

TRAIN = tied_set(400, classes=3)


@pytest.mark.parametrize(
    ("name", "power"), [("erm", 0), ("balanced", 1), ("balanced-adjusted", 0.5)]
)
def test_rows_are_drawn_in_proportion_and_only_from_the_fold(name, power):
    rows = np.arange(100, 400)
    stream = find_algorithm(name).batches(TRAIN, rows, 50, np.random.default_rng(0))
    counts = np.bincount(np.concatenate(list(islice(stream, 800))), minlength=400)
    weights = TRAIN.weights[rows] ** power
    assert not counts[:100].any()
    np.testing.assert_allclose(counts[rows], 40_000 * weights / weights.sum(), atol=20)


def test_fewer_rows_than_a_batch_still_fill_it():
    stream = find_algorithm("erm").batches(TRAIN, np.array([3, 7]), 64, np.random.default_rng(0))
    batch = next(stream)
    assert (len(batch), set(batch)) == (64, {3, 7})


@pytest.mark.parametrize(("name", "field"), [("irm", "domain"), ("groupdro", "group")])
def test_each_domain_or_group_fills_an_equal_part_of_every_batch(name, field):
    rows, codes = np.arange(100, 400), getattr(TRAIN, field)
    stream = find_algorithm(name).batches(TRAIN, rows, 90, np.random.default_rng(0))
    batches = list(islice(stream, 300))
    assert all(set(np.bincount(codes[batch])) == {90 // (codes.max() + 1)} for batch in batches)
    assert set(np.concatenate(batches)) == set(rows)


def test_with_many_domains_a_batch_has_several_rows_from_some_of_them():
    train = replace(TRAIN, domain=np.arange(400) // 4)
    stream = find_algorithm("irm").batches(train, np.arange(400), 64, np.random.default_rng(0))
    batches = [train.domain[batch] for batch in islice(stream, 200)]
    assert all(set(np.unique(batch, return_counts=True)[1]) == {8} for batch in batches)
    assert len(set(np.concatenate(batches))) == 100


@pytest.mark.parametrize(("kernel", "weight"), [("rbf", 2), ("mean", 2 / 3)])
def test_the_published_cacm_sums_over_pairs_of_cells(kernel, weight):
    setting = {"penalty": 2.0, "kernel": kernel, "gamma": 0.01}
    logits = torch.randn(60, 3, generator=torch.Generator().manual_seed(0))
    rows, y = torch.arange(60), torch.tensor(TRAIN.y[:60])
    outputs = Outputs(logits[None], y[None], rows[None], logits[None], 1, rows[None].numpy())
    loss = PUBLISHED_CACM.objective(stack_of(TRAIN, [setting]))(outputs)
    gamma = {"gamma": 0.01} if kernel == "rbf" else {}
    penalty = CACMPenalty({"a": "causal"}, kernel=kernel, weight=weight, reduction="sum", **gamma)
    expected = cross_entropy(logits, y) + penalty(logits, y, {"a": TRAIN.domain[:60]})
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)


@pytest.mark.parametrize("kernel", ["mean", "rbf"])
@pytest.mark.parametrize(
    ("name", "offset", "penalised"),
    [("erm", 0, 0), ("adjusted", 1, 0), ("balanced-adjusted", 0.5, 0), ("cacm", 0, 1)],
)
def test_each_trial_gets_its_own_loss(name, offset, penalised, kernel):
    weights = [0.5, 4.0]
    settings = [{"penalty": weight, "kernel": kernel} for weight in weights]
    rows = torch.arange(120).view(2, 60)
    logits = torch.randn(2, 60, 3, generator=torch.Generator().manual_seed(0))
    y = torch.tensor(TRAIN.y)[rows]
    objective = find_algorithm(name).objective(stack_of(TRAIN, settings))
    losses = objective(Outputs(logits, y, rows, logits, 1, rows.numpy()))
    for trial, weight in enumerate(weights):
        offsets = offset * torch.tensor(TRAIN.offsets[rows[trial]])
        penalty = CACMPenalty({"a": "causal"}, kernel=kernel, weight=penalised * weight)
        expected = cross_entropy(logits[trial] + offsets, y[trial])
        expected += penalty(
            logits[trial], y[trial], {"a": TRAIN.constraints["lamp"].cell[rows[trial]]}
        )
        assert losses[trial].item() == pytest.approx(expected.item(), rel=1e-5)
