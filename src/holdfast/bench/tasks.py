"""What an entrant may know of a problem's training rows, and how its held-out rows are judged."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from holdfast.bench import protocol
from holdfast.bench.datasets.dataset import ENV, LABEL
from holdfast.bench.problem import Problem
from holdfast.bench.records import MULTICAUSE, Entrant
from holdfast.data.causes import combinations, even_out
from holdfast.data.features import Features
from holdfast.data.masking import ImageMasks, PartMasks, Parts
from holdfast.data.shift import Shift
from holdfast.data.task import Task, Tie
from holdfast.groups import Cells, Floats, combine, sizes
from holdfast.search.validation import HeldOut, Judging, plan_judging
from holdfast.seeds import generator


@lru_cache(maxsize=1)
def paper_task(entrant: Entrant, seed: int, problem: Problem) -> tuple[Task, Judging]:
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


def _shift_task(entrant: Entrant, seed: int, problem: Problem) -> tuple[Task, Judging]:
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


def _cause_task(entrant: Entrant, problem: Problem) -> tuple[Task, Judging]:
    """Groups are a class in an environment or, with annotations, with a set of causes."""
    rows, y, env = problem.train, problem.train.y, problem.train.codes[ENV]
    group = combine([y, env], len(y))
    weights: Floats = 1 / sizes(group)
    judging = Judging("ordinary", (), HeldOut(y, np.ones(len(y))), 1.0)
    if protocol.is_annotated(entrant):
        assert rows.causes is not None
        combination = combinations(rows.causes)
        group, weights = combine([y, combination], len(y)), np.empty(len(y))
        for split in (problem.train_held_out, ~problem.train_held_out):
            weights[split] = even_out(combination[split], y[split], 1 / sizes(y[split]))
        judging = Judging("reweighted", (), HeldOut(y, weights, Cells.of(combination, [y])), 1.0)
    features, classes = Features(rows.inputs, rows.inputs.shape[1]), len(problem.dataset.classes)
    return Task(features, y, classes, tie=Tie(weights, None), domain=env, group=group), judging
