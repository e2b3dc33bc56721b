"""What the parts of an algorithm see of the trials that they train together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdfast.data.task import Task

Setting = Mapping[str, float | str]


@dataclass(frozen=True)
class Stack:
    """Trials that share an algorithm, a network shape and every setting that is not a number."""

    task: Task
    # One for each trial.
    settings: Sequence[Setting]
    learning_rate: float
    steps: int
    device: torch.device

    def numbers(self, name: str) -> Tensor:
        """A numeric setting as [trials]."""
        return self.resident(np.array([setting[name] for setting in self.settings]))

    def choice(self, name: str) -> str:
        return str(self.settings[0][name])

    def resident(self, values: np.ndarray) -> Tensor:
        """An array on the training device, to be indexed by a batch's rows."""
        dtype = torch.float32 if values.dtype.kind == "f" else None
        return torch.tensor(values, dtype=dtype, device=self.device)


class Outputs(NamedTuple):
    """One batch as the trials saw it. Everything is [trials, rows, ...]."""

    logits: Tensor
    y: Tensor
    # Positions in the task.
    rows: Tensor
