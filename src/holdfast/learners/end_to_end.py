"""The learners of a network that is trained end to end: the user's module, or tuned encoders.

The head starts as the best one for the frozen encoders. A random head's first gradients would
distort their features (Kumar et al., ICLR 2022).
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Setting
from holdfast.algorithms.stack import Pass, SingleNetwork
from holdfast.base.devices import resolve_device, seeded, send, snapshot
from holdfast.base.groups import Codes
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.data import JoinedSets
from holdfast.features.embedded import items_of
from holdfast.features.encoding import TableEncoder
from holdfast.features.module_inputs import MODULE_BATCH_SIZE
from holdfast.features.module_network import ModuleNetwork, in_batches
from holdfast.features.pretrained.embedding import load_network
from holdfast.features.views import Matrix
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.learners.loop import NetworkArchitecture, grid_context, new_stack, train
from holdfast.learners.networks.learner import LINEAR, NetworkLearner
from holdfast.metrics.labels import LabelKind
from holdfast.model.predictors import DenseNetwork, Rescaled, Tuned

_HEAD_L2 = 10.0


class EndToEndNetwork(SingleNetwork):
    def __init__(self, model: nn.Module, predictor: Callable[[], Tuned]) -> None:
        """`model` takes positions in the data, and gives [rows, outputs]."""
        super().__init__()
        self.model, self.predictor = model, predictor

    def forward(self, rows: Codes, inputs: Matrix | None = None) -> Pass:
        outputs = self.model(rows[0])[None]
        return Pass(outputs, outputs)


class Schedule(NamedTuple):
    """What such a network can afford by default."""

    passes: int
    fewest_steps: int
    most_steps: int
    candidates: int


class EndToEndLearner(Learner):
    is_exclusive = end_to_end = True
    architecture: ClassVar[NetworkArchitecture]
    schedule: ClassVar[Schedule]

    @abstractmethod
    def start(self, candidate: Candidate, fold: Fold, device: torch.device) -> EndToEndNetwork:
        """A fresh network for a candidate, on the device."""

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        lacking = Need.MASKS | Need.HIDDEN_LAYER
        return not algorithm.needs & lacking and NetworkLearner.supports(algorithm, label_kind)

    @property
    def most_candidates(self) -> int:
        return self.spec.trials or self.schedule.candidates

    def architectures(self, algorithm: Algorithm, folds: int) -> list[NetworkArchitecture]:
        shape, (passes, fewest, most, _) = self.architecture, self.schedule
        size = self.spec.batch_size or shape.batch_size
        steps = self.asked_steps or int(np.clip(passes * len(self.data) // size, fewest, most))
        rate = self.spec.learning_rate or shape.learning_rate
        return [replace(shape, learning_rate=rate, batch_size=size, steps=steps)]

    def settings(
        self, algorithm: Algorithm, architecture: NetworkArchitecture, alone: bool
    ) -> list[Setting]:
        return algorithm.settings(grid_context(self, [{}], True, alone))

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        [fold], device = folds, resolve_device(self.spec.device)
        sets = JoinedSets.of([fold.train])
        none = np.empty((0, fold.train.outputs), np.float32)
        steps = sum(candidate.architecture.steps for candidate in candidates)

        on_step = partial(progress, 1 / steps)

        for candidate in candidates:
            algorithm, shape = candidate.algorithm, candidate.architecture
            rng = generator(self.spec.seed, algorithm.name, "whole")
            # Dropout and a Dataset's transforms draw from torch's global generator.
            with seeded(device, int(rng.integers(2**63))):
                network = self.start(candidate, fold, device).train()
                stack = new_stack(sets, None, [candidate.setting], shape, device, [rng])
                for step in self._stops(network, train(algorithm, stack, network, shape, on_step)):
                    batches = in_batches(network.model, fold.held_out, shape.batch_size)
                    outputs = fold.train.converted(np.concatenate([none, *batches]))
                    predictor = fold.train.for_data(network.predictor())
                    yield Result(candidate, step, (predictor,), outputs, outputs)
                    network.train()

    def _stops(self, network: EndToEndNetwork, steps: Iterator[int]) -> Iterator[int]:
        """It pauses wherever the network is worth scoring."""
        return steps


class ModuleLearner(EndToEndLearner):
    name = "module"
    view = None
    architecture = NetworkArchitecture(
        name="module",
        learning_rate=1e-3,
        batch_size=MODULE_BATCH_SIZE,
        steps=0,
        checkpoints=(0.1, 0.25, 0.5, 1.0),
    )
    schedule = Schedule(passes=20, fewest_steps=400, most_steps=5000, candidates=5)

    def suits_data(self) -> bool:
        return self.spec.module is not None

    def start(self, candidate: Candidate, fold: Fold, device: torch.device) -> EndToEndNetwork:
        model = ModuleNetwork(self.spec.module, self.data.inputs, fold.train.outputs, device)
        identity = DenseNetwork(np.arange(fold.train.outputs), (), ())
        return EndToEndNetwork(model, lambda: Tuned(identity, snapshot(model.module)))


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


class FinetuningLearner(EndToEndLearner):
    name = "finetuned"
    architecture = NetworkArchitecture(
        name="finetuned", learning_rate=5e-5, batch_size=32, steps=0, checkpoints=(0.25, 0.5, 1.0)
    )
    schedule = Schedule(passes=4, fewest_steps=100, most_steps=3000, candidates=3)

    def suits_data(self) -> bool:
        return self.spec.finetune

    def _stops(self, network: EndToEndNetwork, steps: Iterator[int]) -> Iterator[int]:
        """Step 0 is the frozen encoder, and the one past the last is the average of the two."""
        step = 0
        for step in chain([0], steps):
            yield step
        assert isinstance(network.model, FinetunedNetwork)
        network.model.go_halfway_back()
        yield step + 1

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
