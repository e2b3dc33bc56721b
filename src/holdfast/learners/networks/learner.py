"""The network learner: it gathers candidates into stacks, and trains those side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from holdfast.algorithms import ALGORITHMS
from holdfast.algorithms.algorithm import Algorithm
from holdfast.base.devices import CPU
from holdfast.base.groups import Codes
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.masking import PartMasks
from holdfast.data.trainset import Task
from holdfast.features.columns import Matrix
from holdfast.features.encoding import Features
from holdfast.learners.learner import Architecture, Candidate, Fold, Result
from holdfast.learners.loop import new_stack, train
from holdfast.learners.networks.gathering import gather
from holdfast.learners.networks.stacked import StackedNetwork
from holdfast.learners.workers import side_by_side

# An MLP on a whole vocabulary is slow and no better; it reads the heaviest sparse columns.
_MOST_SPARSE_INPUTS = 1024


class Inputs(NamedTuple):
    """The feature columns that an architecture reads, and those columns alone."""

    columns: Codes
    matrix: Matrix
    # A dense matrix on the training device, for all stacks to share.
    resident: Tensor | None


@dataclass(frozen=True)
class NetworkLearner:
    seed: int
    device: torch.device
    progress: Progress = lambda share: None
    algorithms: Mapping[str, Algorithm] = field(default_factory=ALGORITHMS.copy)

    def __call__(
        self, task: Task, candidates: Sequence[Candidate], folds: Sequence[Fold]
    ) -> Iterator[Result]:
        """Train every candidate on every fold."""
        inputs = {
            shape: _inputs(task, shape, self.device)
            for shape in {c.architecture for c in candidates}
        }
        matrices = {shape: read.matrix for shape, read in inputs.items()}
        on_cpu = self.device == CPU
        stacks = gather(candidates, self.algorithms, matrices, task.outputs, len(folds), on_cpu)
        steps = sum(stack[0].architecture.steps for stack in stacks)

        def work(stack: list[Candidate], advance: Callable[[], bool]) -> list[Result]:
            return self._train(task, inputs[stack[0].architecture], stack, folds, advance)

        for results in side_by_side(work, stacks, lambda: self.progress(1 / steps)):
            yield from results

    def _train(
        self,
        task: Task,
        inputs: Inputs,
        candidates: list[Candidate],
        folds: Sequence[Fold],
        advance: Callable[[], bool],
    ) -> list[Result]:
        algorithm, shape = self.algorithms[candidates[0].algorithm], candidates[0].architecture
        settings = [candidate.setting for _ in folds for candidate in candidates]
        rngs = [
            generator(self.seed, candidates[0].algorithm, shape.name, number)
            for number in range(len(folds))
        ]
        stack = new_stack(_narrowed(task, inputs), settings, shape, self.device, folds, rngs)
        decay = stack.numbers("l2").view(len(folds), -1) / len(task.y)
        widths, bounded = [*shape.hidden, task.outputs], algorithm.features == "tanh"
        network = StackedNetwork(
            inputs.matrix,
            widths,
            decay,
            rngs,
            bounded=bounded,
            paper_defaults=shape.paper_defaults,
            resident=inputs.resident,
        )
        results = []
        for step in train(algorithm, stack, network, shape, advance):
            for index, candidate in enumerate(candidates):
                predictors = tuple(
                    network.predictor(f, index, inputs.columns) for f in range(len(folds))
                )
                results.append(Result.of(task, folds, candidate, step, predictors))
        return results


def _inputs(task: Task, shape: Architecture, device: torch.device) -> Inputs:
    matrix, basic_width = task.features
    width = matrix.shape[1] if shape.extra_features else basic_width
    columns = np.arange(width)
    if not sparse.issparse(matrix):
        view = np.ascontiguousarray(matrix)[:, :width]
        return Inputs(columns, view, torch.as_tensor(view, device=device))
    if shape.hidden:
        energy = np.bincount(matrix.indices, matrix.data**2, width)[:width]
        columns = np.sort(np.argsort(-energy, kind="stable")[:_MOST_SPARSE_INPUTS])
    return Inputs(columns, matrix[:, columns] if len(columns) < matrix.shape[1] else matrix, None)


def _narrowed(task: Task, inputs: Inputs) -> Task:
    """The task as a network that reads only these columns sees it."""
    masks = task.masks.of_columns(inputs.columns) if isinstance(task.masks, PartMasks) else None
    return replace(task, features=Features(inputs.matrix, len(inputs.columns)), masks=masks)
