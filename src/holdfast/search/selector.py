"""One contest among candidates: who wins on all held-out rows, and what the choosing is worth."""

from dataclasses import dataclass, replace

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.features.columns import Matrix
from holdfast.learners.learner import Candidate, Result
from holdfast.model.predictors import AnyPredictor, Tuned
from holdfast.search.criterion import Criterion
from holdfast.search.estimate import Estimate, estimate
from holdfast.search.greedy import Rating, choose, rate
from holdfast.search.squared_error import SquaredError
from holdfast.search.validation import Validation


@dataclass(frozen=True)
class Member:
    """A candidate at one checkpoint, as part of an ensemble."""

    algorithm: str
    model: str
    setting: dict[str, float | str]
    step: int
    share: float
    # Temperature scaling of its logits, around the prior.
    scale: float
    predictors: list[AnyPredictor]


@dataclass(frozen=True)
class Ensemble:
    """The mean of its members' calibrated logits."""

    members: list[Member]
    # For each class, the log of its share in training, and the push that evens out errors.
    prior: list[float]
    tilt: list[float]
    estimate: Estimate

    @property
    def state(self) -> dict[str, np.ndarray] | None:
        """That of the network which gives this ensemble its features, if it has one of its own."""
        first = self.members[0].predictors[0]
        return first.state if isinstance(first, Tuned) else None

    def logits(self, features: Matrix) -> Floats:
        prior = np.array(self.prior)
        total = np.tile(prior + self.tilt, (features.shape[0], 1))
        for member in self.members:
            weight = member.share * member.scale / len(member.predictors)
            for predictor in member.predictors:
                total += weight * (predictor.logits(features) - prior)
        return total


class Selector:
    """Keeps every entrant's logits, but only the weights of those that can still win."""

    def __init__(
        self,
        entrants: list[Candidate],
        validation: Validation,
        prior: Floats,
        *,
        shortlist: int,
        ordinary: bool = False,
        masked: bool = False,
    ) -> None:
        """An `ordinary` contest judges as if nothing shifted, as plain training does.

        A `masked` one judges the rows with parts hidden, where the task has them so.
        """
        self.entrants = entrants
        self._validation, self._prior = validation, prior
        self.shortlist, self._ordinary, self._masked = shortlist, ordinary, masked
        self._held_out = validation.held_out.unshifted if ordinary else validation.held_out
        self._criterion = self._criterion_on(np.arange(len(self._held_out.y)))
        self._judged: list[Floats] = []
        self._shifted: list[Floats] = []
        self._hidden: list[Floats] = []
        self._leaders: dict[Rating, Result] = {}
        self._ratings: dict[Rating, Candidate] = {}

    def on(self, validation: Validation) -> "Selector":
        """A new contest with the same entrants and rules."""
        rules = {"ordinary": self._ordinary, "masked": self._masked}
        return Selector(self.entrants, validation, self._prior, shortlist=self.shortlist, **rules)

    def offer(self, result: Result) -> None:
        if result.candidate not in self.entrants:
            return
        logits = result.logits if self._ordinary else result.shifted_logits
        if result.masked_logits is not None:
            self._hidden.append(result.masked_logits)
            logits = result.masked_logits if self._masked else logits
        rating = rate(self._criterion, logits, len(self._judged))
        self._leaders[rating], self._ratings[rating] = result, result.candidate
        self._judged.append(logits)
        self._shifted.append(result.shifted_logits)
        if len(self._leaders) > self.shortlist:
            del self._leaders[max(self._leaders)]

    def ranking(self) -> list[Candidate]:
        """The entrants so far, each at its best checkpoint, the best first."""
        return list(dict.fromkeys(self._ratings[rating] for rating in sorted(self._ratings)))

    def winner(self) -> Ensemble | None:
        if not self._leaders:
            return None
        results = {rating.position: result for rating, result in self._leaders.items()}
        picks, tilt = choose(self._criterion, self._judged, sorted(self._leaders))
        members = []
        for position, share, scale in picks:
            result = results[position]
            candidate, predictors = result.candidate, result.predictors[self._validation.serving]
            name, setting = candidate.architecture.name, dict(candidate.setting)
            members.append(
                Member(candidate.algorithm, name, setting, result.step, share, scale, [*predictors])
            )
        return Ensemble(members, self._prior.tolist(), tilt.tolist(), self._estimate())

    def _criterion_on(self, rows: Codes) -> Criterion:
        kind = Criterion if self._held_out.targets is None else SquaredError
        return kind(self._held_out, self._prior, rows)

    def _estimate(self) -> Estimate:
        """Choose anew without each part of the rows, and score that choice on the part."""
        part, y = self._validation.part, self._held_out.y
        views = [self._shifted, self._hidden] if self._hidden else [self._shifted]
        outcomes = np.zeros((len(views), len(y)))
        for number in np.unique(part):
            scored = part == number
            criterion, judge = (self._criterion_on(np.flatnonzero(on)) for on in (~scored, scored))
            ratings = sorted(rate(criterion, logits, n) for n, logits in enumerate(self._judged))
            picks, tilt = choose(criterion, self._judged, ratings[: self.shortlist])
            for found, view in zip(outcomes, views, strict=True):
                parts = (p.share * p.scale * judge.evidence(view[p.position]) for p in picks)
                found[scored] = judge.outcomes(sum(parts, tilt[:, None]))
        shown, *hidden = (estimate(found, self._validation) for found in outcomes)
        return replace(shown, masked_accuracy=hidden[0].accuracy) if hidden else shown
