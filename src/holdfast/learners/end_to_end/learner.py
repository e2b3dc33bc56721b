"""What the learners of a network that is trained end to end share: one trial at a time."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import nn

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Setting
from holdfast.algorithms.stack import Pass, SingleNetwork
from holdfast.base.devices import resolve_device, seeded
from holdfast.base.groups import Codes
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.trainset import JoinedSets
from holdfast.features.module_network import in_batches
from holdfast.features.views import Matrix
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.learners.loop import NetworkArchitecture, grid_context, new_stack, train
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.metrics.label_kind import LabelKind
from holdfast.model.predictors import Tuned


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
                for step in train(algorithm, stack, network, shape, on_step):
                    batches = in_batches(network.model, fold.held_out, shape.batch_size)
                    outputs = fold.train.converted(np.concatenate([none, *batches]))
                    predictor = fold.train.for_data(network.predictor())
                    yield Result(candidate, step, (predictor,), outputs, outputs)
                    network.train()
