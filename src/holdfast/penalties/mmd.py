"""Conditional maximum mean discrepancy (MMD), with its gradient in closed form.

Logits are [..., rows, classes]. Their first axes are those of the layout, one batch each. Any that
follow are separate models on the same batch.

Reference: Kaur, Kıcıman and Sharma, "Modeling the data-generating process is necessary for
out-of-distribution generalization", ICLR 2023, Eq. 3.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from holdfast.penalties.layout import Layout
from holdfast.penalties.means import mean_difference
from holdfast.penalties.rbf import rbf_discrepancy

KERNELS = ("mean", "rbf")
DEFAULT_GAMMA = 0.1

# From logits to the penalty and its gradient.
Measure = Callable[[Tensor], tuple[Tensor, Tensor]]


def conditional_mmd(logits: Tensor, layout: Layout, kernel: str, gamma: float) -> Tensor:
    """The sum over constraints. [..., rows, classes] -> [...]."""
    if kernel == "rbf":
        return _ClosedForm.apply(logits, lambda at: rbf_discrepancy(at, layout, gamma))
    return _ClosedForm.apply(logits, lambda at: mean_difference(at, layout))


class _ClosedForm(torch.autograd.Function):
    """Keeps the gradient for the backward pass, rather than all that led to the value."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, measure: Measure) -> Tensor:
        value, gradient = measure(logits)
        ctx.measure = measure
        ctx.save_for_backward(logits, gradient)
        return value

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        logits, gradient = ctx.saved_tensors
        # Only for a second derivative.
        if torch.is_grad_enabled():
            gradient = ctx.measure(logits)[1]
        [scale] = gradients
        return (scale[..., None, None] if scale.ndim else scale) * gradient, None
