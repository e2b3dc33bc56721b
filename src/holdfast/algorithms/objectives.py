"""Objectives turn outputs into one loss for each trial. These are the ones that others build on."""

from collections.abc import Callable

from torch import Tensor

from holdfast.algorithms.stack import Outputs, Stack

Objective = Callable[[Outputs], Tensor]


def mean_cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    """[..., rows, classes] and [..., rows] -> [...]."""
    # With few classes, the CPU kernel is several times faster when rows are the last axis.
    log_probabilities = logits.mT.log_softmax(-2)
    return -log_probabilities.gather(-2, y.unsqueeze(-2)).mean((-1, -2))


def cross_entropy(stack: Stack) -> Objective:
    return lambda outputs: mean_cross_entropy(outputs.logits, outputs.y)
