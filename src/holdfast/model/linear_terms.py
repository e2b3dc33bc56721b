"""An ensemble as sums of its predictors' outputs."""

from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.model.ensemble import Ensemble
from holdfast.model.predictors import Predictor


class Term(NamedTuple):
    predictor: Predictor
    slot: int
    factor: float


def linear_terms(ensemble: Ensemble, by_member: bool) -> tuple[list[Term], Floats]:
    """And [slots, outputs], what is added to their sums. Members have a slot each, or share one."""
    prior, terms = np.array(ensemble.prior), []
    constants = np.tile(prior, (len(ensemble.members) if by_member else 1, 1))
    for number, member in enumerate(ensemble.members):
        slot, share = (number, 1.0) if by_member else (0, member.share)
        weight = share * member.scale / len(member.predictors)
        for predictor in member.predictors:
            inner, factor, shift = predictor.lowered()
            terms.append(Term(inner, slot, weight * factor))
            constants[slot] += weight * (shift - prior)
    return terms, constants
