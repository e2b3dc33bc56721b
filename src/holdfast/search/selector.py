"""One choice among candidates: the best on all held-out rows, and what the choosing is worth."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.learners.learner import Candidate, Learner, Result
from holdfast.metrics.held_out import HeldOut, decision_bias
from holdfast.search.criterion import Criterion, Pick, Rating, blend, rate, select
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
    # Whether a regression keeps its scale and level, as a user's own estimator must.
    as_trained: bool = False


class Lineup(NamedTuple):
    ours: Entry
    baselines: dict[str, Entry]
    # Ours without the constraints, where there are any and the user has left the choice to us.
    unconstrained: Entry | None = None
    # The learners whose candidates may be dropped after a short run.
    screened: tuple[type[Learner], ...] = ()


class Selection(NamedTuple):
    picks: list[tuple[Pick, Result]]
    # What is added to the ensemble's outputs, and what the decision rule adds besides.
    class_bias: Floats
    decision_bias: Floats
    # On the held-out rows as they are.
    held_out: HeldOut


class Selector:
    """Keeps every result's outputs, but only the weights of those that can still be chosen."""

    def __init__(self, entry: Entry, validation: Validation) -> None:
        self.entry = entry
        self.shortlist = validation.policy.shortlist if entry.blends else 1
        validation = validation if entry.constrained else validation.unconstrained()
        if entry.ordinary:
            validation = replace(validation, rows=validation.rows.unshifted)
        if entry.as_trained:
            policy = replace(validation.policy, scales=(1, 1), scales_across_sites=(1, 1))
            validation = replace(validation, policy=policy)
        self._validation, self._criterion = validation, validation.criterion()
        self._scored: list[Floats] = []
        self._plain: list[Floats] = []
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

    def selection(self) -> Selection | None:
        if not self._leaders:
            return None
        criterion, results = self._criterion, {r.position: v for r, v in self._leaders.items()}
        picks, validation = select(criterion, self._scored, sorted(self._leaders)), self._validation
        everything = np.arange(len(validation.label))
        class_bias, rule = self._biases(criterion, picks, everything, validation.prior)
        outputs = criterion.uncentred(blend(criterion, self._plain, picks)) + class_bias
        chosen = [(pick, results[pick.position]) for pick in picks]
        return Selection(chosen, class_bias, rule, validation.held_out(outputs, rule))

    def nested(self) -> list[tuple[Floats, Floats]]:
        """Choose anew without each part of the rows, and predict the part by that choice.

        The outputs and decision biases of the shifted rows, and then of any masked ones.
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
            prior = validation.priors[inside.argmax()]
            class_bias, biases[inside] = self._biases(chooser, picks, others, prior)
            for found, view in zip(outputs, views, strict=True):
                found[inside] = scorer.uncentred(blend(scorer, view, picks)) + class_bias
        return [(found, biases) for found in outputs]

    def _biases(
        self, criterion: Criterion, picks: list[Pick], used: Codes, prior: Floats
    ) -> tuple[Floats, Floats]:
        """That of the classes and that of the decision rule. `used` are the criterion's rows."""
        centred, validation = blend(criterion, self._scored, picks), self._validation
        if self.entry.as_trained and len(prior) == 1:
            return np.zeros(1), np.zeros(1)
        class_bias = criterion.class_bias(centred) if self.entry.blends else np.zeros(len(prior))
        outputs = np.zeros(validation.priors.shape)
        outputs[used] = criterion.uncentred(centred) + class_bias
        held_out = validation.held_out(outputs).take(used)
        return class_bias, decision_bias(held_out, validation.goal, prior)
