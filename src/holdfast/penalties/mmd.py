"""Conditional maximum mean discrepancy (MMD), with its gradient in closed form.

Logits are [..., rows, classes]. Their first axes are those of the layout, one batch each. Any that
follow are separate models on the same batch.

Reference: Kaur, Kıcıman and Sharma, "Modeling the data-generating process is necessary for
out-of-distribution generalization", ICLR 2023, Eq. 3.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdfast.base.devices import precision, send
from holdfast.base.groups import Codes, Floats
from holdfast.penalties.layout import Layout

_LONGEST_SIDE = 256
# Up to this many pairs, padding costs less than cutting strata up.
_FEW_PAIRS = 2**15

# How many kernel values exist at once: a CPU wants them in its cache, and a GPU few launches.
_MOST_ON_CPU, _MOST_ELSEWHERE = 2**18, 2**24

KERNELS = ("mean", "rbf")
DEFAULT_GAMMA = 0.1

# From logits to the penalty and its gradient.
Measure = Callable[[Tensor], tuple[Tensor, Tensor]]


def mean_difference(logits: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
    """The squared distance of mean logits, and its gradient."""
    *leading, _, classes = logits.shape
    *batches, constraints, cells = layout.vote.shape
    # Everything is [..., classes, constraints, rows or cells].
    runs = (*leading, classes, constraints)
    shape = (*batches, *[1] * (len(leading) - len(batches)), 1, constraints, -1)
    starts = np.arange(0, math.prod(runs) * cells, cells).reshape(*runs, 1)
    parts = [starts, *(part.reshape(shape) for part in layout)]
    single = precision(logits)
    # On the CPU, NumPy's calls cost half as much as torch's.
    if logits.is_cpu and not torch.is_grad_enabled():
        values = logits.detach().numpy().mT[..., None, :].repeat(constraints, -2)
        value, gradient = _value_and_gradient(values, *parts)
        return torch.from_numpy(np.array(value, single)), torch.from_numpy(gradient.astype(single))
    parts = [part.astype(single) if part.dtype == float else part for part in parts]
    on_device = [send(part, logits.device) for part in parts]
    return _value_and_gradient(logits.mT[..., None, :].expand(*runs, -1), *on_device)


def _value_and_gradient(values: Any, starts: Any, *layout: Any) -> tuple[Any, Any]:
    """For arrays and tensors alike."""
    cell, stratum, in_cell, in_stratum, vote = layout
    of_row, of_cell = starts + cell, starts + stratum
    count = math.prod(of_cell.shape)
    means = _totals(values, of_row, count).reshape(of_cell.shape) * in_cell
    gap = means - _totals(means * in_stratum, of_cell, count).take(of_cell)
    pull = gap * vote
    return (gap * pull).sum((-1, -2, -3)), (pull * (2 * in_cell)).take(of_row).sum(-2).mT


def _totals(values: Any, codes: Any, count: int) -> Any:
    if isinstance(values, np.ndarray):
        return np.bincount(codes.ravel(), values.ravel(), count)
    return values.new_zeros(count).scatter_add(0, codes.ravel(), values.ravel())


class Strips(NamedTuple):
    """The rows of each stratum, cut into strips of one length. Arrays are [strips, length]."""

    # Counted through all batches. Padding repeats a row of the stratum, with no weight.
    row: Codes
    cell: Codes
    # [3, strips, length]: a row's vote, its part in its cell's mean, and in its stratum's centre.
    weights: Floats
    # [strata]: how many strips each has.
    across: Codes

    def tiles(self, most_pairs: int) -> Iterator[Codes]:
        """The two strips of each tile, in lots of [2, tiles]."""
        lot = max(most_pairs // self.row.shape[1] ** 2, 1)
        last_strips, last_tiles = self.across.cumsum(), (self.across**2).cumsum()
        for start in range(0, last_tiles[-1], lot):
            tile = np.arange(start, min(start + lot, last_tiles[-1]))
            own = last_tiles.searchsorted(tile, side="right")
            from_last = np.divmod(last_tiles[own] - 1 - tile, self.across[own])
            yield last_strips[own] - 1 - np.array(from_last)


def cut_strips(layout: Layout) -> Strips | None:
    """A stratum of one cell has no strips. None if all are such."""
    constraints, rows = layout.cell.shape[-2:]
    cell = layout.run_on(layout.cell).ravel()
    entries = layout.compared.ravel()[cell].nonzero()[0]
    if not len(entries):
        return None
    stratum = layout.run_on(layout.stratum).ravel()[cell[entries]]
    entries = entries[stratum.argsort(kind="stable")]
    sizes = np.bincount(stratum)
    sizes = sizes[sizes.nonzero()]
    counted, ends = sizes.tolist(), sizes.cumsum()
    length = _length(counted)
    starts, across = ends - sizes, (sizes + (length - 1)) // length
    if length < max(counted):
        starts = (starts - (across.cumsum() - across) * length).repeat(across)
        starts, ends = starts + length * np.arange(len(starts)), ends.repeat(across)
    places, last = starts[:, None] + np.arange(length), ends[:, None] - 1
    entries = entries[np.minimum(places, last)]
    cell, in_cell = cell[entries], layout.in_cell
    by_cell = np.array([layout.vote * in_cell, in_cell, layout.in_stratum * in_cell])
    weights = by_cell.reshape(3, -1).take(cell, axis=1) * (places <= last)
    row = entries if constraints == 1 else entries // (constraints * rows) * rows + entries % rows
    return Strips(row, cell, weights, across)


def _length(sizes: list[int]) -> int:
    """That of the largest stratum, or an even part of it if small strata would be all padding."""
    largest = max(sizes)
    if len(sizes) * largest**2 <= _FEW_PAIRS:
        return largest
    longest = min(2 * math.hypot(*sizes) / math.sqrt(len(sizes)), _LONGEST_SIDE)
    return math.ceil(largest / math.ceil(largest / longest))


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
