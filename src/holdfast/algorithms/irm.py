"""IRM: in no domain should scaling the logits lower the loss (Arjovsky et al., 2019)."""

import torch
from torch import Tensor

from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import row_losses
from holdfast.algorithms.partition import Subsets
from holdfast.algorithms.stack import Outputs
from holdfast.algorithms.warmed_up import warmed_up


def risk_and_gradient(outputs: Outputs, domains: Subsets) -> tuple[Tensor, Tensor]:
    logits = outputs.logits.mT
    # Each row's derivative of the loss by a factor on its logits, at 1.
    gradients = (logits.softmax(-2) * logits).sum(-2)
    gradients = gradients - logits.gather(-2, outputs.y.unsqueeze(-2)).squeeze(-2)
    # The product over two halves estimates the squared gradient without bias.
    odd = torch.arange(gradients.shape[-1], device=gradients.device) % 2
    halves = Subsets.of(2 * domains.codes + odd, 2 * domains.sizes.shape[-1]).means(gradients)
    penalty = domains.average(halves[:, ::2] * halves[:, 1::2])
    return domains.average(domains.means(row_losses(outputs.logits, outputs.y))), penalty


IRM = warmed_up(risk_and_gradient, default_weight=100.0, needs=Need.CLASSES)
