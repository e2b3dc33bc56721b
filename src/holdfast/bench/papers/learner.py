"""The papers' networks as a learner: one trial, with the job's drawn hyperparameters."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.space import Setting
from holdfast.algorithms.stack import Network, Stack
from holdfast.base.devices import resolve_device
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.bench.datasets.dataset import Dataset
from holdfast.bench.folder import Job
from holdfast.bench.papers import protocol
from holdfast.bench.papers.images import Backbone, Convolutional, ImageNetwork
from holdfast.data.data import Data, JoinedSets
from holdfast.learners.learner import Candidate, Fold, Learner, NetworkArchitecture, Result
from holdfast.learners.loop import new_stack, train
from holdfast.learners.networks.stacked import StackedNetwork, decaying
from holdfast.metrics.labels import LabelKind


class PaperLearner(Learner):
    name = "paper"

    def __init__(self, data: Data, job: Job, dataset: Dataset) -> None:
        super().__init__(data)
        self._job, self._dataset = job, dataset

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        return True

    def suits_data(self) -> bool:
        return True

    def architectures(self, algorithm: Algorithm, folds: int) -> list[NetworkArchitecture]:
        return [protocol.architecture(self._job, self._dataset)]

    def settings(self, algorithm: Algorithm, architecture: Any, alone: bool) -> list[Setting]:
        return [protocol.setting(self._job, self._dataset)]

    def candidate(self) -> Candidate:
        algorithm = protocol.algorithm(self._job.entrant, self._dataset, self.provided)
        [shape] = self.architectures(algorithm, folds=1)
        return Candidate(algorithm, type(self), shape, *self.settings(algorithm, shape, alone=True))

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        [candidate], [fold], job = candidates, folds, self._job
        algorithm, shape = candidate.algorithm, candidate.architecture
        # Not by the algorithm: all start from the same weights, and differ by method alone.
        rng = generator(job.seed, job.entrant.dataset, job.trial)
        sets, device = JoinedSets.of([fold.train]), resolve_device(self.spec.device)
        matrix, basic_width = self.features
        if not shape.extra_features and basic_width < matrix.shape[1]:
            matrix, sets = matrix[:, :basic_width], sets.of_columns(np.arange(basic_width))
        stack = new_stack(sets, matrix, [candidate.setting], shape, device, [rng])
        network, predictor = self._network(stack, shape, algorithm.bounded)
        for step in train(algorithm, stack, network, shape):
            yield Result.of(folds, candidate, step, [predictor()])

    def _network(
        self, stack: Stack, shape: NetworkArchitecture, bounded: bool
    ) -> tuple[Network, Callable[[], Any]]:
        """The network, and a function that gives its predictor as its weights then are."""
        if stack.inputs.ndim > 2:
            name = self._dataset.backbone
            trunk = Backbone(name, stack.device, bounded) if name else Convolutional(stack, bounded)
            for_images = ImageNetwork(trunk, stack)
            return for_images, lambda: for_images
        network = StackedNetwork(
            stack.inputs,
            [*shape.hidden, stack.train.outputs],
            stack.numbers("weight_decay")[None],
            stack.rngs,
            bounded=bounded,
            paper_defaults=True,
            embedded=self._dataset.embeds_words and bool(shape.hidden),
            linear_features=self._dataset.linear_features and bool(shape.hidden),
        )
        if self._dataset.xavier:
            _start_by_xavier(network)
        if self._dataset.is_of_cacm:
            # The CACM paper's code leaves this to Adam, which spares no parameter.
            for bias in network.biases:
                decaying(bias, stack.numbers("weight_decay")[0])
        return network, lambda: network.predictor(0, 0, np.arange(stack.inputs.shape[1]))


def _start_by_xavier(network: StackedNetwork) -> None:
    """From PyTorch's start, which is uniform within 1 / sqrt(inputs)."""
    for weight, bias in list(zip(network.weights, network.biases, strict=True))[:-1]:
        outputs, inputs = weight.shape[-2:]
        weight.data *= (12 * inputs / (inputs + outputs)) ** 0.5
        bias.data.zero_()
