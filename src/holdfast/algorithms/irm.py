"""IRM: in no domain should scaling the logits lower the loss (Arjovsky et al., 2019)."""

import torch
from torch import Tensor

from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.objectives import Objective, row_losses
from holdfast.algorithms.partition import Partition, Parts
from holdfast.algorithms.recipe import Algorithm
from holdfast.algorithms.space import PENALTIES, WARM_UP, Choice
from holdfast.algorithms.stack import Outputs, Stack
from holdfast.algorithms.updates import restarted, warming_up


def invariant_risk(stack: Stack) -> Objective:
    partition, weight = Partition(stack, stack.task.domain), stack.numbers("penalty")

    def objective(outputs: Outputs) -> Tensor:
        logits, domains = outputs.logits.mT, partition(outputs.rows)
        # Each row's derivative of the loss by a factor on its logits, at 1.
        slopes = (logits.softmax(-2) * logits).sum(-2)
        slopes = slopes - logits.gather(-2, outputs.y.unsqueeze(-2)).squeeze(-2)
        # The product over two halves estimates the squared slope without bias.
        odd = torch.arange(slopes.shape[-1], device=slopes.device) % 2
        halves = Parts.of(2 * domains.codes + odd, 2 * partition.count).means(slopes)
        penalty = domains.average(halves[:, ::2] * halves[:, 1::2])
        risk = domains.average(domains.means(row_losses(outputs.logits, outputs.y)))
        return risk + (penalty if warming_up(stack, outputs.step) else weight * penalty)

    return objective


IRM = Algorithm(
    even_domains,
    invariant_risk,
    restarted,
    space={"penalty": Choice(100.0, (0.01, *PENALTIES)), "warm_up": WARM_UP},
)
