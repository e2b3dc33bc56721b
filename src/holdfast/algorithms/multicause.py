"""Multicause: hide parts of each row, so that every cause of the label must suffice by itself.

The term on the logits is spectral decoupling (Pezeshki et al., NeurIPS 2021). A shortcut would
suffice too, so the graph's balancing and constraints stay in force.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import sparse
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm, GridContext, Reweighting
from holdfast.algorithms.batches import sampler, weighted
from holdfast.algorithms.cacm import weighted_penalty
from holdfast.algorithms.needs import Need
from holdfast.algorithms.reweighted import adjusted
from holdfast.algorithms.space import Choice, Setting, Uniform
from holdfast.algorithms.stack import (
    Network,
    Objective,
    Outputs,
    Stack,
    cross_entropy,
    mean_cross_entropy,
)
from holdfast.algorithms.updates import Adam, Update
from holdfast.base.groups import Codes
from holdfast.data.data import TrainSet
from holdfast.features.views import Matrix


@sampler("balanced_or_plain")
def partly_balanced(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    """Where the tie has offsets, weights go half of the way, and offsets and masks the rest.

    At full strength a few single-cause rows would crowd out the many that masks learn from.
    """
    power = 1.0 if train.offsets is None else 0.5
    return weighted(Reweighting(power).weights)(train, rows, size, rng)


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


def mask_grid(context: GridContext) -> Iterator[Setting]:
    variants: list[dict[str, float | str]] = [{"decoupling": 0.0}, {"decoupling": 0.1}]
    if Need.OFFSETS in context.provided:
        halves = [variant | {"adjustment": 0.5} for variant in variants]
        variants = [*halves, variants[0] | {"adjustment": 0.75}]
    if Need.CONSTRAINTS in context.provided:
        variants = [variant | {"kernel": "mean", "penalty": 0.3} for variant in variants]
        variants.insert(1, variants[0] | {"penalty": 3.0})
    # The weakest L2 term first: masks regularise, and a strong one flattens a rare cause.
    bases = sorted(context.base[:3], key=lambda base: float(base["l2"]))
    for mask, base, variant in product((1.0, 0.5) if context.alone else (1.0,), bases, variants):
        yield {**base, "mask": mask, **variant}


MULTICAUSE = Algorithm(
    needs=Need.CLASSES | Need.MASKS,
    batches=partly_balanced,
    inputs=masked,
    objective=every_cause,
    update=settling,
    grid=mask_grid,
    space={
        "mask": Choice(0.8, (0.6, 1.0), shared=True),
        "decoupling": Choice(0.01, (0.0, 0.01, 0.1)),
        "local": Choice(2.0, (1.0, 3.0)),
        "adjustment": Uniform(0.75, 0.5, 1.0),
    },
)
