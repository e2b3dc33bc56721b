"""What an entrant may know of a problem's training rows, and how its held-out rows are judged."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from holdfast.base.groups import Cells, combine, sizes
from holdfast.base.seeds import generator
from holdfast.bench.datasets.dataset import ENV, LABEL
from holdfast.bench.papers import protocol
from holdfast.bench.problem import Problem
from holdfast.bench.records import MULTICAUSE, Entrant
from holdfast.data.causes import class_offsets, combinations, even_out
from holdfast.data.coded_rows import Shift
from holdfast.data.masking import ImageMasks, PartMasks, Parts
from holdfast.data.trainset import Task
from holdfast.data.weighting import Balancing
from holdfast.features.encoding import Features
from holdfast.search.validation import HeldOut, Weighting, plan_judging


@lru_cache(maxsize=1)
def paper_task(entrant: Entrant, seed: int, problem: Problem) -> tuple[Task, Weighting]:
    if problem.dataset.causes:
        task, judging = _cause_task(entrant, problem)
    else:
        task, judging = _shift_task(entrant, seed, problem)
    if entrant.algorithm != MULTICAUSE:
        return task, judging
    inputs, rng = task.features.matrix, generator(seed, "masks")
    if inputs.ndim > 2:
        return task.with_masks(ImageMasks(), rng), judging
    parts = problem.parts or Parts.of_matrix(inputs)
    return task.with_masks(PartMasks.fit(parts, inputs, task.y, rng), rng), judging


def _shift_task(entrant: Entrant, seed: int, problem: Problem) -> tuple[Task, Weighting]:
    dataset, inputs, y = problem.dataset, problem.train.inputs, problem.train.y
    codes = {LABEL: y, **problem.train.codes}
    shift = Shift.of(dataset.graph, protocol.constraints(dataset), codes)
    permuted = None
    if hidden := [dataset.columns.index(name) for name in shift.balance.unresolved]:
        permuted, donors = inputs.copy(), shift.permutation(generator(seed, "permutation"))
        permuted[:, hidden] = inputs[donors][:, hidden]
    task = shift.task(Features(inputs, inputs.shape[1]), int(y.max()) + 1, permuted, entrant.domain)
    if entrant.constraints is not None:
        # A wrong constraint changes training alone. Selection still goes by the true graph.
        cells = (
            Cells.of(codes[constraint.attribute], [codes[name] for name in constraint.given])
            for constraint in entrant.constraints
        )
        task = replace(task, constraints=tuple(cells))
    return task, plan_judging(task, shift)


def _cause_task(entrant: Entrant, problem: Problem) -> tuple[Task, Weighting]:
    """Groups are a class in an environment or, with annotations, with a set of causes."""
    rows, y, env = problem.train, problem.train.y, problem.train.codes[ENV]
    group, classes = combine([y, env], len(y)), len(problem.dataset.classes)
    tie = Balancing(1 / sizes(group), None)
    judging = Weighting("ordinary", (), HeldOut(y, np.ones(len(y))), 1.0)
    if protocol.is_annotated(entrant):
        combination = combinations(np.asarray(rows.causes))
        cells = Cells.of(combination, [y])
        weights, offsets = np.empty(len(y)), np.empty((len(y), classes))
        for split in (problem.train_held_out, ~problem.train_held_out):
            weights[split] = even_out(combination[split], y[split], 1 / sizes(y[split]))
            offsets[split] = class_offsets(combination[split], y[split], weights[split])
        group, tie = cells.cell, Balancing(weights, offsets)
        judging = Weighting("reweighted", (), HeldOut(y, weights, cells), 1.0)
    features = Features(rows.inputs, rows.inputs.shape[1])
    return Task(features, y, classes, tie=tie, domain=env, group=group), judging
