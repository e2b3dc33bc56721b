"""CORAL: features should have one mean and covariance in all domains (Sun and Saenko, 2016)."""

from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import Objective, mean_cross_entropy
from holdfast.algorithms.partition import Partition, Subsets
from holdfast.algorithms.space import PENALTIES, Choice
from holdfast.algorithms.stack import Outputs, Stack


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
