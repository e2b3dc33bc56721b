"""Multicause: hide parts of each row, so that every cause of the label must suffice by itself.

The term on the logits is spectral decoupling (Pezeshki et al., NeurIPS 2021). A shortcut would
suffice too, so the graph's balancing and constraints stay in force.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from holdfast.algorithms.algorithm import Algorithm, GridContext, Reweighting, deferred
from holdfast.algorithms.batches import sampler, weighted
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Choice, Setting, Uniform
from holdfast.base.groups import Codes
from holdfast.data.data import TrainSet


@sampler("balanced_or_plain")
def partly_balanced(
    train: TrainSet, rows: Codes, size: int, rng: np.random.Generator
) -> Iterator[Codes]:
    """Where the tie has offsets, weights go half of the way, and offsets and masks the rest.

    At full strength a few single-cause rows would crowd out the many that masks learn from.
    """
    power = 1.0 if train.offsets is None else 0.5
    return weighted(Reweighting(power).weights)(train, rows, size, rng)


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
    inputs=deferred("every_cause:masked"),
    objective=deferred("every_cause:every_cause"),
    update=deferred("every_cause:settling"),
    grid=mask_grid,
    space={
        "mask": Choice(0.8, (0.6, 1.0), shared=True),
        "decoupling": Choice(0.01, (0.0, 0.01, 0.1)),
        "local": Choice(2.0, (1.0, 3.0)),
        "adjustment": Uniform(0.75, 0.5, 1.0),
    },
)
