"""DANN and CDANN: no discriminator should tell the domain from the features, or also the class.

Ganin et al. (JMLR 2016) and Li, Tian et al. (ECCV 2018). As in DomainBed, the discriminator's turns
count towards the steps.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.discriminator import WIDEST, Discriminator
from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import mean_cross_entropy, row_losses
from holdfast.algorithms.partition import Partition, Subsets
from holdfast.algorithms.space import LEARNING_RATES, PENALTIES, Choice, LogUniform
from holdfast.algorithms.stack import Network, Outputs, Stack
from holdfast.algorithms.updates import Adam, Update


class DomainConfusion:
    """The objective. On the discriminator's turns it trains the discriminator too."""

    def __init__(self, stack: Stack, by_class: bool) -> None:
        self._stack, self._by_class = stack, by_class
        self._partition = Partition(stack, stack.train.domain)
        self._weight, self._smoothing = stack.numbers("penalty"), stack.numbers("gradient_penalty")
        self.discriminator = Discriminator(
            stack,
            [stack.width, *[min(stack.width, WIDEST)] * 2, self._partition.count],
            stack.shared("discriminator_rate"),
            beta1=stack.shared("beta1"),
            decay=stack.shared("discriminator_decay"),
            conditions=stack.train.classes * by_class,
        )

    def __call__(self, outputs: Outputs) -> Tensor:
        risk = mean_cross_entropy(outputs.logits, outputs.y)
        if _networks_turn(self._stack, outputs.step):
            # With one domain there is nothing to confuse, and the term would have no bound.
            several = self._partition(outputs.rows).present.sum(-1) > 1
            return risk - several * self._weight * self._mean(self._losses(outputs), outputs.y)
        self.discriminator.learn(partial(self.discriminator_loss, outputs))
        return risk

    def discriminator_loss(self, outputs: Outputs) -> Tensor:
        features = outputs.features.detach().requires_grad_()
        losses = self._losses(outputs._replace(features=features))
        [gradients] = torch.autograd.grad(losses.sum(), features, create_graph=True)
        return self._mean(losses, outputs.y) + self._smoothing * gradients.square().sum(-1).mean(-1)

    def _losses(self, outputs: Outputs) -> Tensor:
        guesses = self.discriminator(outputs.features, outputs.y if self._by_class else None)
        return row_losses(guesses, self._partition(outputs.rows).codes)

    def _mean(self, losses: Tensor, y: Tensor) -> Tensor:
        """In CDANN each class counts the same."""
        classes = Subsets.of(y * self._by_class, self._stack.train.classes)
        return classes.average(classes.means(losses))


def alternating(stack: Stack, network: Network) -> Update:
    optimiser = Adam(stack, network, beta1=stack.shared("beta1"))

    def update(step: int, losses: Callable[[], Tensor]) -> None:
        if _networks_turn(stack, step):
            optimiser(step, losses)
        else:
            with torch.no_grad():
                losses()

    return update


def _networks_turn(stack: Stack, step: int) -> bool:
    return step % (round(stack.shared("discriminator_steps")) + 1) == 0


_SPACE = {
    "penalty": Choice(1.0, PENALTIES),
    "gradient_penalty": Choice(0.01, (0.01, 0.1, 1.0, 10.0)),
    "discriminator_rate": Choice(1e-3, LEARNING_RATES, shared=True),
    "discriminator_decay": LogUniform(0.0, 1e-6, 1e-2, shared=True),
    "discriminator_steps": Choice(1, (1, 2, 4, 8), shared=True),
    "beta1": Choice(0.5, (0.0, 0.5), shared=True),
}
DANN, CDANN = (
    Algorithm(
        needs=Need.CLASSES | Need.DOMAINS | Need.HIDDEN_LAYER,
        batches=even_domains,
        objective=partial(DomainConfusion, by_class=by_class),
        update=alternating,
        space=_SPACE,
    )
    for by_class in (False, True)
)
