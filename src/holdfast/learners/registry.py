"""The learners, by name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from holdfast.base.progress import Progress, show_progress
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
    candidates: Sequence[Candidate], folds: Sequence[Fold], title: str, verbose: bool | None
) -> Iterator[Result]:
    """Hand each candidate to its learner."""
    by_learner = defaultdict(list)
    for candidate in sorted(candidates, key=lambda c: list(LEARNERS).index(c.learner.name)):
        by_learner[candidate.learner].append(candidate)
    # Beside an end-to-end network, the others take no time to speak of.
    timed = [c for c in candidates if c.learner.end_to_end] or candidates
    with show_progress(verbose, title) as progress:
        for learner, own in by_learner.items():
            share = sum(c.learner is learner for c in timed) / len(timed)
            yield from learner.train(own, folds, _part_of(progress, share))


def _part_of(progress: Progress, share: float) -> Progress:
    return lambda done: progress(share * done)
