"""The one training loop."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.stack import Network, Outputs, Setting, Stack
from holdfast.base.devices import send
from holdfast.data.trainset import Task
from holdfast.learners.learner import Architecture, Fold


def new_stack(
    task: Task,
    settings: Sequence[Setting],
    shape: Architecture,
    device: torch.device,
    folds: Sequence[Fold],
    rngs: Sequence[np.random.Generator],
) -> Stack:
    rows, width = [fold.train for fold in folds], (task.outputs, *shape.hidden)[-1]
    rate, steps = shape.learning_rate, shape.steps
    return Stack(task, settings, rate, steps, device, rows, rngs, width, shape.paper_defaults)


def train(
    algorithm: Algorithm,
    stack: Stack,
    network: Network,
    shape: Architecture,
    advance: Callable[[], bool] = lambda: True,
) -> Iterator[int]:
    """Pause at each checkpoint with its step. `advance` hears of each step, and may end it all."""
    streams = [
        algorithm.batches(stack.task, fold, shape.batch_size, rng)
        for fold, rng in zip(stack.folds, stack.rngs, strict=True)
    ]
    objective, update = algorithm.objective(stack), algorithm.update(stack, network)
    y = stack.resident(stack.task.truth)
    checkpoints = shape.stops if algorithm.finish is None else [shape.steps]

    def losses() -> Tensor:
        trial_rows = send(rows.repeat(len(stack.settings) // len(streams), axis=0), stack.device)
        features, logits, local = network(rows, inputs)
        labels = y.take(trial_rows)
        return objective(Outputs(logits, labels, trial_rows, features, step, rows, local))

    for step in range(1, shape.steps + 1):
        if not advance():
            return
        rows = np.array([next(stream) for stream in streams])
        inputs = None if algorithm.inputs is None else algorithm.inputs(stack, rows)
        update(step, losses)
        if step in checkpoints:
            if algorithm.finish is not None:
                algorithm.finish(stack, network)
            yield step
