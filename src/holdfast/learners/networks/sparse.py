"""A SciPy CSR matrix times a weight matrix, with the gradient for the weights."""

from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from holdfast.base.devices import send


def sparse_product(matrix: sparse.csr_array, weight: Tensor) -> Tensor:
    # On the CPU, SciPy's product halves the time of a fit on text.
    on_cpu = weight.device.type == "cpu"
    return _SciPyProduct.apply(matrix, weight) if on_cpu else bag_product(matrix, weight)


def bag_product(matrix: sparse.csr_array, weight: Tensor) -> Tensor:
    indices, starts = (
        send(part.astype("int64"), weight.device) for part in (matrix.indices, matrix.indptr[:-1])
    )
    values = send(matrix.data, weight.device)
    return torch.nn.functional.embedding_bag(
        indices, weight, starts, mode="sum", per_sample_weights=values
    )


class _SciPyProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: sparse.csr_array, weight: Tensor) -> Tensor:
        ctx.matrix = matrix
        return torch.from_numpy(matrix @ weight.detach().numpy())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(ctx.matrix.T @ gradients[0].numpy())
