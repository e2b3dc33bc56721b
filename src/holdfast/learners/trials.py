"""What goes into a learner and what comes out. The search reads only these; no torch here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from holdfast.data.task import Task
from holdfast.groups import Codes, Floats
from holdfast.learners.predictor import Predictor


@dataclass(frozen=True)
class Architecture:
    name: str
    hidden: tuple[int, ...]
    extra_features: bool
    learning_rate: float
    batch_size: int
    steps: int
    # Shares of the steps after which to keep the weights.
    checkpoints: tuple[float, ...] = (1.0,)
    # PyTorch's own starting weights and Adam at a constant rate, as the papers train.
    stock: bool = False


@dataclass(frozen=True)
class Candidate:
    algorithm: str
    architecture: Architecture
    setting: Mapping[str, float | str] = field(hash=False)

    def __str__(self) -> str:
        setting = ", ".join(f"{name} {value}" for name, value in sorted(self.setting.items()))
        return f"{self.architecture.name} {self.algorithm} ({setting})"


class Fold(NamedTuple):
    train: Codes
    held_out: Codes


@dataclass(frozen=True)
class Result:
    """A candidate at one checkpoint, on every fold."""

    candidate: Candidate
    step: int
    # One for each fold.
    predictors: tuple[Predictor, ...]
    # The held-out rows of one fold after another, each from its own fold's predictor.
    logits: Floats
    # The same, from the task's permuted features where it has them.
    shifted_logits: Floats
    # The same, from its masked features where it has them.
    masked_logits: Floats | None = None

    @property
    def is_finite(self) -> bool:
        weights = [array for model in self.predictors for array in (*model.weights, *model.biases)]
        return all(np.isfinite(array).all() for array in (self.logits, *weights))


# Gets the share of all the work that was just done.
Progress = Callable[[float], None]
Learner = Callable[[Task, Sequence[Candidate], Sequence[Fold]], Iterator[Result]]
