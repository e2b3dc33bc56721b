"""VREx: the domains' risks should be equal (Krueger et al., ICML 2021)."""

from torch import Tensor

from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.objectives import Objective, row_losses
from holdfast.algorithms.partition import Partition
from holdfast.algorithms.recipe import Algorithm
from holdfast.algorithms.space import PENALTIES, WARM_UP, Choice
from holdfast.algorithms.stack import Outputs, Stack
from holdfast.algorithms.updates import restarted, warming_up


def risk_variance(stack: Stack) -> Objective:
    partition, weight = Partition(stack, stack.task.domain), stack.numbers("penalty")

    def objective(outputs: Outputs) -> Tensor:
        domains = partition(outputs.rows)
        risks = domains.means(row_losses(outputs.logits, outputs.y))
        risk = domains.average(risks)
        penalty = domains.average((risks - risk.unsqueeze(-1)).square())
        return risk + (penalty if warming_up(stack, outputs.step) else weight * penalty)

    return objective


VREX = Algorithm(
    even_domains,
    risk_variance,
    restarted,
    space={"penalty": Choice(10.0, (0.01, *PENALTIES)), "warm_up": WARM_UP},
)
