"""One choice among candidates: the best on all held-out rows, and what the choosing is worth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.learners.learner import Candidate, Result
from holdfast.metrics.metric import main_metric
from holdfast.model.ensemble import Ensemble, Estimate, Member
from holdfast.search.criterion import CRITERIA, Criterion
from holdfast.search.estimate import estimate
from holdfast.search.greedy import Pick, Rating, rate, select
from holdfast.search.validation import Validation


class Entry(NamedTuple):
    """Some candidates, and the rules by which to choose among them."""

    candidates: list[Candidate]
    # From how many of the best to build the ensemble.
    shortlist: int
    # Whether to score as if nothing shifted, as plain training does.
    ordinary: bool = False
    # Whether to score rows with parts hidden, where the folds have them so.
    masked: bool = False


class Lineup(NamedTuple):
    ours: Entry
    baselines: dict[str, Entry]


class Selector:
    """Keeps every result's outputs, but only the weights of those that can still be chosen."""

    def __init__(self, entry: Entry, validation: Validation) -> None:
        self.entry, self._validation = entry, validation
        self._rows = validation.rows.unshifted if entry.ordinary else validation.rows
        self._criterion = self._criterion_on(np.arange(len(validation.label)))
        self._scored: list[Floats] = []
        self._shifted: list[Floats] = []
        self._masked: list[Floats] = []
        self._leaders: dict[Rating, Result] = {}
        self._ratings: dict[Rating, Candidate] = {}

    def offer(self, result: Result) -> None:
        if result.candidate not in self.entry.candidates:
            return
        outputs = result.outputs if self.entry.ordinary else result.shifted_outputs
        if result.masked_outputs is not None:
            self._masked.append(result.masked_outputs)
            outputs = result.masked_outputs if self.entry.masked else outputs
        rating = rate(self._criterion, outputs, len(self._scored))
        self._leaders[rating], self._ratings[rating] = result, result.candidate
        self._scored.append(outputs)
        self._shifted.append(result.shifted_outputs)
        if len(self._leaders) > self.entry.shortlist:
            del self._leaders[max(self._leaders)]

    def ranking(self) -> list[Candidate]:
        """The candidates so far, each at its best checkpoint, the best first."""
        return list(dict.fromkeys(self._ratings[rating] for rating in sorted(self._ratings)))

    def ensemble(self, prior: Floats) -> Ensemble | None:
        """`prior` is that of all the training rows."""
        if not self._leaders:
            return None
        results = {rating.position: result for rating, result in self._leaders.items()}
        picks, class_bias = select(self._criterion, self._scored, sorted(self._leaders))
        members = [self._member(results[pick.position], pick) for pick in picks]
        return Ensemble(members, prior.tolist(), class_bias.tolist(), self._estimate())

    def _member(self, result: Result, pick: Pick) -> Member:
        candidate = result.candidate
        return Member(
            algorithm=candidate.algorithm.name,
            model=candidate.architecture.name,
            setting=dict(candidate.setting),
            step=result.step,
            share=pick.share,
            scale=pick.scale,
            predictors=list(result.predictors[self._validation.splitting.serving]),
        )

    def _criterion_on(self, used: Codes) -> Criterion:
        criterion = CRITERIA[type(self._validation.label_kind)]
        return criterion(self._rows, self._validation.priors, used)

    def _estimate(self) -> Estimate:
        """Choose anew without each part of the rows, and score that choice on the part."""
        validation, kind = self._validation, self._validation.label_kind
        views = [self._shifted, self._masked] if self._masked else [self._shifted]
        outputs = np.zeros((len(views), *validation.priors.shape))
        for number in np.unique(validation.part):
            inside = validation.part == number
            chooser, scorer = (self._criterion_on(np.flatnonzero(on)) for on in (~inside, inside))
            ratings = sorted(rate(chooser, found, n) for n, found in enumerate(self._scored))
            picks, class_bias = select(chooser, self._scored, ratings[: self.entry.shortlist])
            for found, view in zip(outputs, views, strict=True):
                parts = (p.share * p.scale * scorer.centred(view[p.position]) for p in picks)
                found[inside] = scorer.uncentred(sum(parts, class_bias[:, None]))
        shown, *masked = (
            estimate(main_metric(kind), kind.predictions(found), validation) for found in outputs
        )
        return replace(shown, masked=masked[0].value) if masked else shown
