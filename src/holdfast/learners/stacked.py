"""Many linear models or MLPs of one shape as a single module: folds by settings."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from holdfast.algorithms.stack import Network, Pass
from holdfast.data.columns import Matrix
from holdfast.groups import Codes
from holdfast.learners.predictor import Predictor
from holdfast.learners.sparse import sparse_product


class StackedNetwork(Network):
    """The settings of a fold share its batch and its initial weights.

    So their first layers are one product, and their differences are due to the setting alone.
    """

    def __init__(
        self,
        features: Matrix,
        widths: Sequence[int],
        decay: Tensor,
        fold_rngs: Sequence[np.random.Generator],
        *,
        bounded: bool = False,
        stock: bool = False,
        embedded: bool = False,
    ) -> None:
        """`decay` is [folds, settings], the L2 strength of each trial, on the training device.

        `bounded` features end in tanh. `stock` starting weights are those of `nn.Linear`. An
        `embedded` first layer starts as word embeddings do, with a sum of variance 1.
        """
        super().__init__()
        self.bounded = bounded
        self.folds, self.settings = decay.shape
        self.device = decay.device
        is_sparse = sparse.issparse(features)
        self.features = features if is_sparse else torch.as_tensor(features, device=self.device)
        row_energy = (
            np.linalg.norm(features.data if is_sparse else features) ** 2 / features.shape[0]
        )
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for layer, (inputs, outputs) in enumerate(pairwise([features.shape[1], *widths])):
            # A hidden unit starts with a variance near 1/2, however large or sparse its input.
            energy = inputs if layer else max(row_energy, 1)
            spread = 0 if layer == len(widths) - 1 else (1.5 / energy) ** 0.5
            spread = inputs**-0.5 if stock else spread
            spread = (3 / energy) ** 0.5 if embedded and not layer else spread
            drawn = np.stack([rng.uniform(-1, 1, (inputs + 1, outputs)) for rng in fold_rngs])
            start = torch.tensor(drawn * spread, dtype=torch.float32, device=self.device)
            start = start.unsqueeze(1).repeat(1, self.settings, 1, 1)
            weight, strength = start[:, :, 1:], decay[:, :, None, None]
            if layer == 0:
                weight, strength = weight.transpose(1, 2), strength.transpose(1, 2)
            weight = weight.clone(memory_format=torch.contiguous_format)
            self.weights.append(decaying(nn.Parameter(weight), strength))
            self.biases.append(nn.Parameter(start[:, :, :1].clone()))

    def forward(self, rows: Codes, inputs: Matrix | None = None) -> Pass:
        values = self._first_layer(rows, inputs).unflatten(2, (self.settings, -1)).transpose(1, 2)
        features = values = (self.biases[0] + values).flatten(0, 1)
        for weight, bias in list(zip(self.weights, self.biases, strict=True))[1:]:
            squash = self.bounded and weight is self.weights[-1]
            features = values.tanh() if squash else values.relu()
            values = torch.baddbmm(bias.flatten(0, 1), features, weight.flatten(0, 1))
        return Pass(features, values)

    def by_trial(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensors[0].transpose(1, 2), *tensors[1:]]

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        for parameter, value in ((self.weights[-1], weight), (self.biases[-1], bias)):
            parameter.data.copy_(value.view_as(parameter))

    def predictor(self, fold: int, setting: int, columns: Codes) -> Predictor:
        first, *later = self.weights
        weights = [first[fold, :, setting], *(weight[fold, setting] for weight in later)]
        biases = [bias[fold, setting, 0] for bias in self.biases]
        return Predictor(columns, _arrays(weights), _arrays(biases), self.bounded)

    def _first_layer(self, rows: Codes, inputs: Matrix | None) -> Tensor:
        weight = self.weights[0].flatten(2)
        if isinstance(self.features, Tensor):
            if inputs is None:
                positions = torch.as_tensor(rows.ravel(), device=self.device)
                dense = self.features.index_select(0, positions)
            else:
                dense = torch.as_tensor(inputs, device=self.device)
            return torch.bmm(dense.unflatten(0, rows.shape), weight)
        # Each fold reads its own block of one tall weight matrix.
        batch = self.features[rows.ravel()] if inputs is None else inputs
        block_starts = np.arange(self.folds) * batch.shape[1]
        shift = np.repeat(block_starts, np.diff(batch.indptr[:: rows.shape[1]]))
        shape = (rows.size, self.folds * batch.shape[1])
        blocks = sparse.csr_array((batch.data, batch.indices + shift, batch.indptr), shape=shape)
        return sparse_product(blocks, weight.flatten(0, 1)).unflatten(0, rows.shape)


def decaying(parameter: nn.Parameter, strength: Tensor) -> nn.Parameter:
    """Give a parameter an L2 term for each trial, which stock optimisers cannot express."""

    def add_decay(parameter: Tensor) -> None:
        assert parameter.grad is not None
        parameter.grad.addcmul_(parameter.detach(), strength)

    if strength.any():
        if strength.numel() > 1:
            # Broadcasting over a short last axis would cost more than the whole optimiser step.
            strength = strength.expand_as(parameter).contiguous()
        parameter.register_post_accumulate_grad_hook(add_decay)
    return parameter


def _arrays(tensors: list[Tensor]) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().cpu().numpy().copy() for tensor in tensors)
