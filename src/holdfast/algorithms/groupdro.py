"""GroupDRO: groups weigh more the higher their loss has been (Sagawa et al., ICLR 2020)."""

import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_groups
from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import Objective, row_losses
from holdfast.algorithms.partition import Partition
from holdfast.algorithms.space import LogUniform
from holdfast.algorithms.stack import Outputs, Stack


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
