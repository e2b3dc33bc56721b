"""Multicause: hide parts of each row, so that every cause of the label must suffice by itself.

The term on the logits is spectral decoupling (Pezeshki et al., NeurIPS 2021). A shortcut would
suffice too, so the graph's balancing and constraints stay in force.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import balanced, plain
from holdfast.algorithms.cacm import weighted_penalty
from holdfast.algorithms.objectives import Objective, cross_entropy, mean_cross_entropy
from holdfast.algorithms.space import Choice, Uniform
from holdfast.algorithms.stack import Network, Outputs, Stack
from holdfast.algorithms.updates import Adam, Update
from holdfast.base.groups import Codes
from holdfast.data.trainset import Task
from holdfast.features.columns import Matrix


def balanced_or_plain(
    task: Task, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    """Where the tie has offsets, weights go half of the way, and offsets and masks the rest.

    At full strength a few single-cause rows would crowd out the many that masks learn from.
    """
    if task.tie is None:
        return plain(task, rows, size, rng)
    return balanced(task, rows, size, rng, 1.0 if task.tie.offsets is None else 0.5)


def masked(stack: Stack, rows: Codes) -> Matrix:
    task = stack.task
    assert task.masks is not None
    return task.masks.hide(task.features.matrix[rows.ravel()], stack.shared("mask"), stack.rngs[0])


def every_cause(stack: Stack) -> Objective:
    terms = [_adjusted_risk(stack), _decoupling(stack)]
    terms += [weighted_penalty(stack)] if stack.task.constraints else []
    terms += [_local_risk(stack)] if "local" in stack.settings[0] else []
    return lambda outputs: sum((term(outputs) for term in terms[1:]), terms[0](outputs))


def _adjusted_risk(stack: Stack) -> Objective:
    """An `adjustment` of 0.5 completes the batches' half. More offsets what is learnt by heart."""
    tie = stack.task.tie
    if tie is None or tie.offsets is None:
        return cross_entropy(stack)
    offsets, share = stack.resident(tie.offsets), stack.numbers("adjustment").view(-1, 1, 1)
    return lambda out: mean_cross_entropy(out.logits + share * out.of_rows(offsets), out.y)


def _decoupling(stack: Stack) -> Objective:
    weight = stack.numbers("decoupling")
    return lambda outputs: weight * outputs.logits.square().mean((-1, -2))


def _local_risk(stack: Stack) -> Objective:
    """Each place in an image must tell the label from what is near it."""
    weight = stack.numbers("local")

    def objective(outputs: Outputs) -> Tensor:
        assert outputs.local is not None
        y = outputs.y.unsqueeze(1).expand(outputs.local.shape[:-1])
        return weight * mean_cross_entropy(outputs.local, y).mean(-1)

    return objective


def settling(stack: Stack, network: Network) -> Update:
    """Masks keep the gradient noisy to the end, so the rate falls, even in a sweep."""
    return Adam(replace(stack, paper_defaults=False), network)


MULTICAUSE = Algorithm(
    balanced_or_plain,
    every_cause,
    settling,
    inputs=masked,
    space={
        "mask": Choice(0.8, (0.6, 1.0), shared=True),
        "decoupling": Choice(0.01, (0.0, 0.01, 0.1)),
        "local": Choice(2.0, (1.0, 3.0)),
        "adjustment": Uniform(0.75, 0.5, 1.0),
    },
)
