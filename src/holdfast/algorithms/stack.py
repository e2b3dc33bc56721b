"""What an algorithm sees of the trials that train together, and the losses that it starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from holdfast.algorithms.space import Setting
from holdfast.base.devices import send
from holdfast.base.groups import Codes
from holdfast.data.data import TrainSet
from holdfast.data.masking import Masks
from holdfast.features.views import Matrix


@dataclass(frozen=True, kw_only=True)
class Stack:
    """Trials that share an algorithm, a network shape and the settings that are not per trial."""

    # The folds' training sets, joined.
    train: TrainSet
    # What the network reads of all the data's rows, unless it reads them by itself.
    inputs: Matrix
    # One for each trial, fold after fold.
    settings: Sequence[Setting]
    learning_rate: float
    steps: int
    device: torch.device
    # Each fold's positions in `train`, its masks and its random numbers.
    folds: Sequence[Codes]
    masks: Sequence[Masks | None]
    rngs: Sequence[np.random.Generator]
    # How many features the last layer reads.
    width: int
    # Adam as PyTorch ships it, at a constant rate.
    paper_defaults: bool = False

    def numbers(self, name: str) -> Tensor:
        """A numeric hyperparameter as [trials]."""
        return self.resident(np.array([setting[name] for setting in self.settings], dtype=float))

    def shared(self, name: str) -> float:
        return float(self.settings[0][name])

    def choice(self, name: str) -> str:
        return str(self.settings[0][name])

    def uniform(self, *shape: int) -> Tensor:
        """[trials, *shape] in [-1, 1]. A fold's trials get the same, however many they are."""
        drawn = np.stack([2 * rng.random(shape, dtype=np.float32) - 1 for rng in self.rngs])
        return self.resident(drawn.repeat(len(self.settings) // len(self.rngs), axis=0))

    def resident(self, values: np.ndarray) -> Tensor:
        """An array on the training device, to be indexed by a batch's rows."""
        dtype = np.float32 if values.dtype.kind == "f" else None
        return send(np.array(values, dtype=dtype, order="C"), self.device)


class Outputs(NamedTuple):
    """One batch as the trials saw it. Tensors are [trials, rows, ...]."""

    logits: Tensor
    y: Tensor
    # Positions in the stack's training set.
    rows: Tensor
    # What the last layer reads. A linear model has only its logits to give here.
    features: Tensor
    # Counted from 1.
    step: int
    # The positions on the host, [folds, rows]. A fold's trials share them.
    drawn: Codes
    local: Tensor | None = None

    def of_rows(self, values: Tensor) -> Tensor:
        """[all rows, width] -> [trials, rows, width]."""
        return nn.functional.embedding(self.rows, values)


class Pass(NamedTuple):
    """What a network makes of a batch. Tensors are [trials, rows, ...]."""

    features: Tensor
    logits: Tensor
    # For images, the last layer on each place's own features: [trials, places, rows, classes].
    local: Tensor | None = None


class Network(nn.Module):
    """The models of all trials, over the data's rows."""

    def forward(self, rows: Codes, inputs: Matrix | None = None) -> Pass:
        """`rows` is [folds, rows] positions in the data. `inputs` replace theirs, in order."""
        raise NotImplementedError

    def by_trial(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Tensors shaped like the parameters, as views that are [folds, settings, ...]."""
        raise NotImplementedError

    def set_head(self, weight: Tensor, bias: Tensor) -> None:
        """Replace the last layer by [trials, features, classes] and [trials, classes]."""
        raise NotImplementedError


class SingleNetwork(Network):
    """A stack of one trial."""

    def by_trial(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor[None, None] for tensor in tensors]


class Subsets(NamedTuple):
    # [trials, rows]: each row's part. [trials, parts]: each part's rows.
    codes: Tensor
    sizes: Tensor

    @classmethod
    def of(cls, codes: Tensor, parts: int) -> "Subsets":
        ones = torch.ones(codes.shape, device=codes.device)
        return cls(codes, ones.new_zeros(len(codes), parts).scatter_add(-1, codes, ones))

    @property
    def present(self) -> Tensor:
        return self.sizes > 0

    def means(self, values: Tensor) -> Tensor:
        """[trials, rows] -> [trials, parts], with 0 for an absent part."""
        totals = values.new_zeros(self.sizes.shape).scatter_add(-1, self.codes, values)
        return totals / self.sizes.clamp(min=1)

    def average(self, values: Tensor) -> Tensor:
        """[trials, parts] -> [trials]."""
        return (values * self.present).sum(-1) / self.present.sum(-1)

    def of_rows(self, values: Tensor) -> Tensor:
        """[trials, parts] -> [trials, rows]."""
        return values.gather(-1, self.codes)


class Partition:
    """The training set's domains or groups, on the training device."""

    def __init__(self, stack: Stack, codes: Codes) -> None:
        self._codes, self.count = stack.resident(codes), int(codes.max()) + 1

    def __call__(self, rows: Tensor) -> Subsets:
        return Subsets.of(self._codes.take(rows), self.count)


Objective = Callable[[Outputs], Tensor]


def row_losses(logits: Tensor, y: Tensor) -> Tensor:
    """Cross-entropy. [..., rows, classes] and [..., rows] -> [..., rows].

    For a numeric label it is that of a Gaussian: half the squared error.
    """
    if y.is_floating_point():
        return (logits.squeeze(-1) - y).square() / 2
    # With few classes, the CPU kernel is several times faster when rows are the last axis.
    return -logits.mT.log_softmax(-2).gather(-2, y.unsqueeze(-2)).squeeze(-2)


def mean_cross_entropy(logits: Tensor, y: Tensor) -> Tensor:
    return row_losses(logits, y).mean(-1)


def cross_entropy(stack: Stack) -> Objective:
    return lambda outputs: mean_cross_entropy(outputs.logits, outputs.y)


def adjusted(stack: Stack, share: Tensor | float) -> Objective:
    """`share` of the offsets is a number, or [trials, 1, 1]."""
    if stack.train.offsets is None or not (torch.is_tensor(share) or share):
        return cross_entropy(stack)
    offsets = stack.resident(stack.train.offsets)
    return lambda out: mean_cross_entropy(out.logits + share * out.of_rows(offsets), out.y)
