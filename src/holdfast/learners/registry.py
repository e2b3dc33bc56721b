"""The learners, by name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from holdfast.base.progress import Progress, part_of
from holdfast.learners.end_to_end.finetuned import FinetuningLearner
from holdfast.learners.end_to_end.own_module import ModuleLearner
from holdfast.learners.learner import Candidate, Fold, Learner, Result
from holdfast.learners.networks.binned import BinnedLearner
from holdfast.learners.networks.learner import NetworkLearner
from holdfast.learners.trees import TreeLearner

LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner
    for learner in (BinnedLearner, NetworkLearner, TreeLearner, ModuleLearner, FinetuningLearner)
}


def train_candidates(
    candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress = lambda share: None
) -> Iterator[Result]:
    """Hand each candidate to its learner."""
    by_learner = defaultdict(list)
    for candidate in sorted(candidates, key=lambda c: list(LEARNERS).index(c.learner.name)):
        by_learner[candidate.learner].append(candidate)
    costs = {learner: sum(map(learner.cost, own)) for learner, own in by_learner.items()}
    for learner, own in by_learner.items():
        yield from learner.train(
            own, folds, part_of(progress, costs[learner] / sum(costs.values()))
        )
