"""Validation is two choices: how rows are split, and how held-out rows are weighted."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from holdfast.algorithms.needs import Need
from holdfast.base.groups import Codes, Floats, count
from holdfast.base.seeds import generator
from holdfast.causal.balancing import untied
from holdfast.data.data import Data, TrainSet
from holdfast.learners.learner import Fold
from holdfast.metrics.goal import Goal
from holdfast.metrics.held_out import HeldOut, judged_sites
from holdfast.metrics.intervals import effective_rows
from holdfast.metrics.labels import Classes, Quantity
from holdfast.model.model import Method
from holdfast.search.criterion import CRITERIA, Criterion, LogLoss, SquaredError, rate
from holdfast.search.policy import POLICY, SearchPolicy
from holdfast.search.scored_rows import ScoredRows, Weighting, plan_weighting
from holdfast.search.splits import (
    FOLDS,
    Split,
    Splitting,
    can_spare_a_site,
    copy_codes,
    going_forwards,
    leaving_out,
    stratified_splits,
)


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
    goal: Goal
    # For each, the site, the period or the set of subjects that it stands for, if new rows will
    # come from another. And its values of the attributes, as one code.
    site: Codes | None
    attributes: Codes
    # All the rows, where the final model is trained anew.
    final: Fold | None
    # That of all the rows.
    prior: Floats
    policy: SearchPolicy = POLICY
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
        part, everything = np.repeat(np.arange(len(folds)), sizes), np.arange(len(data))
        site = _sites(data, splitting, held_out, part)
        if site is not None:
            rows = replace(rows, sites=judged_sites(site, part, data.coded.y[held_out]))
        final, graph = Split(everything, everything[:0]), data.spec.graph
        return cls(
            label_kind=data.label_kind,
            weighting=weighting,
            splitting=splitting,
            folds=folds,
            rows=rows,
            label=data.metadata.label[held_out],
            priors=np.repeat([f.train.converted(f.train.prior) for f in folds], sizes, axis=0),
            part=part,
            goal=data.spec.goal,
            site=site,
            attributes=data.coded.partition(graph.attributes or graph.nuisances)[held_out],
            final=_fold(data, final, weighting) if splitting.refits else None,
            prior=data.prior,
            effective_rows=effective_rows(np.bincount(original, rows.weights).astype(float)),
        )

    @property
    def method(self) -> Method:
        splitting = self.splitting
        if self.weighting.method != "ordinary":
            return self.weighting.method
        if splitting.time is not None:
            return "forward"
        return "leave-out" if splitting.left_out or splitting.subject else "ordinary"

    @property
    def columns(self) -> tuple[str, ...]:
        held_out = self.splitting.left_out or self.splitting.subject
        return (str(held_out),) if self.method == "leave-out" else self.weighting.columns

    def unconstrained(self) -> "Validation":
        """As if the graph had no constraint that weights cannot test."""
        weighting = self.weighting.otherwise or self.weighting
        return replace(self, weighting=weighting, rows=replace(self.rows, watched=()))

    def criterion(self, used: Codes | None = None) -> Criterion:
        """On some positions of the held-out rows, or on all."""
        used = np.arange(len(self.label)) if used is None else used
        policy = self.policy
        if self.method in ("leave-out", "forward"):
            policy = policy.across_sites
        return CRITERIA[self.goal.aim(self.label_kind)](self.rows, self.priors, used, policy)

    def held_out(self, outputs: Floats, decision_bias: Floats | float = 0.0) -> HeldOut:
        return HeldOut(
            label_kind=self.label_kind,
            rows=np.concatenate([fold.held_out for fold in self.folds]),
            truth=self.label,
            outputs=outputs,
            decision_bias=np.broadcast_to(decision_bias, outputs.shape),
            row_weights=self.rows.row_weights,
            weights=self.rows.weights,
            part=self.part,
            site=self.site,
            groups=self.rows.groups,
        )

    def first_fold(self) -> "Validation":
        first = np.arange(len(self.folds[0].held_out))
        return replace(
            self,
            folds=self.folds[:1],
            rows=replace(self.rows.take(first), sites=None),
            label=self.label[first],
            priors=self.priors[first],
            part=self.part[first],
            site=None,
            attributes=self.attributes[first],
            effective_rows=self.effective_rows / len(self.folds),
        )


def plan_validation(data: Data, needs: Need = Need.NOTHING) -> Validation:
    """`needs` are those of the algorithm that the user asked for."""
    coded, rng = data.coded, generator(data.spec.seed, "folds")
    # `auto` scores real rows alone: the annotations tell it which have a single cause.
    weighting = plan_weighting(data, masked=Need.MASKS in needs)
    group = coded.groups(data.spec.graph.nuisances)
    copy = copy_codes(data.views["scaled"], group) if data.has_features else np.arange(len(data))
    subject, is_expensive = data.metadata.origins.subject, data.spec.end_to_end
    shifted = going_forwards(data, rng) or leaving_out(
        data, _to_leave_out(data, weighting), Need.DOMAINS in needs, rng
    )
    if shifted and is_expensive:
        last = Validation.of(data, shifted._replace(splits=shifted.splits[-1:]), weighting, copy)
        return _in_parts(last, copy, rng)
    if shifted and weighting.method == "ordinary":
        # Here only the domains or periods tell of the shift, and one says little of the others.
        return _in_parts(Validation.of(data, shifted, weighting, copy), copy, rng)

    unit = copy if subject is None else subject
    splits = stratified_splits(coded.y, group, unit, rng)
    if shifted:
        screening = Validation.of(data, Splitting(splits[:1]), weighting, copy)
        validation = Validation.of(data, shifted, weighting, copy)
        return _in_parts(replace(validation, screening=screening), copy, rng)
    splits = splits[:1] if is_expensive else splits
    # One fold's model would lack its held-out rows. Training a network twice is not worth that.
    refits = len(splits) == 1 and (subject is not None or not is_expensive)
    refits |= data.spec.estimator is not None
    splitting = Splitting(splits, subject=data.spec.roles.subject, refits=refits)
    validation = _in_parts(Validation.of(data, splitting, weighting, copy), unit, rng)
    return replace(validation, screening=None if is_expensive else validation.first_fold())


def _in_parts(validation: Validation, unit: Codes, rng: np.random.Generator) -> Validation:
    """The estimate scores each part by a choice made on the others, so one fold is cut up."""
    if len(validation.folds) > 1:
        return validation
    part = rng.integers(FOLDS, size=len(unit))[unit[validation.folds[0].held_out]]
    of_subjects = validation.splitting.subject is not None and validation.splitting.time is None
    return replace(validation, part=part, site=part if of_subjects else validation.site)


def _sites(data: Data, splitting: Splitting, held_out: Codes, part: Codes) -> Codes | None:
    """The values that are held out, or environments that are periods, or else the folds."""
    if splitting.time is None and splitting.left_out is None:
        return None if splitting.subject is None else part
    name = splitting.left_out or data.spec.graph.env
    site = part if name is None else data.coded.partition([name])[held_out]
    return site if count(site) >= count(part) else part


def _to_leave_out(data: Data, weighting: Weighting) -> list[str]:
    """The columns whose values could be held out in turn, the best first."""
    graph, coded = data.spec.graph, data.coded
    env = [] if graph.env is None else [graph.env]
    if data.spec.end_to_end:
        return []
    if weighting.method == "ordinary":
        return [*env, *untied(graph, coded.plan.within)]
    return [name for name in env if can_spare_a_site(coded.codes[name])]


def _fold(data: Data, split: Split, weighting: Weighting) -> Fold:
    every = (data.views if data.has_features else None, weighting.permuted, weighting.masked)
    views = (None if rows is None else rows.take(split.held_out) for rows in every)
    plain, permuted, masked = views
    train, rows = TrainSet.fit(data, split.train), weighting.rows.take(split.held_out)
    scorings = (rows.unshifted, replace(rows.unshifted, weights=rows.weights))
    prior = train.converted(train.prior)
    losses = [partial(_loss, own, prior) for own in scorings] if len(split.held_out) else []
    return Fold(train, split.held_out, plain, permuted, masked, *losses)


def _loss(rows: ScoredRows, prior: Floats, outputs: Floats) -> float:
    kind, used = LogLoss if len(prior) > 1 else SquaredError, np.arange(len(outputs))
    criterion = kind(rows, np.broadcast_to(prior, outputs.shape), used, POLICY.across_sites)
    return len(used) * rate(criterion, outputs, 0).score
