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
from holdfast.features.embedded import items_of
from holdfast.features.encoding import TableEncoder
from holdfast.features.pretrained.network import PretrainedNetwork
from holdfast.features.views import Matrix
from holdfast.learners.end_to_end.learner import EndToEndLearner, EndToEndNetwork, Schedule
from holdfast.learners.learner import Candidate, Fold
from holdfast.learners.loop import NetworkArchitecture
from holdfast.learners.networks.learner import LINEAR, NetworkLearner
from holdfast.model.predictors import DenseNetwork, Rescaled, Tuned

_HEAD_L2 = 10.0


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
        self.encoders = nn.ModuleDict(
            {m: PretrainedNetwork(source, m) for m, source in sources.items()}
        )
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


class FinetuningLearner(EndToEndLearner):
    name = "finetuned"
    architecture = NetworkArchitecture(
        name="finetuned", learning_rate=5e-5, batch_size=32, steps=0, checkpoints=(0.25, 0.5, 1.0)
    )
    schedule = Schedule(passes=4, fewest_steps=100, most_steps=3000, candidates=3)

    def suits_data(self) -> bool:
        return self.spec.finetune

    def start(self, candidate: Candidate, fold: Fold, device: torch.device) -> EndToEndNetwork:
        learner, setting = NetworkLearner(self.data), {**candidate.setting, "l2": _HEAD_L2}
        probe = Candidate(candidate.algorithm, NetworkLearner, LINEAR, setting)
        *_, result = learner.train([probe], [fold], lambda share: None)
        [head], encoder = result.predictors, self.data.encoder
        # Training goes on towards the fold's own targets.
        head = head.inner if isinstance(head, Rescaled) else head
        assert isinstance(head, DenseNetwork)
        assert isinstance(encoder, TableEncoder)
        model = FinetunedNetwork(encoder, self.data.inputs, self.features.matrix, head, device)
        return EndToEndNetwork(model, model.predictor)
