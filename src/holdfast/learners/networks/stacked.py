"""Many linear models or MLPs of one shape as a single module, on dense or sparse rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from holdfast.algorithms.stack import Network, Pass
from holdfast.base.devices import send
from holdfast.base.groups import Codes, Floats
from holdfast.features.views import Matrix
from holdfast.model.predictors import DenseNetwork

_ROWS_FOR_ENERGY = 65_536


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


class StackedNetwork(Network):
    """The settings of a fold share its batch and its initial weights.

    So their first layers are one product, and their differences are due to the setting alone.
    Activations are [trials, units, rows]. Then no layer needs a copy, and a product with few
    classes or settings is several times quicker than with the rows first.
    """

    def __init__(
        self,
        features: Matrix,
        widths: Sequence[int],
        decay: Tensor,
        fold_rngs: Sequence[np.random.Generator],
        *,
        bounded: bool = False,
        paper_defaults: bool = False,
        embedded: bool = False,
        linear_features: bool = False,
    ) -> None:
        """`decay` is [folds, settings], the L2 strength of each trial, on the training device.

        `bounded` features end in tanh. `paper_defaults` start as `nn.Linear` does. An
        `embedded` first layer starts as word embeddings do, with a sum of variance 1.
        `linear_features` have no ReLU.
        """
        super().__init__()
        self.bounded, self._linear_features = bounded, linear_features and not bounded
        self.folds, self.settings = decay.shape
        self.device = decay.device
        self._is_sparse = sparse.issparse(features)
        self.features: Matrix = features
        if not self._is_sparse:
            self.features = torch.as_tensor(self.features, device=self.device)
        sample = features[:: 1 + features.shape[0] // _ROWS_FOR_ENERGY]
        values = sample.data if self._is_sparse else sample
        row_energy = np.linalg.norm(values) ** 2 / sample.shape[0]
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for layer, (inputs, outputs) in enumerate(pairwise([features.shape[1], *widths])):
            # A hidden unit starts with a variance near 1/2, however large or sparse its input.
            energy = inputs if layer else max(row_energy, 1)
            spread = 0 if layer == len(widths) - 1 else (1.5 / energy) ** 0.5
            spread = inputs**-0.5 if paper_defaults else spread
            spread = (3 / energy) ** 0.5 if embedded and not layer else spread
            drawn = np.stack([rng.uniform(-1, 1, (inputs + 1, outputs)) for rng in fold_rngs])
            start = torch.tensor(drawn * spread, dtype=torch.float32, device=self.device)
            start = start.mT.unsqueeze(1).expand(-1, self.settings, -1, -1)
            strength = decay[:, :, None, None].expand(-1, -1, outputs, 1)
            # Settings join the folds, but in the first layer the outputs.
            axis, parts = 0 if layer else 1, (start[..., 1:], start[..., :1], strength)
            weight, bias, strength = (part.flatten(axis, axis + 1) for part in parts)
            if self._is_sparse and not layer:
                # Broadcasting over a short last axis would cost more than the optimiser's step.
                weight, strength = weight.mT, strength.expand_as(weight).mT
            self.weights.append(decaying(_parameter(weight), strength.contiguous()))
            self.biases.append(_parameter(bias))
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def start_at(self, priors: Floats) -> None:
        """Make each fold's trials give its prior, [folds, outputs], for a start.

        A model that learns nothing then keeps the base rates, and no scaling can turn them round.
        """
        bias = self.by_trial([parameter.data for parameter in self.parameters()])[-1]
        bias += send(priors.astype(np.float32), self.device)[:, None, :, None]

    def forward(self, rows: Codes, inputs: Matrix | None = None) -> Pass:
        features = values = self._first_layer(rows, inputs)
        by_trial = (self.folds * self.settings, -1, rows.shape[1])
        for weight, bias in self._layers[1:]:
            is_head = weight is self._layers[-1][0]
            if is_head and self._linear_features:
                features = values
            else:
                features = values.tanh_() if is_head and self.bounded else values.relu_()
            values = torch.baddbmm(bias, weight, features.view(by_trial))
        return Pass(features.view(by_trial).mT, values.view(by_trial).mT)

    def by_trial(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        first, *later = tensors
        first = (first.mT if self._is_sparse else first).unflatten(1, (self.settings, -1))
        return [first, *(t.view(self.folds, self.settings, -1, t.shape[-1]) for t in later)]

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        self.weights[-1].data.copy_(weight.mT)
        self.biases[-1].data.copy_(bias.unsqueeze(-1))

    def predictor(self, fold: int, setting: int, columns: Codes) -> DenseNetwork:
        parts = self.by_trial([parameter.detach() for parameter in self.parameters()])
        arrays = [part[fold, setting].mT.cpu().numpy().copy() for part in parts]
        weights, biases = arrays[: len(self._layers)], arrays[len(self._layers) :]
        if self._linear_features:
            biases[-2:] = [biases[-2] @ weights[-1] + biases[-1]]
            weights[-2:] = [weights[-2] @ weights[-1]]
        return DenseNetwork(
            columns, tuple(weights), tuple(bias[0] for bias in biases), self.bounded
        )

    def _first_layer(self, rows: Codes, inputs: Matrix | None) -> Tensor:
        """[folds, settings * outputs, rows]."""
        weight, bias = self._layers[0]
        if not self._is_sparse:
            if inputs is None:
                dense = self.features.index_select(0, send(rows.ravel(), self.device))
            else:
                dense = send(inputs, self.device)
            return torch.baddbmm(bias, weight, dense.view(*rows.shape, -1).mT)
        # Each fold reads its own block of one tall weight matrix.
        batch = self.features[rows.ravel()] if inputs is None else inputs
        block_starts = np.arange(self.folds) * batch.shape[1]
        shift = np.repeat(block_starts, np.diff(batch.indptr[:: rows.shape[1]]))
        shape = (rows.size, self.folds * batch.shape[1])
        blocks = sparse.csr_array((batch.data, batch.indices + shift, batch.indptr), shape=shape)
        product = sparse_product(blocks, weight.flatten(0, 1)).unflatten(0, rows.shape)
        return product.mT.contiguous() + bias


def decaying(parameter: nn.Parameter, strength: Tensor) -> nn.Parameter:
    """Give a parameter an L2 term for each trial, which torch's optimisers cannot express."""

    def add_decay(parameter: Tensor) -> None:
        assert parameter.grad is not None
        parameter.grad.addcmul_(parameter.detach(), strength)

    if strength.any():
        parameter.register_post_accumulate_grad_hook(add_decay)
    return parameter


def _parameter(start: Tensor) -> nn.Parameter:
    return nn.Parameter(start.clone(memory_format=torch.contiguous_format))
