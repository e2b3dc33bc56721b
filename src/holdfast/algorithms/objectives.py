"""Objectives turn outputs into one loss for each trial. These are the ones that others build on."""

from collections.abc import Callable

from torch import Tensor

from holdfast.algorithms.stack import Outputs, Stack

Objective = Callable[[Outputs], Tensor]


def row_losses(logits: Tensor, y: Tensor) -> Tensor:
    """Cross-entropy. [..., rows, classes] and [..., rows] -> [..., rows].

    For a numeric label it is that of a Gaussian: half the squared error.
    """
    if y.is_floating_point():
        return (logits.squeeze(-1) - y).square() / 2
    # With few classes, the CPU kernel is several times faster when rows are the last axis.
    return -logits.mT.log_softmax(-2).gather(-2, y.unsqueeze(-2)).squeeze(-2)


def mean_cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    return row_losses(logits, y).mean(-1)


def cross_entropy(stack: Stack) -> Objective:
    return lambda outputs: mean_cross_entropy(outputs.logits, outputs.y)
