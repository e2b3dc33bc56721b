"""Which candidates train together."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from holdfast.features.views import Matrix
from holdfast.learners.learner import Candidate
from holdfast.learners.loop import NetworkArchitecture

# Bounds the memory of a stack: Adam holds four floats for each weight.
_MOST_WEIGHTS = 4_000_000
# Multiplications in a forward pass. Here a CPU step's fixed cost is about a fifth of its time, so
# a larger stack saves little, and two smaller ones can take a core each.
_ENOUGH_FOR_A_CORE = 40_000_000


def gather(
    candidates: Sequence[Candidate],
    inputs: Mapping[NetworkArchitecture, Matrix],
    classes: int,
    folds: int,
    on_cpu: bool,
) -> list[list[Candidate]]:
    """The slowest stacks come first, so that workers end together."""
    alike = defaultdict(list)
    for candidate in candidates:
        space = candidate.algorithm.space
        shared = sorted(
            (name, value)
            for name, value in candidate.setting.items()
            if isinstance(value, str) or (name in space and space[name].shared)
        )
        alike[candidate.algorithm, candidate.architecture, tuple(shared)].append(candidate)
    stacks = []
    for (_, shape, _), members in alike.items():
        matrix, widths = inputs[shape], (*shape.hidden, classes)
        weights = folds * _weights(matrix.shape[1], *widths)
        # `size` counts only the stored values of a sparse matrix.
        products = folds * shape.batch_size * _weights(matrix.size / matrix.shape[0], *widths)
        share = max(weights / _MOST_WEIGHTS, products / _ENOUGH_FOR_A_CORE if on_cpu else 0)
        parts = min(math.ceil(len(members) * share), len(members))
        for part in np.array_split(np.arange(len(members)), parts):
            cost = len(part) * weights * shape.steps
            stacks.append((cost, [members[position] for position in part]))
    return [stack for _, stack in sorted(stacks, key=lambda entry: -entry[0])]


def _weights(*widths: float) -> float:
    return sum(before * after for before, after in pairwise(widths))
