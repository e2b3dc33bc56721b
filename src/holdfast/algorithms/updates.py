"""How losses change the weights."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from holdfast.algorithms.stack import Network, Stack

# Takes the step's number, and a function that computes the batch's losses, [trials].
Update = Callable[[int, Callable[[], Tensor]], None]

_WARM_UP = 0.05
_OPTIONS: dict[str, Any] = {
    "fused": True,
    "eps": 1e-8,
    "weight_decay": 0.0,
    "amsgrad": False,
    "maximize": False,
}


class Adam:
    """Adam on the summed losses, at the stack's rate for each step. Trials share no weights.

    This is torch's fused kernel without its Optimizer class, which takes longer than the kernel
    at these sizes, and seconds to import.
    """

    def __init__(
        self,
        stack: Stack,
        network: Network,
        betas: tuple[float, float] | None = None,
        rate_factor: float = 1.0,
    ) -> None:
        self._stack, self._rate = stack, stack.learning_rate * rate_factor
        beta1, beta2 = betas or (0.9, 0.999 if stack.paper_defaults else 0.99)
        self._betas: dict[str, Any] = {"beta1": beta1, "beta2": beta2}

        # The CUDA kernel reads the count of steps as float32, whatever its type.
        self._states = [
            (w, torch.zeros_like(w), torch.zeros_like(w), w.new_zeros((), dtype=torch.float32))
            for w in network.parameters()
        ]

    def measure(self, losses: Tensor) -> None:
        for weight, *_ in self._states:
            weight.grad = None
        losses.sum().backward()

    @torch.no_grad()
    def move(self, step: int) -> None:
        progress = (step - 0.5) / self._stack.steps
        share = min(progress / _WARM_UP, (1 + math.cos(math.pi * progress)) / 2)
        rate = self._rate * (1 if self._stack.paper_defaults else share)
        used = (state for state in self._states if state[0].grad is not None)
        weights, means, squares, counts = map(list, zip(*used, strict=True))
        # The kernel takes no sparse gradient, such as an embedding may have.
        gradients = [weight.grad.to_dense() for weight in weights]
        adam(weights, gradients, means, squares, [], counts, lr=rate, **self._betas, **_OPTIONS)

    def __call__(self, step: int, losses: Callable[[], Tensor]) -> None:
        self.measure(losses())
        self.move(step)


def warming_up(stack: Stack, step: int) -> bool:
    """`warm_up` is the share of the steps before a penalty takes its full weight."""
    return step <= round(stack.shared("warm_up") * stack.steps)


def restarted(stack: Stack, network: Network, rate_factor: float = 1.0) -> Update:
    """A fresh Adam after the warm-up, since its moments do not suit the jump in the gradient."""
    before, after = Adam(stack, network), Adam(stack, network, rate_factor=rate_factor)
    return lambda step, losses: (before if warming_up(stack, step) else after)(step, losses)
