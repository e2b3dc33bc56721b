"""An algorithm is a record of four parts. The training loop calls them, and knows no names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from torch import nn

from holdfast.algorithms.batches import plain
from holdfast.algorithms.objectives import Objective, cross_entropy
from holdfast.algorithms.stack import Stack
from holdfast.algorithms.updates import Update, adam
from holdfast.data.task import Task
from holdfast.groups import Codes


def as_trained(stack: Stack, network: nn.Module) -> nn.Module:
    return network


@dataclass(frozen=True)
class Algorithm:
    # From a fold's training rows and the batch size, the rows of each step.
    batches: Callable[[Task, Codes, int, np.random.Generator], Iterator[Codes]] = plain
    objective: Callable[[Stack], Objective] = cross_entropy
    update: Callable[[Stack, nn.Module], Update] = adam
    # At each checkpoint, the network to keep. It must leave the one in training as it is.
    finish: Callable[[Stack, nn.Module], nn.Module] = as_trained
