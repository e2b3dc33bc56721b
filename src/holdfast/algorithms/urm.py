"""URM: features should be spread uniformly (Krishnamachari, Ng and Foo, TMLR 2024)."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.discriminator import WIDEST, Discriminator
from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import mean_cross_entropy
from holdfast.algorithms.space import Uniform
from holdfast.algorithms.stack import Outputs, Stack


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
