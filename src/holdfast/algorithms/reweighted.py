"""Plain training, and the algorithms that differ from it by row weights and offsets alone.

Balancing does little to a model that can memorise its few heavy rows. Logit adjustment gives every
row its full say: training adds the tie to the logits, so the model need not learn it. The offset
is that of Menon et al. (ICLR 2021), taken for each attribute value.
"""

import math
from functools import partial

from holdfast.algorithms.algorithm import Algorithm, Reweighting, deferred
from holdfast.algorithms.batches import even_classes, plain, weighted
from holdfast.algorithms.needs import Need


def reweighted(needs: Need = Need.NOTHING, **parts: float) -> Algorithm:
    """`parts` are the fields of a `Reweighting`."""
    how = Reweighting(**parts)
    is_weighted, share = how.weight_power or how.half_life < math.inf, how.offset_share
    needs |= Need.WEIGHTS if how.weight_power else Need.NOTHING
    return Algorithm(
        needs=needs | Need.OFFSETS if share else needs,
        batches=weighted(how.weights) if is_weighted else plain,
        objective=partial(deferred("stack:adjusted"), share=share),
        reweighting=how,
    )


ERM = reweighted()
BALANCED = reweighted(weight_power=1.0)
ADJUSTED = reweighted(offset_share=1.0)
# The square root of the weights removes half of the tie's log-odds, and the offset the rest.
BALANCED_ADJUSTED = reweighted(Need.TIE, weight_power=0.5, offset_share=0.5)
RECENT = reweighted(Need.TIME, half_life=0.25)
BALANCED_RECENT = reweighted(Need.TIME | Need.TIE, weight_power=1.0, half_life=0.25)
# The worst groups are those that go against the tie, and turning it round can serve them best.
REVERSED = reweighted(Need.WORST_GROUP, weight_power=1.0, offset_share=1.0)
DOUBLY_REVERSED = reweighted(Need.WORST_GROUP, weight_power=2.0, offset_share=2.0)
ERM_CLASS_BALANCED = Algorithm(needs=Need.CLASSES, batches=even_classes)
