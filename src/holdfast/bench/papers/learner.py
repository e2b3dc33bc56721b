"""One trial of one algorithm, on the dataset's network."""

from collections.abc import Callable

import numpy as np
import torch

from holdfast.algorithms.stack import Network, Stack
from holdfast.base.groups import Floats
from holdfast.base.seeds import generator
from holdfast.bench.datasets.dataset import Dataset
from holdfast.bench.papers import protocol
from holdfast.bench.papers.backbone import Backbone
from holdfast.bench.papers.convolutional import Convolutional
from holdfast.bench.papers.images import ImageNetwork
from holdfast.bench.problem import Problem
from holdfast.bench.records import MASKED, Job, Trial
from holdfast.bench.tasks import paper_task
from holdfast.features.columns import Matrix
from holdfast.learners.learner import Architecture
from holdfast.learners.loop import new_stack, train
from holdfast.learners.networks.stacked import StackedNetwork
from holdfast.search.validation import HeldOut


def run_paper_trial(job: Job, problem: Problem, device: torch.device) -> tuple[str, Trial]:
    """How the held-out rows were judged, and the trial."""
    task, judging = paper_task(job.entrant, job.seed, problem)
    method = judging.method if task.masked is None else MASKED
    shifted = task.permuted if task.masked is None else task.masked
    fold = problem.fold(job.left_out)
    algorithm = protocol.recipe(job.entrant, task)
    setting, shape = protocol.setting(job), protocol.architecture(job, problem.dataset)
    # Not by the algorithm: all start from the same weights, so they differ by their method alone.
    rng = generator(job.seed, job.entrant.dataset, job.trial)
    stack = new_stack(task, [setting], shape, device, [fold], [rng])
    network, predict = new_network(problem.dataset, stack, shape, algorithm.features == "tanh")

    trial = Trial(setting, algorithm.batches.__name__, [], [])
    rows, judged = fold.held_out, judging.rows.take(fold.held_out)
    for step in train(algorithm, stack, network, shape):
        logits = predict(task.features.matrix[rows])
        shifted_logits = logits if shifted is None else predict(shifted[rows])
        if (seen := problem.seen(step, rows, judged, logits, shifted_logits)) is None:
            return method, Trial(setting, trial.sampler, [], [], f"diverged by step {step}")
        trial.seen.append(seen)
        if job.left_out is None:
            trial.targets.append(problem.target(predict(problem.test.inputs).argmax(axis=1)))
    return method, trial


def run_constant(job: Job, problem: Problem) -> Trial:
    """The commonest class in training, whatever the input."""
    (train_rows, rows), y = problem.fold(job.left_out), problem.train.y
    counts = np.bincount(y[train_rows], minlength=y.max() + 1)
    logits = np.tile(np.log1p(counts), (len(rows), 1))
    seen = problem.seen(0, rows, HeldOut(y[rows], np.ones(len(rows))), logits, logits)
    assert seen is not None
    target = problem.target(np.full(len(problem.test.y), counts.argmax()))
    return Trial({}, "none", [seen], [target] if job.left_out is None else [])


def new_network(
    dataset: Dataset, stack: Stack, shape: Architecture, bounded: bool
) -> tuple[Network, Callable[[Matrix], Floats]]:
    """The network, and a function that gives its logits as its weights then are."""
    inputs = stack.task.features.matrix
    if inputs.ndim > 2:
        name = dataset.backbone
        trunk = Backbone(name, stack.device, bounded) if name else Convolutional(stack, bounded)
        for_images = ImageNetwork(trunk, stack)
        return for_images, for_images.logits
    widths, decay = [*shape.hidden, stack.task.classes], stack.numbers("weight_decay")[None]
    embedded = dataset.embeds_words and bool(shape.hidden)
    network = StackedNetwork(
        inputs, widths, decay, stack.rngs, bounded=bounded, paper_defaults=True, embedded=embedded
    )
    columns = np.arange(inputs.shape[1])
    return network, lambda rows: network.predictor(0, 0, columns).logits(rows)
