"""CACM: cross-entropy plus the penalty of every constraint, times the setting `penalty`."""

from dataclasses import replace
from functools import partial

import numpy as np
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import balanced
from holdfast.algorithms.objectives import Objective, mean_cross_entropy
from holdfast.algorithms.space import GAMMA, PENALTIES, Choice
from holdfast.algorithms.stack import Outputs, Stack
from holdfast.base.groups import MISSING, Cells, Continuum
from holdfast.penalties.hsic import conditional_hsic
from holdfast.penalties.layout import BLANK, lay_out
from holdfast.penalties.mmd import DEFAULT_GAMMA, conditional_mmd


def penalised(stack: Stack, as_published: bool = False) -> Objective:
    penalty = weighted_penalty(stack, as_published)
    return lambda outputs: mean_cross_entropy(outputs.logits, outputs.y) + penalty(outputs)


def weighted_penalty(stack: Stack, as_published: bool = False) -> Objective:
    """As published, pairs of cells are summed, and the mean kernel averages over the logits."""
    discrete = [c for c in stack.task.constraints if isinstance(c, Cells)]
    continuous = [c for c in stack.task.constraints if isinstance(c, Continuum)]
    # [2, constraints, all rows]: strata, then cells.
    codes = np.reshape(discrete, (-1, 2, len(stack.task.y))).swapaxes(0, 1) + (BLANK - MISSING)
    cells = int(codes.max(initial=0)) + 1
    weight, kernel = stack.numbers("penalty"), stack.choice("kernel")
    reduction = "sum" if as_published else "mean"
    if as_published and kernel == "mean":
        weight = weight / stack.task.classes
    # Scaling the logits gives each trial a gamma of its own.
    gammas = np.array([setting.get("gamma", DEFAULT_GAMMA) for setting in stack.settings], float)
    stretch = stack.resident(gammas[:, None, None] ** 0.5)

    def objective(outputs: Outputs) -> Tensor:
        logits = outputs.logits * stretch if kernel == "rbf" else outputs.logits
        drawn = outputs.drawn
        logits = logits.unflatten(0, (len(drawn), -1))
        terms = [
            conditional_hsic(logits, c.take(drawn), kernel, 1.0, reduction) for c in continuous
        ]
        if discrete:
            stratum, cell = codes.take(drawn, axis=2).swapaxes(1, 2)
            terms.append(
                conditional_mmd(logits, lay_out(stratum, cell, cells, reduction), kernel, 1.0)
            )
        return weight * sum(terms[1:], terms[0]).flatten()

    return objective


CACM = Algorithm(objective=penalised)
BALANCED_CACM = Algorithm(batches=balanced, objective=penalised)
# For sweeps: the paper's scale and search space, with the weight of DoWhy's example as the default.
PUBLISHED_CACM = Algorithm(
    objective=partial(penalised, as_published=True),
    space={"penalty": Choice(100.0, PENALTIES), "gamma": replace(GAMMA, shared=False)},
)
