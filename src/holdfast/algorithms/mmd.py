"""MMD and C-MMD: features should be distributed alike in all domains, overall or in each class.

Li, Pan et al. (CVPR 2018) and Li, Gong et al. (AAAI 2018).
"""

from functools import partial

from torch import Tensor

from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.objectives import Objective, mean_cross_entropy
from holdfast.algorithms.partition import Partition
from holdfast.algorithms.recipe import Algorithm
from holdfast.algorithms.space import GAMMA, PENALTIES, Choice
from holdfast.algorithms.stack import Outputs, Stack
from holdfast.penalties.mmd import lay_out, rbf_discrepancy


def feature_discrepancy(stack: Stack, by_class: bool) -> Objective:
    partition = Partition(stack, stack.task.domain)
    weight, gamma = stack.numbers("penalty"), stack.shared("gamma")
    bins = partition.count * stack.task.classes

    def objective(outputs: Outputs) -> Tensor:
        stratum = outputs.y * by_class
        cell = stratum * partition.count + partition(outputs.rows).codes
        layout = lay_out(stratum[:, None], cell[:, None], bins, "sum", outputs.features.dtype)
        # Over a stratum of k cells, the votes add up to k² and the shares to k.
        pairs = ((layout.vote - layout.in_cell).sum((-1, -2)) / 2).round()
        total = rbf_discrepancy(outputs.features, layout, gamma).squeeze(-1)
        return mean_cross_entropy(outputs.logits, outputs.y) + weight * total / pairs.clamp(min=1)

    return objective


MMD, CMMD = (
    Algorithm(
        even_domains,
        partial(feature_discrepancy, by_class=by_class),
        space={"penalty": Choice(1.0, PENALTIES), "gamma": GAMMA},
        features="relu",
    )
    for by_class in (False, True)
)
