"""An algorithm is a record of four parts. The training loop calls them, and knows no names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from holdfast.algorithms.batches import even_domains, even_groups, plain
from holdfast.algorithms.objectives import Objective, cross_entropy
from holdfast.algorithms.space import Space
from holdfast.algorithms.stack import Network, Stack
from holdfast.algorithms.updates import Adam, Update
from holdfast.base.groups import Codes
from holdfast.data.trainset import Task
from holdfast.features.columns import Matrix


@dataclass(frozen=True)
class Algorithm:
    # From a fold's training rows and the batch size, the rows of each step.
    batches: Callable[[Task, Codes, int, np.random.Generator], Iterator[Codes]] = plain
    objective: Callable[[Stack], Objective] = cross_entropy
    update: Callable[[Stack, Network], Update] = Adam
    # Changes the network after the last step, which is then the only checkpoint.
    finish: Callable[[Stack, Network], None] | None = None

    # With `batches`: what the network sees in place of those rows' own inputs.
    inputs: Callable[[Stack, Codes], Matrix] | None = None
    space: Space = field(default_factory=dict)
    # The activation of the last hidden layer, for an algorithm that works on that layer.
    features: Literal["relu", "tanh"] | None = None

    @property
    def compares_domains(self) -> bool:
        return self.batches is even_domains

    @property
    def reads_groups(self) -> bool:
        return self.batches is even_groups or self.finish is not None
