"""MMD and C-MMD: features should be distributed alike in all domains, overall or in each class.

Li, Pan et al. (CVPR 2018) and Li, Gong et al. (AAAI 2018).
"""

from functools import partial

import numpy as np
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import even_domains
from holdfast.algorithms.needs import Need
from holdfast.algorithms.objectives import Objective, mean_cross_entropy
from holdfast.algorithms.space import GAMMA, PENALTIES, Choice
from holdfast.algorithms.stack import Outputs, Stack
from holdfast.base.groups import MISSING, Cells
from holdfast.penalties.layout import BLANK, lay_out
from holdfast.penalties.mmd import conditional_mmd


def feature_discrepancy(stack: Stack, by_class: bool) -> Objective:
    given = [stack.train.y] * by_class
    stratum, cell = np.add(Cells.of(stack.train.domain, given), BLANK - MISSING)
    cells = int(cell.max()) + 1
    weight, gamma = stack.numbers("penalty"), stack.shared("gamma")

    def objective(outputs: Outputs) -> Tensor:
        rows = outputs.drawn[:, None]
        layout = lay_out(stratum[rows], cell[rows], cells, "sum")
        # In a stratum of k cells, each has a vote of k and is in k - 1 pairs.
        pairs = (layout.vote - 1).clip(min=0).sum(axis=-1, keepdims=True) / 2
        layout = layout._replace(vote=layout.vote / np.maximum(pairs, 1))
        features = outputs.features.unflatten(0, (len(rows), -1))
        distance = conditional_mmd(features, layout, "rbf", gamma).flatten()
        return mean_cross_entropy(outputs.logits, outputs.y) + weight * distance

    return objective


MMD, CMMD = (
    Algorithm(
        needs=needs | Need.DOMAINS | Need.HIDDEN_LAYER,
        batches=even_domains,
        objective=partial(feature_discrepancy, by_class=by_class),
        space={"penalty": Choice(1.0, PENALTIES), "gamma": GAMMA},
    )
    for by_class, needs in ((False, Need.NOTHING), (True, Need.CLASSES))
)
