"""Rivals that compare the risks of domains or groups.

IRM (Arjovsky et al., 2019): in no domain should scaling the logits lower the loss.
VREx (Krueger et al., ICML 2021): the domains' risks should be equal.
RDM (Nguyen et al., WACV 2024): the worst domain's losses should be distributed like all.
GroupDRO (Sagawa et al., ICLR 2020): groups weigh more the higher their loss has been.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains, even_groups
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import PENALTIES, WARM_UP, Choice, LogUniform, Uniform
from holdfast.algorithms.stack import Objective, Outputs, Partition, Stack, Subsets, row_losses
from holdfast.algorithms.updates import restarted, warming_up

# From a batch and its domains, the risk and the penalty of each trial.
Terms = Callable[[Outputs, Subsets], tuple[Tensor, Tensor]]

_GAMMAS = [10.0**power for power in range(-4, 4)]
# exp(-80) is 0 for any purpose, and smaller results take a slow path on the CPU.
_LEAST_EXPONENT = -80.0


def warmed_up(terms: Terms, default_weight: float, needs: Need = Need.NOTHING) -> Algorithm:
    def penalised(stack: Stack) -> Objective:
        partition, weight = Partition(stack, stack.train.domain), stack.numbers("penalty")

        def objective(outputs: Outputs) -> Tensor:
            risk, penalty = terms(outputs, partition(outputs.rows))
            return risk + (penalty if warming_up(stack, outputs.step) else weight * penalty)

        return objective

    space = {"penalty": Choice(default_weight, (0.01, *PENALTIES)), "warm_up": WARM_UP}
    return Algorithm(
        needs=needs | Need.DOMAINS,
        batches=even_domains,
        objective=penalised,
        update=restarted,
        space=space,
    )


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


def risk_and_variance(outputs: Outputs, domains: Subsets) -> tuple[Tensor, Tensor]:
    risks = domains.means(row_losses(outputs.logits, outputs.y))
    risk = domains.average(risks)
    return risk, domains.average((risks - risk.unsqueeze(-1)).square())


VREX = warmed_up(risk_and_variance, default_weight=10.0)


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


def worst_group_risk(stack: Stack) -> Objective:
    partition, eta = Partition(stack, stack.train.group), stack.numbers("eta").unsqueeze(-1)
    log_weights = eta.new_zeros(len(eta), partition.count)

    def objective(outputs: Outputs) -> Tensor:
        groups = partition(outputs.rows)
        risks = groups.means(row_losses(outputs.logits, outputs.y))
        log_weights.add_(eta * risks.detach())
        return (log_weights.where(groups.present, -torch.inf).softmax(-1) * risks).sum(-1)

    return objective


GROUPDRO = Algorithm(
    needs=Need.GROUPS,
    batches=even_groups,
    objective=worst_group_risk,
    space={"eta": LogUniform(0.01, 1e-3, 0.1)},
)
