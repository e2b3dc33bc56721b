"""An ensemble as sums of its predictors' outputs. A forest's start is among the constants."""

from typing import NamedTuple, assert_never

import numpy as np

from holdfast.base.groups import Floats
from holdfast.model.ensemble import Ensemble
from holdfast.model.forest import Forest
from holdfast.model.predictors import AnyPredictor, Binned, Predictor, Rescaled, Tuned


class Term(NamedTuple):
    predictor: Predictor | Forest | Binned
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
            inner, factor, shift = _unwrapped(predictor)
            terms.append(Term(inner, slot, weight * factor))
            constants[slot] += weight * (shift - prior)
    return terms, constants


def _unwrapped(
    predictor: AnyPredictor,
) -> tuple[Predictor | Forest | Binned, float, Floats | float]:
    """With the factor and the shift that its own outputs take."""
    match predictor:
        case Predictor() | Binned():
            return predictor, 1.0, 0.0
        case Forest():
            return predictor, 1.0, predictor.start
        case Rescaled():
            inner, _, start = _unwrapped(predictor.inner)
            return inner, predictor.factor, predictor.factor * start + predictor.shift
        case Tuned():
            raise AssertionError(
                "Only text, images and modules have these, and they are not folded."
            )
    assert_never(predictor)
