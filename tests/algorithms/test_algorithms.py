from itertools import islice

import numpy as np
import pytest
import torch
from samples import tied_task
from torch.nn.functional import cross_entropy

from holdfast import CACMPenalty
from holdfast.algorithms import ALGORITHMS
from holdfast.algorithms.stack import Outputs, Stack

TASK = tied_task(400, classes=3)


@pytest.mark.parametrize(
    ("name", "power"), [("erm", 0), ("balanced", 1), ("balanced-adjusted", 0.5)]
)
def test_rows_are_drawn_in_proportion_and_only_from_the_fold(name, power):
    rows = np.arange(100, 400)
    stream = ALGORITHMS[name].batches(TASK, rows, 50, np.random.default_rng(0))
    counts = np.bincount(np.concatenate(list(islice(stream, 800))), minlength=400)
    weights = TASK.tie.weights[rows] ** power
    assert not counts[:100].any()
    np.testing.assert_allclose(counts[rows], 40_000 * weights / weights.sum(), atol=20)


def test_fewer_rows_than_a_batch_still_fill_it():
    stream = ALGORITHMS["erm"].batches(TASK, np.array([3, 7]), 64, np.random.default_rng(0))
    batch = next(stream)
    assert (len(batch), set(batch)) == (64, {3, 7})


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
    y = torch.tensor(TASK.y)[rows]
    objective = ALGORITHMS[name].objective(Stack(TASK, settings, 0.1, 10, torch.device("cpu")))
    losses = objective(Outputs(logits, y, rows))
    for trial, weight in enumerate(weights):
        offsets = offset * torch.tensor(TASK.tie.offsets[rows[trial]])
        penalty = CACMPenalty({"a": "causal"}, kernel=kernel, weight=penalised * weight)
        expected = cross_entropy(logits[trial] + offsets, y[trial])
        expected += penalty(logits[trial], y[trial], {"a": TASK.constraints[0].cell[rows[trial]]})
        assert losses[trial].item() == pytest.approx(expected.item(), rel=1e-5)
