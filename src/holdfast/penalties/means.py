"""The mean-difference kernel. Time and memory are linear in the rows."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from holdfast.base.devices import precision, send
from holdfast.penalties.layout import Layout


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
