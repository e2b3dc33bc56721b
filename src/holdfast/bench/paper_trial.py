"""One trial of one algorithm, on the paper's network."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from holdfast.algorithms.stack import Network, Stack
from holdfast.bench import protocol
from holdfast.bench.datasets.dataset import LABEL
from holdfast.bench.problem import Problem
from holdfast.bench.records import Entrant, Job, Trial
from holdfast.data.features import Features
from holdfast.data.shift import Shift
from holdfast.data.task import Task
from holdfast.groups import Cells, Floats
from holdfast.learners.backbone import Backbone, FineTuned
from holdfast.learners.loop import new_stack, train
from holdfast.learners.stacked import StackedNetwork
from holdfast.learners.trials import Architecture
from holdfast.search.validation import Judging, Method, plan_judging
from holdfast.seeds import generator


def run_paper_trial(job: Job, problem: Problem, device: torch.device) -> tuple[Method, Trial]:
    task, judging = _task(job.entrant, job.seed, problem)
    fold = problem.fold(job.left_out)
    algorithm = protocol.recipe(job.entrant.algorithm, task)
    setting, shape = protocol.setting(job), protocol.architecture(job, problem.dataset)
    # Not by the algorithm: all start from the same weights, so they differ by their method alone.
    rng = generator(job.seed, job.entrant.dataset, job.trial)
    stack = new_stack(task, [setting], shape, device, [fold], [rng])
    network, predict = _network(problem, stack, shape, algorithm.features == "tanh")

    trial = Trial(setting, algorithm.batches.__name__, [], [])
    rows, judged = fold.held_out, judging.rows.take(fold.held_out)
    for step in train(algorithm, stack, network, shape):
        logits = predict(task.features.matrix[rows])
        shifted = logits if task.permuted is None else predict(task.permuted[rows])
        if (seen := problem.seen(step, rows, judged, logits, shifted)) is None:
            failure = f"diverged by step {step}"
            return judging.method, Trial(setting, trial.sampler, [], [], failure)
        trial.seen.append(seen)
        if job.left_out is None:
            trial.targets.append(problem.target(predict(problem.test.inputs).argmax(axis=1)))
    return judging.method, trial


@lru_cache(maxsize=1)
def _task(entrant: Entrant, seed: int, problem: Problem) -> tuple[Task, Judging]:
    dataset, (inputs, y, _, codes) = problem.dataset, problem.train
    codes = {LABEL: y, **codes}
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


def _network(
    problem: Problem, stack: Stack, shape: Architecture, bounded: bool
) -> tuple[Network, Callable[[np.ndarray], Floats]]:
    """The network, and a function that gives its logits as its weights then are."""
    inputs = stack.task.features.matrix
    if inputs.ndim > 2:
        tuned = FineTuned(Backbone(str(problem.dataset.backbone), stack.device), stack, bounded)
        return tuned, tuned.logits
    widths, decay = [*shape.hidden, stack.task.classes], stack.numbers("weight_decay")[None]
    network = StackedNetwork(inputs, widths, decay, stack.rngs, bounded=bounded, stock=True)
    columns = np.arange(inputs.shape[1])
    return network, lambda rows: network.predictor(0, 0, columns).logits(rows)
