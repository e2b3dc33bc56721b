"""What IRM and VREx share: a penalty across domains, whose weight is 1 during a warm-up."""

from collections.abc import Callable

from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import Objective
from holdfast.algorithms.partition import Partition, Subsets
from holdfast.algorithms.space import PENALTIES, WARM_UP, Choice
from holdfast.algorithms.stack import Outputs, Stack
from holdfast.algorithms.updates import restarted, warming_up

# From a batch and its domains, the risk and the penalty of each trial.
Terms = Callable[[Outputs, Subsets], tuple[Tensor, Tensor]]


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
