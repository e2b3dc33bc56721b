"""A network that is trained end to end, as a stack of one trial."""

from collections.abc import Callable
from itertools import takewhile

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from holdfast.algorithms.stack import Pass, SingleNetwork
from holdfast.base.devices import send, snapshot
from holdfast.base.groups import Codes
from holdfast.features.embedded import items_of
from holdfast.features.encoding import TableEncoder
from holdfast.features.pretrained.embedding import load_network
from holdfast.features.views import Matrix
from holdfast.model.predictors import DenseNetwork, Tuned


class EndToEndNetwork(SingleNetwork):
    def __init__(self, model: nn.Module, predictor: Callable[[], Tuned]) -> None:
        """`model` takes positions in the data, and gives [rows, outputs]."""
        super().__init__()
        self.model, self.predictor = model, predictor

    def forward(self, rows: Codes, inputs: Matrix | None = None) -> Pass:
        outputs = self.model(rows[0])[None]
        return Pass(outputs, outputs)


class FinetunedNetwork(nn.Module):
    def __init__(
        self,
        encoder: TableEncoder,
        table: pd.DataFrame,
        frozen: Matrix,
        head: DenseNetwork,
        device: torch.device,
    ) -> None:
        """`frozen` is the table's features before tuning. Images stay on disk."""
        super().__init__()
        self._frozen, self._columns, self._device = frozen, head.columns, device
        self._spans = encoder.embedded_spans()
        self._items = [np.array(items_of(table[c.name], c.medium), object) for c, _ in self._spans]
        sources = {column.medium: column.source for column, _ in self._spans}
        self.encoders = nn.ModuleDict({m: load_network(source, m) for m, source in sources.items()})
        for network in self.encoders.values():
            _freeze_early_blocks(network)
        self._start = {
            n: p.detach().clone() for n, p in self.encoders.named_parameters() if p.requires_grad
        }
        self.weight, self.bias = (nn.Parameter(torch.tensor(array)) for array in head.arrays)
        self.to(device)

    def train(self, mode: bool = True) -> "FinetunedNetwork":
        """Small, reweighted batches would spoil the statistics of batch normalisation."""
        return super().train(False)

    def forward(self, rows: Codes) -> Tensor:
        fixed = self._frozen[rows][:, : len(self._columns)]
        features = send(fixed.toarray() if sparse.issparse(fixed) else fixed.copy(), self._device)
        for (column, span), items in zip(self._spans, self._items, strict=True):
            if len(filled := np.flatnonzero(items[rows] != "")):
                vectors = self.encoders[column.medium](items[rows[filled]])
                centre = send(column.centre.copy(), self._device)
                features[send(filled, self._device), span] = (vectors - centre) / column.scale
        return features @ self.weight + self.bias

    def predictor(self) -> Tuned:
        weight, bias = (part.detach().cpu().numpy().copy() for part in (self.weight, self.bias))
        return Tuned(DenseNetwork(self._columns, (weight,), (bias,)), snapshot(self.encoders))

    @torch.no_grad()
    def go_halfway_back(self) -> None:
        """To the starting weights, for their robustness (Wortsman et al., CVPR 2022)."""
        for name, parameter in self.encoders.named_parameters():
            if name in self._start:
                parameter.lerp_(self._start[name].to(parameter.device), 0.5)


def _freeze_early_blocks(network: nn.Module) -> None:
    """All that comes before the last third of its largest list of blocks."""

    def size(module: nn.Module) -> int:
        return sum(parameter.numel() for parameter in module.parameters())

    lists = [module for module in network.modules() if isinstance(module, nn.ModuleList)]
    if blocks := max(lists, key=size, default=None):
        first = next(blocks[2 * len(blocks) // 3].parameters(), None)
        for parameter in takewhile(lambda own: own is not first, network.parameters()):
            parameter.requires_grad_(False)
