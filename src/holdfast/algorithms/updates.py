"""How losses change the weights."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from holdfast.algorithms.stack import Network, Stack

# Takes the step's number, and a function that computes the batch's losses, [trials].
Update = Callable[[int, Callable[[], Tensor]], None]

_WARM_UP = 0.05


class Adam:
    """Adam on the summed losses, at the stack's rate for each step. Trials share no weights."""

    def __init__(
        self, stack: Stack, network: Network, beta1: float = 0.9, rate_factor: float = 1.0
    ) -> None:
        self._stack, self._rate = stack, stack.learning_rate * rate_factor
        betas = (beta1, 0.999 if stack.stock else 0.99)
        self._optimiser = torch.optim.Adam(network.parameters(), betas=betas, fused=True)

    def measure(self, losses: Tensor) -> None:
        self._optimiser.zero_grad()
        losses.sum().backward()

    def move(self, step: int) -> None:
        progress = (step - 0.5) / self._stack.steps
        share = min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
        self._optimiser.param_groups[0]["lr"] = self._rate * (1 if self._stack.stock else share)
        self._optimiser.step()

    def __call__(self, step: int, losses: Callable[[], Tensor]) -> None:
        self.measure(losses())
        self.move(step)


def warming_up(stack: Stack, step: int) -> bool:
    """The setting `warm_up` is the share of the steps before a penalty takes its full weight."""
    return step <= round(stack.shared("warm_up") * stack.steps)


def restarted(stack: Stack, network: Network, rate_factor: float = 1.0) -> Update:
    """A fresh Adam after the warm-up, since its moments do not suit the jump in the gradient."""
    before, after = Adam(stack, network), Adam(stack, network, rate_factor=rate_factor)
    return lambda step, losses: (before if warming_up(stack, step) else after)(step, losses)
