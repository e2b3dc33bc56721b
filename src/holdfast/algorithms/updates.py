"""How losses change the weights."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from holdfast.algorithms.stack import Stack

# Takes the step's number, and a function that computes the batch's losses, [trials].
Update = Callable[[int, Callable[[], Tensor]], None]

_WARM_UP = 0.05


def adam(stack: Stack, network: nn.Module) -> Update:
    """Adam on the summed losses, with a cosine schedule. Trials share no weights."""
    optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)

    def update(step: int, losses: Callable[[], Tensor]) -> None:
        progress = (step - 0.5) / stack.steps
        share = min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
        optimiser.param_groups[0]["lr"] = stack.learning_rate * share
        network.zero_grad()
        losses().sum().backward()
        optimiser.step()

    return update
