"""One choice among candidates: the best on all held-out rows, and what the choosing is worth."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.learners.learner import Candidate, Result
from holdfast.metrics.label_kind import Predictions
from holdfast.search.criterion import Criterion
from holdfast.search.greedy import Pick, Rating, blend, rate, select
from holdfast.search.level import Level
from holdfast.search.members import Chosen
from holdfast.search.validation import Validation


class Entry(NamedTuple):
    """Some candidates, and the rules by which to choose among them."""

    candidates: list[Candidate]
    # Whether to take an ensemble of them, and not the best one alone.
    blends: bool = False
    # Whether to score as if nothing shifted, as plain training does.
    ordinary: bool = False
    # Whether to score rows with parts hidden, where the folds have them so.
    masked: bool = False
    # Whether a violation of the graph's constraints counts against a candidate.
    constrained: bool = False


class Lineup(NamedTuple):
    ours: Entry
    baselines: dict[str, Entry]
    # Ours without the constraints, where there are any and the user has left the choice to us.
    unconstrained: Entry | None = None


class Finish(NamedTuple):
    """What follows the picks."""

    # The share of the way that the outputs go to the label's recent level, and what is then added.
    level_share: float
    tilt: Floats
    # What the decision rule adds besides.
    decision_bias: Floats


class Choice(NamedTuple):
    picks: Chosen
    finish: Finish
    # On the held-out rows as they are.
    outputs: Floats


class Selector:
    """Keeps every result's outputs, but only the weights of those that can still be chosen."""

    def __init__(self, entry: Entry, validation: Validation) -> None:
        self.entry = entry
        self.shortlist = validation.policy.shortlist if entry.blends else 1
        validation = validation if entry.constrained else validation.unconstrained()
        if entry.ordinary:
            validation = replace(validation, rows=validation.rows.unshifted)
        self._validation, self._criterion = validation, validation.criterion()
        self._scored: list[Floats] = []
        self._plain: list[Floats] = []
        self._shifted: list[Floats] = []
        self._masked: list[Floats] = []
        self._leaders: dict[Rating, Result] = {}
        self._ratings: dict[Rating, Candidate] = {}
        self._level: Level | None = None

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
        self._plain.append(result.outputs)
        self._shifted.append(result.shifted_outputs)
        self._leaders = {r: self._leaders[r] for r in self._shortlisted(self._leaders)}

    def _shortlisted(self, ratings: Iterable[Rating]) -> list[Rating]:
        """The best few. An ensemble gains most from unlike members, so each model's best too."""
        ranked, offered = sorted(ratings), list(self._ratings.values())
        of_model = {offered[r.position].architecture.name: r for r in reversed(ranked)}
        others = of_model.values() if self.entry.blends else ()
        return sorted({*ranked[: self.shortlist], *others})

    def ranking(self) -> list[Candidate]:
        """The candidates so far, each at its best checkpoint, the best first."""
        return list(dict.fromkeys(self._ratings[rating] for rating in sorted(self._ratings)))

    def choice(self) -> Choice | None:
        if not self._leaders:
            return None
        criterion, results = self._criterion, {r.position: v for r, v in self._leaders.items()}
        picks = select(criterion, self._scored, sorted(self._leaders))
        chosen = [(pick, results[pick.position]) for pick in picks]
        if self.entry.blends and self._validation.latest:
            self._level = Level(self._validation, chosen)
        everything = np.arange(len(self._validation.label))
        finish = self._finish(criterion, picks, everything)
        outputs = blend(criterion, self._plain, picks) + self._shift(finish, everything)
        return Choice(chosen, finish, criterion.uncentred(outputs))

    def nested_predictions(self) -> list[Predictions]:
        """Choose anew without each part of the rows, and predict the part by that choice.

        First for the shifted rows, and then for the masked ones if there are any.
        """
        validation = self._validation
        views = [self._shifted, self._masked] if self._masked else [self._shifted]
        outputs = np.zeros((len(views), *validation.priors.shape))
        biases = np.zeros(validation.priors.shape)
        for number in np.unique(validation.part):
            inside = validation.part == number
            # With one part, as a few rows of one subject give, it has to choose for itself.
            others = np.flatnonzero(inside if inside.all() else ~inside)
            chooser, scorer = map(validation.criterion, (others, np.flatnonzero(inside)))
            ratings = [rate(chooser, found, n) for n, found in enumerate(self._scored)]
            picks = select(chooser, self._scored, self._shortlisted(ratings))
            finish = self._finish(chooser, picks, others)
            biases[inside], shift = (
                finish.decision_bias,
                self._shift(finish, np.flatnonzero(inside)),
            )
            for found, view in zip(outputs, views, strict=True):
                found[inside] = scorer.uncentred(blend(scorer, view, picks) + shift)
        return [validation.label_kind.predictions(found, biases) for found in outputs]

    def _finish(self, criterion: Criterion, picks: list[Pick], used: Codes) -> Finish:
        """`used` are the criterion's rows."""
        outputs, share = blend(criterion, self._scored, picks), 0.0
        if self._level is not None:
            share = self._level.best_share(self._scored, picks, used)
            outputs = outputs + self._level.shift(share, used)
        tilt = criterion.tilt(outputs) if self.entry.blends else np.zeros(len(outputs))
        cost = self._validation.goal.cost_bias(self._validation.label_kind)
        return Finish(share, tilt, criterion.bias(outputs + tilt[:, None]) + cost)

    def _shift(self, finish: Finish, used: Codes) -> Floats:
        level = self._level.shift(finish.level_share, used) if self._level else 0.0
        return level + finish.tilt[:, None]
