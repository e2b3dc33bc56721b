"""The adversary of DANN, CDANN and URM: an MLP for each trial, with an optimiser of its own."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor

from holdfast.algorithms.stack import Stack

WIDEST = 256


class Discriminator:
    def __init__(
        self,
        stack: Stack,
        widths: Sequence[int],
        rate: float,
        *,
        beta1: float = 0.9,
        decay: float = 0.0,
        conditions: int = 0,
    ) -> None:
        """With `conditions`, each of that many codes has a vector that is added to the input."""
        self.layers = [
            (stack.uniform(inputs, outputs) / inputs**0.5, stack.uniform(1, outputs) / inputs**0.5)
            for inputs, outputs in pairwise(widths)
        ]
        self.embedding = stack.uniform(conditions, widths[0])
        self._parameters = [tensor for layer in self.layers for tensor in layer]
        self._parameters += [self.embedding] if conditions else []
        self._optimiser = torch.optim.Adam(
            self._parameters, rate, (beta1, 0.999), weight_decay=decay, fused=True
        )

    def __call__(self, values: Tensor, condition: Tensor | None = None) -> Tensor:
        """[trials, rows, inputs] -> [trials, rows, outputs]."""
        if condition is not None:
            values = values + self.embedding.gather(-2, condition.unsqueeze(-1).expand_as(values))
        for number, (weight, bias) in enumerate(self.layers):
            values = torch.baddbmm(bias, values.relu() if number else values, weight)
        return values

    def learn(self, losses: Callable[[], Tensor]) -> None:
        """One step. At other times the weights are frozen, so the network's loss passes by them."""
        self._freeze(False)
        with torch.enable_grad():
            self._optimiser.zero_grad()
            losses().sum().backward()
        self._optimiser.step()
        self._freeze(True)

    def _freeze(self, frozen: bool) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_(not frozen)
