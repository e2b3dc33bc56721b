"""The penalty of every constraint, as a term of a network's objective."""

import numpy as np
from torch import Tensor

from holdfast.algorithms.stack import Objective, Outputs, Stack, mean_cross_entropy
from holdfast.base.groups import MISSING, Cells, Continuum
from holdfast.penalties.hsic import conditional_hsic
from holdfast.penalties.layout import BLANK, lay_out
from holdfast.penalties.mmd import DEFAULT_GAMMA, conditional_mmd


def penalised(stack: Stack, as_published: bool = False) -> Objective:
    penalty = weighted_penalty(stack, as_published)
    return lambda outputs: mean_cross_entropy(outputs.logits, outputs.y) + penalty(outputs)


def weighted_penalty(stack: Stack, as_published: bool = False) -> Objective:
    """As published, pairs of cells are summed, and the mean kernel averages over the logits."""
    discrete = [c for c in stack.train.constraints.values() if isinstance(c, Cells)]
    continuous = [c for c in stack.train.constraints.values() if isinstance(c, Continuum)]
    # [2, constraints, all rows]: strata, then cells.
    codes = np.reshape(discrete, (-1, 2, len(stack.train.y))).swapaxes(0, 1) + (BLANK - MISSING)
    cells = int(codes.max(initial=0)) + 1
    weight, kernel = stack.numbers("penalty"), stack.choice("kernel")
    reduction = "sum" if as_published else "mean"
    if as_published and kernel == "mean":
        weight = weight / stack.train.classes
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
        # A fold may have nothing to compare, though all the rows together do.
        return weight * sum(terms, logits.new_zeros(logits.shape[:2])).flatten()

    return objective
