"""CACM: cross-entropy plus the penalty of every constraint, times the hyperparameter `penalty`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, product

from holdfast.algorithms.algorithm import Algorithm, GridContext, deferred
from holdfast.algorithms.needs import Need
from holdfast.algorithms.reweighted import BALANCED, ERM
from holdfast.algorithms.space import GAMMA, PENALTIES, Choice, Setting

_PENALISED = deferred("penalising:penalised")


def penalty_grid(context: GridContext) -> Iterator[Setting]:
    penalties = [("mean", 3.0), ("mean", 0.3)]
    # With no balancing beside it, the penalty does all the work and needs a wider range.
    if context.alone or Need.WEIGHTS not in context.provided:
        penalties += [("mean", 15.0), ("mean", 1.0)]
    if context.alone and context.has_hidden_layer:
        penalties += [("rbf", 10.0), ("rbf", 3.0)]
    pairs = list(product(context.base[:2], penalties))
    if context.has_hidden_layer and not context.alone:
        # Beside other algorithms, an MLP is too costly for every pair.
        pairs = list(zip(cycle(context.base[:2]), penalties))
    for base, (kernel, weight) in pairs:
        yield {**base, "kernel": kernel, "penalty": weight}


CACM, BALANCED_CACM = (
    replace(base, needs=base.needs | Need.CONSTRAINTS, objective=_PENALISED, grid=penalty_grid)
    for base in (ERM, BALANCED)
)
# For sweeps: the paper's scale and search space, with the weight of DoWhy's example as the default.
PUBLISHED_CACM = Algorithm(
    name="cacm",
    needs=Need.CONSTRAINTS,
    objective=partial(_PENALISED, as_published=True),
    space={"penalty": Choice(100.0, PENALTIES), "gamma": replace(GAMMA, shared=False)},
)
