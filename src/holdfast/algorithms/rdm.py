"""RDM: the worst domain's losses should be distributed like all (Nguyen et al., WACV 2024)."""

from functools import partial

import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import Objective, row_losses
from holdfast.algorithms.partition import Partition
from holdfast.algorithms.space import Uniform
from holdfast.algorithms.stack import Outputs, Stack
from holdfast.algorithms.updates import restarted, warming_up

_GAMMAS = [10.0**power for power in range(-4, 4)]
# exp(-80) is 0 for any purpose, and smaller results take a slow path on the CPU.
_LEAST_EXPONENT = -80.0


def matched_risks(stack: Stack) -> Objective:
    partition = Partition(stack, stack.train.domain)
    weight, variance_weight = stack.numbers("penalty"), stack.numbers("variance_penalty")

    def objective(outputs: Outputs) -> Tensor:
        losses, domains = row_losses(outputs.logits, outputs.y), partition(outputs.rows)
        risks = domains.means(losses)
        risk = domains.average(risks)
        if warming_up(stack, outputs.step):
            return risk
        worst = risks.where(domains.present, -torch.inf).max(-1, keepdim=True)
        in_worst = domains.codes == worst.indices
        size = in_worst.sum(-1, keepdim=True)
        discrepancy = _kernel_form(losses, in_worst / size - 1 / losses.shape[-1])
        spread = ((losses - worst.values).square() * in_worst / (size - 1).clamp(min=1)).sum(-1)
        return risk + weight * discrepancy + variance_weight * (spread + losses.var(-1))

    return objective


def _kernel_form(values: Tensor, shares: Tensor) -> Tensor:
    """The sum of shares[i] * shares[j] * kernel(values[i], values[j]), over the last axis.

    The gradient is written out, since autograd would keep a square matrix for each gamma.
    """
    with torch.no_grad():
        gaps = values.unsqueeze(-1) - values.unsqueeze(-2)
        squares = gaps.square()
        kernel, steepness = torch.zeros_like(gaps), torch.zeros_like(gaps)
        for gamma in _GAMMAS:
            term = (squares * -gamma).clamp_(min=_LEAST_EXPONENT).exp_()
            kernel += term
            steepness.add_(term, alpha=gamma)
        form = (shares * (kernel @ shares.unsqueeze(-1)).squeeze(-1)).sum(-1)
        gradients = -4 * shares * ((steepness * gaps) @ shares.unsqueeze(-1)).squeeze(-1)
    return form + (gradients * (values - values.detach())).sum(-1)


RDM = Algorithm(
    needs=Need.DOMAINS,
    batches=even_domains,
    objective=matched_risks,
    update=partial(restarted, rate_factor=0.3),
    space={
        "penalty": Uniform(5.0, 0.1, 10.0),
        "variance_penalty": Uniform(0.004, 0.001, 0.007),
        "warm_up": Uniform(0.3, 0.15, 0.55, shared=True),
    },
)
