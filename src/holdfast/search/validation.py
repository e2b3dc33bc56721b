"""Validation is two choices: how rows are split, and how held-out rows are weighted."""

from dataclasses import dataclass, replace

import numpy as np

from holdfast.algorithms.needs import Need
from holdfast.base.groups import Codes, Floats, count
from holdfast.base.seeds import generator
from holdfast.causal.balancing import untied
from holdfast.data.data import Data
from holdfast.data.trainset import TrainSet
from holdfast.learners.learner import Fold
from holdfast.metrics.classes import Classes
from holdfast.metrics.intervals import effective_rows
from holdfast.metrics.quantity import Quantity
from holdfast.model.model import Method
from holdfast.search.copies import copy_codes
from holdfast.search.scored_rows import ScoredRows, Weighting, plan_weighting
from holdfast.search.splits import FOLDS, Split, Splitting, leaving_out, stratified_splits

# Where weights already stand in for the shift, one site is too little to learn a tie from.
_SITES_BESIDE_WEIGHTS = 3


@dataclass(frozen=True, kw_only=True)
class Validation:
    label_kind: Classes | Quantity
    weighting: Weighting
    splitting: Splitting
    folds: list[Fold]
    # The held-out rows, fold after fold, like a result's outputs: how they are scored, the values
    # of their label, and the prior of the fold that holds them out.
    rows: ScoredRows
    label: np.ndarray
    priors: Floats
    # For each, the part that it is scored with, by a choice made on the other parts.
    part: Codes
    effective_rows: float
    # One fold on which hopeless candidates may be dropped, where one is enough to tell.
    screening: "Validation | None" = None

    @classmethod
    def of(
        cls, data: Data, splitting: Splitting, weighting: Weighting, copy: Codes | None = None
    ) -> "Validation":
        """`copy` has one code for all copies of a row, so that they count once."""
        folds = [_fold(data, split, weighting) for split in splitting.splits]
        sizes = [len(fold.held_out) for fold in folds]
        held_out = np.concatenate([fold.held_out for fold in folds])
        rows, original = weighting.rows.take(held_out), held_out if copy is None else copy[held_out]
        return cls(
            label_kind=data.label_kind,
            weighting=weighting,
            splitting=splitting,
            folds=folds,
            rows=rows,
            label=data.metadata.label[held_out],
            priors=np.repeat([f.train.converted(f.train.prior) for f in folds], sizes, axis=0),
            part=np.repeat(np.arange(len(folds)), sizes),
            effective_rows=effective_rows(np.bincount(original, rows.weights).astype(float)),
        )

    @property
    def method(self) -> Method:
        is_plain = self.weighting.method == "ordinary"
        return "leave-out" if is_plain and self.splitting.left_out else self.weighting.method

    @property
    def columns(self) -> tuple[str, ...]:
        leaves_out = self.method == "leave-out"
        return (str(self.splitting.left_out),) if leaves_out else self.weighting.columns

    def first_fold(self) -> "Validation":
        first = np.arange(len(self.folds[0].held_out))
        return replace(
            self,
            folds=self.folds[:1],
            rows=self.rows.take(first),
            label=self.label[first],
            priors=self.priors[first],
            part=self.part[first],
            effective_rows=self.effective_rows / len(self.folds),
        )


def plan_validation(data: Data, needs: Need = Need.NOTHING) -> Validation:
    """`needs` are those of the algorithm that the user asked for."""
    coded, rng = data.coded, generator(data.spec.seed, "folds")
    # `auto` scores real rows alone: the annotations tell it which have a single cause.
    weighting = plan_weighting(data, masked=Need.MASKS in needs)
    group = coded.groups(data.spec.graph.guides)
    copy = copy_codes(data.views["scaled"], group) if data.has_features else np.arange(len(data))
    by_domain = leaving_out(data, _to_leave_out(data, weighting), Need.DOMAINS in needs, rng)
    if by_domain and weighting.method == "ordinary":
        # Here only the domains tell of the shift, and one says little of the others.
        return Validation.of(data, by_domain, weighting, copy)

    splits = stratified_splits(coded.y, group, copy, rng)
    if by_domain:
        screening = Validation.of(data, Splitting(splits[:1]), weighting, copy)
        return replace(Validation.of(data, by_domain, weighting, copy), screening=screening)
    splits = splits[:1] if data.spec.end_to_end else splits
    validation = Validation.of(data, Splitting(splits), weighting, copy)
    if len(splits) == 1:
        part = rng.integers(FOLDS, size=len(data))[copy[splits[0].held_out]]
        validation = replace(validation, part=part)
    return replace(validation, screening=None if data.spec.end_to_end else validation.first_fold())


def _to_leave_out(data: Data, weighting: Weighting) -> list[str]:
    """The columns whose values could be held out in turn, the best first."""
    graph, coded = data.spec.graph, data.coded
    env = [] if graph.env is None else [graph.env]
    if data.spec.end_to_end:
        return []
    if weighting.method == "ordinary":
        return [*env, *untied(graph, coded.plan.within)]
    return [name for name in env if count(coded.codes[name]) >= _SITES_BESIDE_WEIGHTS]


def _fold(data: Data, split: Split, weighting: Weighting) -> Fold:
    every = (data.views if data.has_features else None, weighting.permuted, weighting.masked)
    views = (None if rows is None else rows.take(split.held_out) for rows in every)
    return Fold(TrainSet.fit(data, split.train), split.held_out, *views)
