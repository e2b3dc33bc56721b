"""Rivals under which the features should be distributed alike in all domains.

MMD (Li, Pan et al., CVPR 2018) compares them overall, and C-MMD (Li, Gong et al., AAAI 2018) in
each class. CORAL (Sun and Saenko, 2016) compares their means and covariances.
"""

from functools import partial

import numpy as np
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import GAMMA, PENALTIES, Choice
from holdfast.algorithms.stack import (
    Objective,
    Outputs,
    Partition,
    Stack,
    Subsets,
    mean_cross_entropy,
)
from holdfast.base.groups import MISSING, Cells
from holdfast.penalties.layout import BLANK, lay_out
from holdfast.penalties.mmd import conditional_mmd


def feature_discrepancy(stack: Stack, by_class: bool) -> Objective:
    given = [stack.train.y] * by_class
    stratum, cell = np.add(Cells.of(stack.train.domain, given), BLANK - MISSING)
    cells = int(cell.max()) + 1
    weight, gamma = stack.numbers("penalty"), stack.shared("gamma")

    def objective(outputs: Outputs) -> Tensor:
        rows = outputs.drawn[:, None]
        layout = lay_out(stratum[rows], cell[rows], cells, "sum")
        # In a stratum of k cells, each has a vote of k and is in k - 1 pairs.
        pairs = (layout.vote - 1).clip(min=0).sum(axis=-1, keepdims=True) / 2
        layout = layout._replace(vote=layout.vote / np.maximum(pairs, 1))
        features = outputs.features.unflatten(0, (len(rows), -1))
        distance = conditional_mmd(features, layout, "rbf", gamma).flatten()
        return mean_cross_entropy(outputs.logits, outputs.y) + weight * distance

    return objective


MMD, CMMD = (
    Algorithm(
        needs=needs | Need.DOMAINS | Need.HIDDEN_LAYER,
        batches=even_domains,
        objective=partial(feature_discrepancy, by_class=by_class),
        space={"penalty": Choice(1.0, PENALTIES), "gamma": GAMMA},
    )
    for by_class, needs in ((False, Need.NOTHING), (True, Need.CLASSES))
)


def moment_gap(features: Tensor, domains: Subsets) -> Tensor:
    """The mean squared difference of means plus that of covariances, over pairs of domains.

    Both are sums over products of rows, so no covariance matrix and no pair is formed.
    """
    width, sizes = features.shape[-1], domains.of_rows(domains.sizes)
    count = domains.present.sum(-1)
    together = (domains.codes.unsqueeze(-1) == domains.codes.unsqueeze(-2)).to(features.dtype)
    features = features - features.mean(-2, keepdim=True)
    index = domains.codes.unsqueeze(-1).expand_as(features)
    totals = features.new_zeros(*domains.sizes.shape, width).scatter_add(-2, index, features)
    means = totals / domains.sizes.clamp(min=1).unsqueeze(-1)
    # Over all pairs, the sum of |a - b|² is count * sum |a|² - |sum a|².
    mean_gap = count * means.square().sum((-1, -2)) - means.sum(-2).square().sum(-1)
    scaled = (features - means.gather(-2, index)) / (sizes - 1).clamp(min=1).sqrt().unsqueeze(-1)
    products = (scaled @ scaled.mT).square()
    covariance_gap = (products * (count[:, None, None] * together - 1)).sum((-1, -2))
    pairs = count * (count - 1) / 2
    return (mean_gap / width + covariance_gap / width**2) / pairs.clamp(min=1)


def aligned_moments(stack: Stack) -> Objective:
    partition, weight = Partition(stack, stack.train.domain), stack.numbers("penalty")

    def objective(outputs: Outputs) -> Tensor:
        penalty = moment_gap(outputs.features, partition(outputs.rows))
        return mean_cross_entropy(outputs.logits, outputs.y) + weight * penalty

    return objective


CORAL = Algorithm(
    needs=Need.DOMAINS | Need.HIDDEN_LAYER,
    batches=even_domains,
    objective=aligned_moments,
    space={"penalty": Choice(1.0, PENALTIES)},
)
