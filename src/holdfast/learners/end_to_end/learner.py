"""The learner for a network that is trained whole: one trial at a time, on one fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from holdfast.algorithms import ALGORITHMS
from holdfast.algorithms.stack import Network, Pass
from holdfast.base.groups import Codes, Floats
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.trainset import Task
from holdfast.features.columns import Matrix
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.learners.loop import new_stack, train
from holdfast.model.predictors import Tuned


class EndToEndNetwork(Network):
    """A stack of one."""

    def logits(self, rows: Codes) -> Tensor:
        """[rows, outputs]."""
        raise NotImplementedError

    def predictor(self) -> Tuned:
        raise NotImplementedError

    def forward(self, rows: Codes, inputs: Matrix | None = None) -> Pass:
        logits = self.logits(rows[0])[None]
        return Pass(logits, logits)

    def by_trial(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor[None, None] for tensor in tensors]

    @torch.no_grad()
    def batches(self, rows: Codes, size: int) -> Iterator[Floats]:
        """The logits of these rows, as in prediction."""
        self.eval()
        for start in range(0, len(rows), size):
            yield self.logits(rows[start : start + size]).cpu().numpy()


@dataclass(frozen=True)
class EndToEndLearner:
    seed: int
    device: torch.device
    # A fresh network for a candidate, on the device.
    start: Callable[[Task, Candidate, Fold], EndToEndNetwork]
    progress: Progress = lambda share: None

    def __call__(
        self, task: Task, candidates: Sequence[Candidate], folds: Sequence[Fold]
    ) -> Iterator[Result]:
        [fold] = folds
        steps = sum(candidate.architecture.steps for candidate in candidates)

        def advance() -> bool:
            self.progress(1 / steps)
            return True

        for candidate in candidates:
            shape, rng = candidate.architecture, generator(self.seed, candidate.algorithm, "whole")
            # Dropout and a Dataset's transforms draw from torch's global generator.
            with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
                torch.manual_seed(int(rng.integers(2**63)))
                network = self.start(task, candidate, fold).train()
                stack = new_stack(task, [candidate.setting], shape, self.device, folds, [rng])
                for step in train(ALGORITHMS[candidate.algorithm], stack, network, shape, advance):
                    logits = np.concatenate(list(network.batches(fold.held_out, shape.batch_size)))
                    yield Result(candidate, step, (network.predictor(),), logits, logits)
                    network.train()
