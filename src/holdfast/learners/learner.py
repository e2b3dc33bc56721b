"""What goes into a learner and what comes out. The search reads only these; no torch here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.data.trainset import Task
from holdfast.features.columns import Matrix
from holdfast.model.predictors import AnyPredictor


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
    paper_defaults: bool = False
    # A "whole" network is the user's own, or holds pretrained encoders. A step of "trees" is a
    # round.
    kind: Literal["stacked", "trees", "whole"] = "stacked"

    @property
    def stops(self) -> list[int]:
        """The steps of the checkpoints."""
        return sorted({max(round(share * self.steps), 1) for share in self.checkpoints})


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
    predictors: tuple[AnyPredictor, ...]
    # The held-out rows of one fold after another, each from its own fold's predictor.
    logits: Floats
    # The same, from the task's permuted features where it has them.
    shifted_logits: Floats
    # The same, from its masked features where it has them.
    masked_logits: Floats | None = None

    @property
    def is_finite(self) -> bool:
        weights = [array for model in self.predictors for array in model.arrays]
        return all(np.isfinite(array).all() for array in (self.logits, *weights))

    @classmethod
    def of(
        cls,
        task: Task,
        folds: Sequence[Fold],
        candidate: Candidate,
        step: int,
        predictors: tuple[AnyPredictor, ...],
    ) -> "Result":
        def held_out_logits(matrix: Matrix) -> Floats:
            pairs = zip(predictors, (fold.held_out for fold in folds), strict=True)
            # A diverged trial overflows here; the search reports it.
            with np.errstate(all="ignore"):
                logits = [model.logits(matrix[rows]) for model, rows in pairs if len(rows)]
                return np.concatenate(logits, dtype=np.float32)

        logits = held_out_logits(task.features.matrix)
        shifted = logits if task.permuted is None else held_out_logits(task.permuted)
        masked = None if task.masked is None else held_out_logits(task.masked)
        return cls(candidate, step, predictors, logits, shifted, masked)


Learner = Callable[[Task, Sequence[Candidate], Sequence[Fold]], Iterator[Result]]
