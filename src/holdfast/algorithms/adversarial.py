"""Rivals that train the features against a discriminator.

It should not tell the domain (DANN; Ganin et al., JMLR 2016), nor that given the class (CDANN; Li,
Tian et al., ECCV 2018), or not tell features from uniform noise (URM; Krishnamachari, Ng and Foo,
TMLR 2024). As in DomainBed, the discriminator's turns count towards the steps.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn.functional import softplus

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import LEARNING_RATES, PENALTIES, Choice, LogUniform, Uniform
from holdfast.algorithms.stack import (
    Network,
    Outputs,
    Partition,
    Stack,
    Subsets,
    mean_cross_entropy,
    row_losses,
)
from holdfast.algorithms.updates import Adam, Update

WIDEST = 256


class Discriminator:
    def __init__(
        self,
        stack: Stack,
        widths: Sequence[int],
        rate: float,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        decay: float = 0.0,
        conditions: int = 0,
    ) -> None:
        """With `conditions`, each of that many codes has a vector that is added to the input."""
        self.layers = [
            (stack.uniform(inputs, outputs) / inputs**0.5, stack.uniform(1, outputs) / inputs**0.5)
            for inputs, outputs in pairwise(widths)
        ]
        self.embedding = stack.uniform(conditions, widths[0])
        self._parameters = [tensor for layer in self.layers for tensor in layer]
        self._parameters += [self.embedding] if conditions else []
        self._optimiser = torch.optim.Adam(
            self._parameters, rate, betas, weight_decay=decay, fused=True
        )

    def __call__(self, values: Tensor, condition: Tensor | None = None) -> Tensor:
        """[trials, rows, inputs] -> [trials, rows, outputs]."""
        if condition is not None:
            values = values + self.embedding.gather(-2, condition.unsqueeze(-1).expand_as(values))
        for number, (weight, bias) in enumerate(self.layers):
            values = torch.baddbmm(bias, values.relu() if number else values, weight)
        return values

    def learn(self, losses: Callable[[], Tensor]) -> None:
        """One step. At other times the weights are frozen, so the network's loss passes by them."""
        self._freeze(False)
        with torch.enable_grad():
            self._optimiser.zero_grad()
            losses().sum().backward()
        self._optimiser.step()
        self._freeze(True)

    def _freeze(self, frozen: bool) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_(not frozen)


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
            betas=_betas(stack),
            decay=stack.shared("discriminator_decay"),
            conditions=stack.train.classes * by_class,
        )

    def __call__(self, outputs: Outputs) -> Tensor:
        risk = mean_cross_entropy(outputs.logits, outputs.y)
        if _networks_turn(self._stack, outputs.step):
            # With one domain there is nothing to confuse, and the term would have no bound.
            several = self._partition(outputs.rows).present.sum(-1) > 1
            return risk - several * self._weight * self._smoothed_loss(outputs)
        self.discriminator.learn(partial(self.discriminator_loss, outputs))
        return risk

    def discriminator_loss(self, outputs: Outputs) -> Tensor:
        features = outputs.features.detach().requires_grad_()
        return self._smoothed_loss(outputs._replace(features=features))

    def _smoothed_loss(self, outputs: Outputs) -> Tensor:
        """With the gradient penalty, which DomainBed has in both players' losses."""
        losses = self._losses(outputs)
        [gradients] = torch.autograd.grad(losses.sum(), outputs.features, create_graph=True)
        return self._mean(losses, outputs.y) + self._smoothing * gradients.square().sum(-1).mean(-1)

    def _losses(self, outputs: Outputs) -> Tensor:
        guesses = self.discriminator(outputs.features, outputs.y if self._by_class else None)
        return row_losses(guesses, self._partition(outputs.rows).codes)

    def _mean(self, losses: Tensor, y: Tensor) -> Tensor:
        """In CDANN each class counts the same."""
        classes = Subsets.of(y * self._by_class, self._stack.train.classes)
        return classes.average(classes.means(losses))


def alternating(stack: Stack, network: Network) -> Update:
    optimiser = Adam(stack, network, betas=_betas(stack))

    def update(step: int, losses: Callable[[], Tensor]) -> None:
        if _networks_turn(stack, step):
            optimiser(step, losses)
        else:
            with torch.no_grad():
                losses()

    return update


def _betas(stack: Stack) -> tuple[float, float]:
    return stack.shared("beta1"), 0.9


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


class UniformFeatures:
    """The objective. Each call first teaches the discriminator to tell noise from features."""

    def __init__(self, stack: Stack) -> None:
        self._stack, self._weight = stack, stack.numbers("penalty")
        widths = [stack.width, min(stack.width, WIDEST) // 2, 1]
        self.discriminator = Discriminator(stack, widths, stack.learning_rate)

    def __call__(self, outputs: Outputs) -> Tensor:
        noise = self._stack.uniform(*outputs.features.shape[1:])
        self.discriminator.learn(lambda: self.discriminator_loss(outputs.features.detach(), noise))
        penalty = softplus(-self.discriminator(outputs.features)).mean((-1, -2))
        return mean_cross_entropy(outputs.logits, outputs.y) + self._weight * penalty

    def discriminator_loss(self, features: Tensor, noise: Tensor) -> Tensor:
        of_features, of_noise = self.discriminator(torch.cat([features, noise], -2)).chunk(2, -2)
        return (softplus(of_features) + softplus(-of_noise)).mean((-1, -2))


URM = Algorithm(
    needs=Need.HIDDEN_LAYER,
    objective=UniformFeatures,
    bounded=True,
    space={"penalty": Uniform(0.1, 0.0, 0.2)},
)
