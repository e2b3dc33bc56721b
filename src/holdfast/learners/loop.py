"""The one training loop."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.space import Setting
from holdfast.algorithms.stack import Network, Outputs, Stack
from holdfast.base.devices import send
from holdfast.data.data import JoinedSets
from holdfast.features.views import Matrix
from holdfast.learners.learner import NetworkArchitecture


def new_stack(
    sets: JoinedSets,
    inputs: Matrix,
    settings: Sequence[Setting],
    shape: NetworkArchitecture,
    device: torch.device,
    rngs: Sequence[np.random.Generator],
) -> Stack:
    return Stack(
        train=sets.train,
        inputs=inputs,
        settings=settings,
        learning_rate=shape.learning_rate,
        steps=shape.steps,
        device=device,
        folds=sets.folds,
        masks=sets.masks,
        rngs=rngs,
        width=(sets.train.outputs, *shape.hidden)[-1],
        paper_defaults=shape.paper_defaults,
    )


def train(
    algorithm: Algorithm,
    stack: Stack,
    network: Network,
    shape: NetworkArchitecture,
    on_step: Callable[[], object] = lambda: None,
) -> Iterator[int]:
    """Pause at each checkpoint with its step."""
    streams = [
        algorithm.batches(stack.train, fold, shape.batch_size, rng)
        for fold, rng in zip(stack.folds, stack.rngs, strict=True)
    ]
    objective, update = algorithm.objective(stack), algorithm.update(stack, network)
    targets = stack.resident(stack.train.targets)
    checkpoints = shape.stops if algorithm.finish is None else [shape.steps]

    def losses() -> Tensor:
        by_trial = send(drawn.repeat(len(stack.settings) // len(streams), axis=0), stack.device)
        features, logits, local = network(rows, inputs)
        y = targets.take(by_trial)
        return objective(Outputs(logits, y, by_trial, features, step, drawn, local))

    for step in range(1, checkpoints[-1] + 1):
        on_step()
        drawn = np.array([next(stream) for stream in streams])
        rows = stack.train.rows[drawn]
        inputs = None if algorithm.inputs is None else algorithm.inputs(stack, rows)
        update(step, losses)
        if step in checkpoints:
            if algorithm.finish is not None:
                algorithm.finish(stack, network)
            yield step
