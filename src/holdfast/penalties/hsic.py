"""The Hilbert-Schmidt independence criterion within strata, for a continuous attribute.

Reference: Gretton, Bousquet, Smola and Schölkopf, "Measuring statistical dependence with
Hilbert-Schmidt norms", ALT 2005. The attribute's kernel is a Gaussian on its ranks. That is an
inner product of a few bumps, so with the mean kernel nothing here is quadratic in the rows.
"""

import numpy as np
import torch
from torch import Tensor

from holdfast.base.devices import precision, send
from holdfast.base.groups import MISSING, Continuum, combine
from holdfast.penalties.layout import SCALE, bumps


def conditional_hsic(
    logits: Tensor, continuum: Continuum, kernel: str, gamma: float, reduction: str
) -> Tensor:
    """[batches, models, rows, classes], and a continuum of [batches, rows] -> [batches, models]."""
    batches, models, rows, _ = logits.shape
    known = (continuum.stratum != MISSING) & ~np.isnan(continuum.rank)
    batch = np.repeat(np.arange(batches), rows)
    stratum = combine([batch, np.where(known, continuum.stratum + 1, 0).ravel()], len(batch))
    size = np.bincount(stratum)
    basis = bumps(np.where(known, continuum.rank, 0.0).ravel())
    means = np.column_stack([np.bincount(stratum, bump) for bump in basis.T]) / size[:, None]
    basis -= means[stratum]
    pool = batch if reduction == "mean" else stratum
    # A spread that is only rounding error must not be blown up.
    spread = np.bincount(pool, np.square(basis).sum(axis=1)).clip(min=1e-9)
    basis *= np.sqrt(SCALE / (size[stratum] * spread[pool]))[:, None]
    weights, code = (
        send(basis.astype(precision(logits)), logits.device),
        send(stratum, logits.device),
    )
    with torch.autocast(logits.device.type, enabled=False):
        if kernel == "rbf":
            weights, code = weights.view(batches, rows, -1), code.view(batches, rows, 1)
            pairs = (weights @ weights.mT) * (code == code.mT)
            points = logits - logits.detach().mean(-2, keepdim=True)
            norms = points.square().sum(-1, keepdim=True)
            distances = (norms + norms.mT - 2 * points @ points.mT).clamp(min=0)
            return (torch.expm1(-gamma * distances) * pairs[:, None]).sum((-1, -2))
        products = logits.transpose(1, 2).flatten(0, 1)[..., None] * weights[:, None, None]
        totals = products.new_zeros(len(size), *products.shape[1:]).index_add(0, code, products)
    of_stratum = np.zeros(len(size), dtype=np.int64)
    of_stratum[stratum] = batch
    values = totals.square().sum((-1, -2))
    return values.new_zeros(batches, models).index_add(0, send(of_stratum, logits.device), values)
