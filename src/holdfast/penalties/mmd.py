"""Conditional maximum mean discrepancy (MMD), as pure functions over any leading axes.

Within a stratum, a weighted sum of squared distances over pairs of cells equals a weighted spread
of the cells around their centre. So no function here forms pairs.

Reference: Kaur, Kıcıman and Sharma, "Modeling the data-generating process is necessary for
out-of-distribution generalization", ICLR 2023, Eq. 3.
"""

from typing import NamedTuple

import torch
from torch import Tensor

KERNELS = ("mean", "rbf")
REDUCTIONS = ("mean", "sum")
DEFAULT_GAMMA = 0.1


class Layout(NamedTuple):
    """Where each row stands under each constraint. Tensors are [..., constraints, rows]."""

    stratum: Tensor
    cell: Tensor
    # One more than the largest code.
    bins: int
    # The row's part in the mean of its cell, and in the centre of its stratum.
    in_cell: Tensor
    in_stratum: Tensor
    # What the squared distance between those two counts for.
    vote: Tensor


def lay_out(stratum: Tensor, cell: Tensor, bins: int, reduction: str, dtype: torch.dtype) -> Layout:
    """Prepare codes in [0, bins), shaped [..., constraints, rows]. Rows coded -1 take no part.

    "sum" adds up all pairs of cells in all strata, as the paper does. "mean" averages them, a pair
    counting n_i * n_j / n_stratum, so a small cell has a small vote and the scale stays fixed.
    """
    known = (cell >= 0).to(dtype)
    stratum, cell = stratum.clamp(min=0), cell.clamp(min=0)
    cell_size = _totals(known, cell, bins).clamp(min=1)
    in_cell = known / cell_size
    mass = in_cell if reduction == "sum" else known
    stratum_mass = _totals(mass, stratum, bins).clamp(min=1)
    if reduction == "sum":
        vote = mass * stratum_mass
    else:
        pairs = (known * (1 - cell_size / stratum_mass)).sum(-1, keepdim=True) / 2
        # Any real pair counts at least 1/2; with none, rounding must not be magnified.
        vote = known * (pairs > 0) / pairs.clamp(min=0.25)
    return Layout(stratum, cell, bins, in_cell, mass / stratum_mass, vote)


def mean_difference(logits: Tensor, layout: Layout) -> Tensor:
    """Squared distance of mean logits. [..., rows, classes] -> [..., constraints]; O(rows)."""
    values = logits.transpose(-1, -2).unsqueeze(-3)

    def means(share: Tensor, codes: Tensor) -> Tensor:
        return _totals(values * share.unsqueeze(-2), codes.unsqueeze(-2), layout.bins)

    gap = means(layout.in_cell, layout.cell) - means(layout.in_stratum, layout.stratum)
    return (gap.square().sum(-2) * layout.vote).sum(-1)


def rbf_discrepancy(logits: Tensor, layout: Layout, gamma: float) -> Tensor:
    """Biased MMD² under exp(-gamma * |u - v|²). [..., rows, classes] -> [..., constraints]."""
    centred = logits - logits.mean(-2, keepdim=True).detach()
    norms = centred.square().sum(-1, keepdim=True)
    distances = (norms + norms.mT - 2 * centred @ centred.mT).clamp(min=0)
    # The pair weights add up to 0, so the kernel's leading 1 can go. At a small gamma it would
    # swamp the rest in float32.
    kernel = torch.expm1(-gamma * distances)

    def pair_weights(share: Tensor, codes: Tensor) -> Tensor:
        together = codes.unsqueeze(-1) == codes.unsqueeze(-2)
        return together * layout.vote.unsqueeze(-1) * share.unsqueeze(-2)

    weights = pair_weights(layout.in_cell, layout.cell)
    weights = weights - pair_weights(layout.in_stratum, layout.stratum)
    return (weights * kernel.unsqueeze(-3)).sum((-1, -2))


def conditional_mmd(logits: Tensor, layout: Layout, kernel: str, gamma: float) -> Tensor:
    """The penalty of each constraint. [..., rows, classes] -> [..., constraints]."""
    if kernel == "rbf":
        return rbf_discrepancy(logits, layout, gamma)
    return mean_difference(logits, layout)


def _totals(values: Tensor, codes: Tensor, bins: int) -> Tensor:
    """For each row of the last axis, the sum over the rows that share its code."""
    codes = codes.expand_as(values)
    sums = values.new_zeros((*values.shape[:-1], bins)).scatter_add(-1, codes, values)
    return sums.gather(-1, codes)
