"""The RBF kernel, tile by tile. Time goes with the pairs in a stratum, and memory with the rows."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdfast.base.devices import precision, send
from holdfast.penalties.layout import Layout
from holdfast.penalties.tiles import cut_strips

# How many kernel values exist at once: a CPU wants them in its cache, and a GPU few launches.
_MOST_ON_CPU, _MOST_ELSEWHERE = 2**18, 2**24


def rbf_discrepancy(logits: Tensor, layout: Layout, gamma: float) -> tuple[Tensor, Tensor]:
    """Biased MMD² under exp(-gamma * |u - v|²), and its gradient."""
    *leading, rows, classes = logits.shape
    if (strips := cut_strips(layout)) is None:
        return logits.new_zeros(leading), 0 * logits
    device, trials = logits.device, math.prod(leading)
    models, length = trials // math.prod(layout.cell.shape[:-2]), strips.row.shape[1]
    # Where each logit is: [models, strips, classes, length].
    row = strips.row[None]
    if models > 1:
        row = row + (row // rows * (models - 1) + np.arange(models)[:, None, None]) * rows
    place = send((row[:, :, None] * classes + np.arange(classes)[:, None]).ravel(), device)
    points = logits.reshape(-1).gather(0, place).view(models, -1, classes, length)
    shares = strips.cell[:, None], *strips.weights[:, :, None].astype(precision(logits))
    side = _Side(points, *(shares if logits.is_cpu else [send(part, device) for part in shares]))
    most = (_MOST_ON_CPU if logits.is_cpu else _MOST_ELSEWHERE) // models
    if len(strips.across) == len(strips.row) and strips.row.size * length <= most:
        sums, pulls = _tile_sums(side, side, gamma)
    else:
        sums, pulls = points.new_zeros(points.shape[:2]), torch.zeros_like(points)
        for lot in strips.tiles(most):
            own, other = lot if logits.is_cpu else send(lot, device)
            found, own = _tile_sums(side.take(own), side.take(other), gamma), torch.as_tensor(own)
            sums, pulls = sums.index_add_(1, own, found[0]), pulls.index_add_(1, own, found[1])
    gradient = (
        logits.new_zeros(logits.numel()).scatter_add_(0, place, pulls.view(-1)).view_as(logits)
    )
    if not leading:
        return sums.sum(), gradient
    trial = send((row[..., 0] // rows).ravel(), device)
    return logits.new_zeros(trials).scatter_add_(0, trial, sums.view(-1)).view(leading), gradient


class _Side(NamedTuple):
    # [models, strips, classes, length]
    points: Tensor
    # [strips, 1, length]. For a CPU they stay NumPy arrays, which are the quicker at this size.
    cell: Any
    vote: Any
    in_cell: Any
    in_stratum: Any

    def take(self, strips: Any) -> "_Side":
        return _Side(self.points[:, strips], *(part[strips] for part in self[1:]))


def _tile_sums(own: _Side, other: _Side, gamma: float) -> tuple[Tensor, Tensor]:
    """Each tile's weighted kernel, and its gradient for the `own` points, counted both ways."""
    # Tiles are [other rows, own rows], so that every sum is over long runs of memory.
    weights = ((other.cell.mT == own.cell) * own.in_cell - own.in_stratum) * other.vote.mT
    weights = weights if isinstance(weights, Tensor) else torch.from_numpy(weights)
    # Measured from one of a tile's own points, distances lose little to rounding.
    origin = own.points[..., :1]
    left = right = (own.points - origin).flatten(0, 1)
    left_norms = right_norms = (left * left).sum(1, keepdim=True)
    if other is not own:
        right = (other.points - origin).flatten(0, 1)
        right_norms = (right * right).sum(1, keepdim=True)
    # Autocast leaves products that are in place alone.
    exponent = (right_norms.mT + left_norms).baddbmm_(right.mT, left, beta=-gamma, alpha=2 * gamma)
    # The weights add up to 0, so the kernel's leading 1 can go. At a small gamma it would swamp
    # the rest in float32.
    terms = exponent.clamp_(max=0).expm1_().view(-1, *weights.shape) * weights
    value, full = terms.sum((2, 3)), terms.add_(weights).flatten(0, 1)
    pulls = (full.sum(1, keepdim=True) * left).baddbmm_(
        right, full, beta=-4 * gamma, alpha=4 * gamma
    )
    return value, pulls.view(own.points.shape)
