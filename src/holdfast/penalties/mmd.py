"""Conditional maximum mean discrepancy (MMD), with its gradient in closed form.

Logits are [batches, models, rows, classes]: the models of a batch share its layout.

Reference: Kaur, Kıcıman and Sharma, "Modeling the data-generating process is necessary for
out-of-distribution generalization", ICLR 2023, Eq. 3.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holdfast.devices import send
from holdfast.penalties.layout import Layout
from holdfast.penalties.tiles import tiles

KERNELS = ("mean", "rbf")
DEFAULT_GAMMA = 0.1

# How many kernel values exist at once: a CPU wants them in its cache, and a GPU few launches.
_MOST_ON_CPU, _MOST_ELSEWHERE = 2**18, 2**24

# From logits to the penalty, [batches, models], and its gradient.
Measure = Callable[[Tensor], tuple[Tensor, Tensor]]


def conditional_mmd(logits: Tensor, layout: Layout, kernel: str, gamma: float) -> Tensor:
    """The sum over constraints, as [batches, models]."""
    measure = partial(rbf_discrepancy, gamma=gamma) if kernel == "rbf" else mean_difference
    return _ClosedForm.apply(logits, partial(measure, layout=layout))


def mean_difference(logits: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
    """The squared distance of mean logits, and its gradient. Linear in the rows."""
    (batches, models, _, classes), constraints = logits.shape, layout.vote.shape[1]
    shares = np.stack([layout.in_cell, layout.in_stratum, layout.vote]).reshape(3, -1)
    in_cell, in_stratum, vote = send(shares, logits.device, logits.dtype).unbind()
    # With cells as the last axis, each sum over them runs through adjacent memory.
    values = logits.permute(1, 3, 0, 2).unsqueeze(3).expand(-1, -1, -1, constraints, -1)
    cell, stratum = (
        send(codes.ravel(), logits.device).expand(models, classes, -1)
        for codes in (layout.cell, layout.stratum)
    )
    zeros = logits.new_zeros(stratum.shape)
    means = zeros.scatter_add(2, cell, values.flatten(2)) * in_cell
    gap = means - zeros.scatter_add(2, stratum, means * in_stratum).gather(2, stratum)
    pull = gap * vote
    value = (gap * pull).view(models, classes, batches, -1).sum((1, 3))
    slope = (pull * (2 * in_cell)).gather(2, cell).view(values.shape).sum(3)
    return value.T, slope.permute(2, 0, 3, 1)


def rbf_discrepancy(logits: Tensor, layout: Layout, gamma: float) -> tuple[Tensor, Tensor]:
    """Biased MMD² under exp(-gamma * |u - v|²), and its gradient. Memory is linear in the rows."""
    batches, models, rows, classes = logits.shape
    device, points = logits.device, logits.transpose(0, 1).flatten(1, 2)
    value, slope = points.new_zeros(models, batches), points.new_zeros(points.shape)
    most = _MOST_ON_CPU if device.type == "cpu" else _MOST_ELSEWHERE
    for lot in tiles(layout, most // models):
        row, cells = send(lot.rows, device), send(lot.cells, device)
        vote, together, apart = send(lot.weights, device, logits.dtype).unsqueeze(2).unbind()
        weights = together.where(cells[0].unsqueeze(2) == cells[1].unsqueeze(1), apart) * vote.mT
        sides = points.index_select(1, row.flatten()).view(models, *row.shape, classes)
        # Measured from one of a tile's own points, distances lose little to rounding.
        sides = sides - sides[:, :1, :, :1]
        left, right = sides.unbind(1)
        left_norms, right_norms = (-gamma * sides.square().sum(-1, keepdim=True)).unbind(1)
        exponent = (left @ right.mT).mul_(2 * gamma).add_(left_norms).add_(right_norms.mT)
        # The weights add up to 0, so the kernel's leading 1 can go. At a small gamma it would
        # swamp the rest in float32.
        terms = exponent.clamp_(max=0).expm1_() * weights
        value.index_add_(1, send(lot.batch, device), terms.sum((2, 3)))
        terms = terms + weights
        pull = terms @ right - terms.sum(3, keepdim=True) * left
        slope.scatter_add_(1, row[0].view(1, -1, 1).expand(models, -1, classes), pull.flatten(1, 2))
    return value.T, (4 * gamma * slope).view(models, batches, rows, classes).transpose(0, 1)


class _ClosedForm(torch.autograd.Function):
    """Keeps the gradient for the backward pass, rather than all that led to the value."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, measure: Measure) -> Tensor:
        value, slope = measure(logits)
        ctx.measure = measure
        ctx.save_for_backward(logits, slope)
        return value

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        logits, slope = ctx.saved_tensors
        # Only for a second derivative.
        if torch.is_grad_enabled():
            slope = ctx.measure(logits)[1]
        return gradients[0][..., None, None] * slope, None
