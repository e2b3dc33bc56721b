"""The learners of a network that is trained end to end: the user's module, or tuned encoders.

The head starts as the best one for the frozen encoders. A random head's first gradients would
distort their features (Kumar et al., ICLR 2022).
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

import numpy as np

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Setting
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.data import JoinedSets
from holdfast.features.encoding import TableEncoder
from holdfast.features.module_inputs import MODULE_BATCH_SIZE
from holdfast.learners.learner import Candidate, Fold, Learner, NetworkArchitecture, Result
from holdfast.learners.networks.learner import LINEAR, NetworkLearner
from holdfast.metrics.labels import LabelKind
from holdfast.model.predictors import DenseNetwork, Rescaled, Tuned

if TYPE_CHECKING:
    import torch

    from holdfast.learners.networks.whole import EndToEndNetwork

_HEAD_L2 = 10.0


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
    def start(self, candidate: Candidate, fold: Fold, device: "torch.device") -> "EndToEndNetwork":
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
        return self.grid(algorithm, [{}], True, alone)

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        from holdfast.base.devices import resolve_device, seeded
        from holdfast.features.module_network import in_batches
        from holdfast.learners.loop import new_stack, train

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

    def _stops(self, network: "EndToEndNetwork", steps: Iterator[int]) -> Iterator[int]:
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

    def start(self, candidate: Candidate, fold: Fold, device: "torch.device") -> "EndToEndNetwork":
        from holdfast.base.devices import snapshot
        from holdfast.features.module_network import ModuleNetwork
        from holdfast.learners.networks.whole import EndToEndNetwork

        model = ModuleNetwork(self.spec.module, self.data.inputs, fold.train.outputs, device)
        identity = DenseNetwork(np.arange(fold.train.outputs), (), ())
        return EndToEndNetwork(model, lambda: Tuned(identity, snapshot(model.module)))


class FinetuningLearner(EndToEndLearner):
    name = "finetuned"
    architecture = NetworkArchitecture(
        name="finetuned", learning_rate=5e-5, batch_size=32, steps=0, checkpoints=(0.25, 0.5, 1.0)
    )
    schedule = Schedule(passes=4, fewest_steps=100, most_steps=3000, candidates=3)

    def suits_data(self) -> bool:
        return self.spec.finetune

    def _stops(self, network: "EndToEndNetwork", steps: Iterator[int]) -> Iterator[int]:
        """Step 0 is the frozen encoder, and the one past the last is the average of the two."""
        step = 0
        for step in chain([0], steps):
            yield step
        cast(Any, network.model).go_halfway_back()
        yield step + 1

    def start(self, candidate: Candidate, fold: Fold, device: "torch.device") -> "EndToEndNetwork":
        from holdfast.learners.networks.whole import EndToEndNetwork, FinetunedNetwork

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
