"""Whole training runs against plain PyTorch modules and optimisers."""

from copy import deepcopy
from dataclasses import replace
from itertools import repeat

import numpy as np
import pytest
import torch
from samples import stack_of, tied_data, tied_set
from torch import nn
from torch.nn.functional import cross_entropy

from holdfast.algorithms import updates
from holdfast.algorithms.lookup import find_algorithm
from holdfast.algorithms.stack import cross_entropy as plain_objective
from holdfast.learners.learner import NetworkArchitecture
from holdfast.learners.loop import train
from holdfast.learners.networks.stacked import StackedNetwork

TRAIN = tied_set(60, classes=3)
X, Y = torch.tensor(tied_data(60, classes=3).inputs), torch.tensor(TRAIN.y)
STEPS, RATE = 6, 0.05


def run(name, settings, decay=0.0):
    """The update of `name` on full batches: each trial's starting module, and its final logits."""
    stack, rows = stack_of(TRAIN, settings, STEPS, rate=RATE), np.arange(60)
    decays = torch.full((1, len(settings)), decay)
    network = StackedNetwork(X.numpy(), [4, 3], decays, stack.rngs, paper_defaults=True)
    start, module = (
        network.predictor(0, 0, np.arange(2)),
        nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 3)),
    )
    for layer, weight, bias in zip(module[::2], start.weights, start.biases, strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(weight.T), torch.tensor(bias)
    algorithm = replace(
        find_algorithm(name), batches=lambda *_: repeat(rows), objective=plain_objective
    )
    list(
        train(
            algorithm,
            stack,
            network,
            NetworkArchitecture(name="test", learning_rate=RATE, batch_size=60, steps=STEPS),
        )
    )
    return module, network(rows[None])[1].detach()


def descend(module, optimiser, steps):
    for _ in range(steps):
        optimiser.zero_grad()
        cross_entropy(module(X), Y).backward()
        optimiser.step()


def assert_close(logits, module):
    torch.testing.assert_close(logits, module(X).detach(), atol=1e-4, rtol=1e-4)


def test_the_papers_training_is_pytorchs_adam_with_decay_on_the_weights():
    module, [logits] = run("erm", [{}], decay=0.1)
    weights, biases = ([getattr(layer, key) for layer in module[::2]] for key in ("weight", "bias"))
    groups = [{"params": weights, "weight_decay": 0.1}, {"params": biases}]
    descend(module, torch.optim.Adam(groups, RATE), STEPS)
    assert_close(logits, module)


@pytest.mark.parametrize(("name", "factor"), [("irm", 1), ("vrex", 1), ("rdm", 0.3)])
def test_adam_restarts_after_the_warm_up(name, factor):
    module, [logits] = run(name, [{"warm_up": 1 / 3}])
    descend(module, torch.optim.Adam(module.parameters(), RATE), 2)
    descend(module, torch.optim.Adam(module.parameters(), RATE * factor), 4)
    assert_close(logits, module)


def test_the_network_rests_on_the_discriminators_turns():
    module, [logits] = run("dann", [{"discriminator_steps": 2, "beta1": 0.5}])
    descend(module, torch.optim.Adam(module.parameters(), RATE, (0.5, 0.9)), 2)
    assert_close(logits, module)


def test_sam_climbs_each_trial_by_its_own_radius():
    radii = (0.05, 0.5)
    start, stacked = run("sam", [{"radius": radius} for radius in radii])
    for radius, logits in zip(radii, stacked, strict=True):
        module = deepcopy(start)
        optimiser = torch.optim.Adam(module.parameters(), RATE)
        for _ in range(STEPS):
            gradients = torch.autograd.grad(cross_entropy(module(X), Y), module.parameters())
            length, climbed = (
                torch.cat([gradient.ravel() for gradient in gradients]).norm(),
                deepcopy(module),
            )
            for parameter, gradient in zip(climbed.parameters(), gradients, strict=True):
                parameter.data += radius * gradient / length
            gradients = torch.autograd.grad(cross_entropy(climbed(X), Y), climbed.parameters())
            for parameter, gradient in zip(module.parameters(), gradients, strict=True):
                parameter.grad = gradient
            optimiser.step()
        assert_close(logits, module)


def test_adam_counts_its_steps_in_the_type_that_the_cuda_kernel_reads(monkeypatch):
    types = []
    monkeypatch.setattr(
        updates, "adam", lambda *lists, **_: types.extend(c.dtype for c in lists[5])
    )
    module = nn.Linear(2, 1).double()
    updates.Adam(stack_of(TRAIN, [{}], STEPS), module)(1, lambda: module(X.double()))
    assert types == [torch.float32] * 2
