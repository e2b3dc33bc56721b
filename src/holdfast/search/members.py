"""Picks among results, as an ensemble that can predict."""

from collections.abc import Sequence

from holdfast.base.groups import Floats
from holdfast.learners.learner import Result
from holdfast.model.ensemble import Ensemble, Member
from holdfast.model.predictors import AnyPredictor
from holdfast.search.greedy import Pick
from holdfast.search.policy import SearchPolicy

Chosen = list[tuple[Pick, Result]]


def assemble(
    chosen: Chosen,
    predictors: Sequence[Sequence[AnyPredictor]],
    prior: Floats,
    policy: SearchPolicy,
) -> Ensemble:
    """`predictors` has those of each pick."""
    members = [
        Member(
            algorithm=result.candidate.algorithm.name,
            model=result.candidate.architecture.name,
            setting=dict(result.candidate.setting),
            step=result.step,
            share=pick.share,
            scale=pick.scale,
            predictors=list(own),
        )
        for (pick, result), own in zip(chosen, predictors, strict=True)
    ]
    mixes = policy.mixes_probabilities and len(prior) > 1 and len(members) > 1
    return Ensemble(members, prior.tolist(), mixes_probabilities=mixes)
