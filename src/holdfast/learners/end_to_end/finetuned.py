"""Pretrained encoders under a linear head, trained end to end.

The head starts as the best one for the frozen encoders. A random head's first gradients would
distort their features (Kumar et al., ICLR 2022).
"""

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from holdfast.base.devices import send, snapshot
from holdfast.base.groups import Codes
from holdfast.features.columns import Matrix
from holdfast.features.embedded import items_of
from holdfast.features.encoding import TableEncoder
from holdfast.features.pretrained.network import PretrainedNetwork
from holdfast.learners.end_to_end.learner import EndToEndNetwork
from holdfast.model.predictors import Predictor, Tuned


class FinetunedNetwork(EndToEndNetwork):
    def __init__(
        self,
        encoder: TableEncoder,
        table: pd.DataFrame,
        frozen: Matrix,
        head: Predictor,
        device: torch.device,
    ) -> None:
        """`frozen` is the table's features before tuning. Images stay on disk."""
        super().__init__()
        self._frozen, self._columns, self._device = frozen, head.columns, device
        self._spans = encoder.embedded_spans(table)
        self._items = [np.array(items_of(table[c.name], c.medium), object) for c, _ in self._spans]
        sources = {column.medium: column.source for column, _ in self._spans}
        self.encoders = nn.ModuleDict(
            {m: PretrainedNetwork(source, m) for m, source in sources.items()}
        )
        self.weight, self.bias = (nn.Parameter(torch.tensor(array)) for array in head.arrays)
        self.to(device)

    def train(self, mode: bool = True) -> "FinetunedNetwork":
        """Small, reweighted batches would spoil the statistics of batch normalisation."""
        return super().train(False)

    def logits(self, rows: Codes) -> Tensor:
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
        return Tuned(Predictor(self._columns, (weight,), (bias,)), snapshot(self.encoders))
