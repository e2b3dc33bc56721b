"""SAM: step with the gradient from the worst point nearby (Foret et al., ICLR 2021)."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_classes
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import LogUniform
from holdfast.algorithms.stack import Network, Stack
from holdfast.algorithms.updates import Adam, Update


def sharpness_aware(stack: Stack, network: Network) -> Update:
    optimiser = Adam(stack, network)
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    radius = stack.numbers("radius").view(len(stack.folds), -1)

    def update(step: int, losses: Callable[[], Tensor]) -> None:
        gradients = network.by_trial(
            torch.autograd.grad(losses().sum(), parameters, materialize_grads=True)
        )
        squares = [gradient.square().flatten(2).sum(-1) for gradient in gradients]
        scale = radius / (torch.stack(squares).sum(0).sqrt() + 1e-12)
        weights = [parameter.data for parameter in parameters]
        saved = [weight.clone() for weight in weights]
        for weight, gradient in zip(network.by_trial(weights), gradients, strict=True):
            weight.addcmul_(gradient, scale.view(*scale.shape, *[1] * (gradient.ndim - 2)))
        optimiser.measure(losses())
        for weight, before in zip(weights, saved, strict=True):
            weight.copy_(before)
        optimiser.move(step)

    return update


SAM = Algorithm(update=sharpness_aware, space={"radius": LogUniform(0.05, 0.01, 0.5)})
SAM_CLASS_BALANCED = replace(SAM, needs=Need.CLASSES, batches=even_classes)
