"""Logit adjustment: training adds the tie to the logits, so the network need not learn it.

Balancing does little to a model that can memorise its few heavy rows. This gives every row its
full say. The offset is that of Menon et al. (ICLR 2021), taken for each attribute value.
"""

from functools import partial

from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import balanced
from holdfast.algorithms.objectives import Objective, mean_cross_entropy
from holdfast.algorithms.stack import Outputs, Stack


def adjusted(stack: Stack, strength: float = 1.0) -> Objective:
    tie = stack.task.tie
    assert tie is not None
    assert tie.offsets is not None
    offsets = strength * stack.resident(tie.offsets)

    def objective(outputs: Outputs) -> Tensor:
        return mean_cross_entropy(outputs.logits + outputs.of_rows(offsets), outputs.y)

    return objective


ADJUSTED = Algorithm(objective=adjusted)
# The square root of the weights removes half of the tie's log-odds, and the offset the rest.
BALANCED_ADJUSTED = Algorithm(
    batches=partial(balanced, strength=0.5), objective=partial(adjusted, strength=0.5)
)
