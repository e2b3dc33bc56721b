"""How held-out training rows stand in for the target domain, as the graph dictates."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from holdfast.base.groups import Cells, Codes, Floats, count
from holdfast.causal.balancing import untied
from holdfast.data.coded_rows import Shift
from holdfast.data.trainset import Task
from holdfast.learners.learner import Fold
from holdfast.metrics.intervals import effective_rows
from holdfast.search.copies import copy_codes
from holdfast.search.splits import FOLDS, leave_out_folds, stratified_folds

Method = Literal["reweighted", "permuted", "leave-out", "ordinary", "heuristic"]


@dataclass(frozen=True)
class HeldOut:
    """Held-out rows with all that a criterion needs of them."""

    y: Codes
    weights: Floats
    # Cells whose losses should be alike within a stratum.
    balanced: Cells | None = None
    # Constraints that the predictions must meet, for want of weights that would test them.
    watched: tuple[Cells, ...] = ()
    # For regression, the standardised label.
    targets: Floats | None = None

    @property
    def unshifted(self) -> "HeldOut":
        return HeldOut(self.y, np.ones(len(self.y)), targets=self.targets)

    def take(self, rows: Codes) -> "HeldOut":
        balanced = None if self.balanced is None else self.balanced.take(rows)
        watched = tuple(cells.take(rows) for cells in self.watched)
        targets = None if self.targets is None else self.targets[rows]
        return HeldOut(self.y[rows], self.weights[rows], balanced, watched, targets)


@dataclass(frozen=True)
class Validation:
    method: Method
    # The columns that are reweighted, permuted, left out or beyond help.
    columns: tuple[str, ...]
    folds: list[Fold]
    # The folds whose predictors make up the final model.
    serving: slice
    # Fold after fold, like a result's logits.
    held_out: HeldOut
    # For each held-out row, the part that it is scored with, by a choice made on the other parts.
    part: Codes
    # The share of the balanced distribution that lies in cells with data.
    coverage: float
    effective_rows: float

    def first_fold(self) -> "Validation":
        rows = np.arange(len(self.folds[0].held_out))
        held_out, part = self.held_out.take(rows), self.part[rows]
        return replace(self, folds=self.folds[:1], held_out=held_out, part=part)


class Weighting(NamedTuple):
    """How any of the training rows would be judged, were they held out."""

    method: Method
    columns: tuple[str, ...]
    rows: HeldOut
    coverage: float


def plan_judging(task: Task, shift: Shift) -> Weighting:
    plan, permuted = shift.balance, task.permuted is not None
    weights: Floats = np.ones(len(task.y))
    balanced, coverage = None, 1.0
    method: Method = "ordinary"
    columns: tuple[str, ...] = ()
    if plan.attributes:
        method, columns = "reweighted", plan.attributes
        weights, balanced = shift.balanced.weights, plan.cells(shift.codes)
        coverage = plan.coverage(shift.codes)
    elif shift.causes is not None:
        method, weights = "reweighted", shift.balanced.weights
        balanced = Cells.of(shift.causes, [task.y])
    if plan.unresolved:
        method = "permuted" if permuted else "heuristic"
        columns = (*columns, *plan.unresolved) if permuted else plan.unresolved
    watched = tuple(shift.cells[name] for name in plan.unresolved if name in shift.cells)
    rows = HeldOut(task.y, weights, balanced, watched, task.targets)
    return Weighting(method, columns, rows, coverage)


def plan_validation(
    task: Task,
    shift: Shift,
    rng: np.random.Generator,
    compares_domains: bool = False,
    one_fold: bool = False,
) -> Validation:
    """An algorithm that `compares_domains` needs two in every fold, or its penalty goes unseen.

    A network that is dear to train gets `one_fold`.
    """
    y = task.y
    group = shift.groups(shift.graph.guides)
    copy = copy_codes(task.features, group)
    method, columns, judged, coverage = plan_judging(task, shift)
    folds, serving = None, slice(None)
    if method == "ordinary" and not one_fold:
        env = [] if shift.graph.env is None else [shift.graph.env]
        for name in (*env, *untied(shift.graph, shift.balance.within)):
            folds = leave_out_folds(y, shift.codes[name], rng)
            if folds and compares_domains and not _keep_two_domains(task, folds):
                folds = None
            if folds:
                method, columns = "leave-out", (name,)
                # Each fold lacks a whole domain, so the final model is trained on them all.
                folds.append(Fold(np.arange(len(y)), np.arange(0)))
                serving = slice(-1, None)
                break
    if not folds:
        folds = stratified_folds(y, group, copy, rng)[: 1 if one_fold else None]
    rows = np.concatenate([fold.held_out for fold in folds])
    part = np.repeat(np.arange(len(folds)), [len(fold.held_out) for fold in folds])
    if len(folds) == 1:
        part = rng.integers(FOLDS, size=len(y))[copy[rows]]
    held_out = judged.take(rows)
    effective = effective_rows(np.bincount(copy[rows], held_out.weights).astype(float))
    return Validation(method, columns, folds, serving, held_out, part, coverage, effective)


def _keep_two_domains(task: Task, folds: list[Fold]) -> bool:
    return task.domain is not None and all(count(task.domain[fold.train]) > 1 for fold in folds)
