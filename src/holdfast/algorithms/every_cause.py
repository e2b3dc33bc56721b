"""The parts of multicause that a network calls: its inputs, its objective and its update."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from torch import Tensor

from holdfast.algorithms.penalising import weighted_penalty
from holdfast.algorithms.stack import (
    Network,
    Objective,
    Outputs,
    Stack,
    adjusted,
    cross_entropy,
    mean_cross_entropy,
)
from holdfast.algorithms.updates import Adam, Update
from holdfast.base.groups import Codes
from holdfast.features.views import Matrix


def masked(stack: Stack, rows: Codes) -> Matrix:
    hidden = []
    for masks, batch, rng in zip(stack.masks, rows, stack.rngs, strict=True):
        assert masks is not None
        hidden.append(masks.hide(stack.inputs[batch], stack.shared("mask"), rng))
    return sparse.vstack(hidden, "csr") if sparse.issparse(hidden[0]) else np.concatenate(hidden)


def every_cause(stack: Stack) -> Objective:
    terms = [_adjusted_risk(stack), _decoupling(stack)]
    terms += [weighted_penalty(stack)] if "penalty" in stack.settings[0] else []
    terms += [_local_risk(stack)] if "local" in stack.settings[0] else []
    return lambda outputs: sum((term(outputs) for term in terms[1:]), terms[0](outputs))


def _adjusted_risk(stack: Stack) -> Objective:
    """An `adjustment` of 0.5 completes the batches' half. More offsets what is learnt by heart."""
    if "adjustment" not in stack.settings[0]:
        return cross_entropy(stack)
    return adjusted(stack, stack.numbers("adjustment").view(-1, 1, 1))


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
