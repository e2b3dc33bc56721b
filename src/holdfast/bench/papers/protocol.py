"""How the papers train: the search spaces, the constraints and the samplers."""

from dataclasses import replace

from holdfast.algorithms import ALGORITHMS
from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import balanced, even_classes, even_domains, even_groups, plain
from holdfast.algorithms.cacm import PUBLISHED_CACM
from holdfast.algorithms.space import (
    LEARNING_RATES,
    PENALTIES,
    WEIGHT_DECAY,
    Choice,
    Hyperparameter,
    LogUniform,
    draw_setting,
)
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV, Dataset
from holdfast.bench.records import (
    AUTO,
    CLASS_BALANCED,
    CONSTANT,
    LINEAR_RIVAL,
    MULTICAUSE,
    Entrant,
    Job,
)
from holdfast.causal.constraints import Constraint, derive_constraints
from holdfast.data.trainset import Task
from holdfast.learners.learner import Architecture

_ALGORITHMS = ALGORITHMS | {"cacm": PUBLISHED_CACM, LINEAR_RIVAL: ALGORITHMS["balanced"]}
_ALGORITHMS |= {
    n: replace(ALGORITHMS[own], batches=even_classes) for n, own in CLASS_BALANCED.items()
}
_STEPS_PER_CHECKPOINT = 100
_FEWEST_CHECKPOINTS, _MOST_CHECKPOINTS = 4, 50
_CAUSE_CHECKPOINTS = 5


def space(entrant: Entrant) -> dict[str, Hyperparameter]:
    if entrant.algorithm in (AUTO, CONSTANT):
        return {}
    dataset = DATASETS[entrant.dataset]
    space = {"learning_rate": Choice(1e-3, LEARNING_RATES), "weight_decay": WEIGHT_DECAY}
    if entrant.algorithm == LINEAR_RIVAL:
        # A linear model needs larger steps to converge.
        return space | {"learning_rate": Choice(0.1, (1.0, 0.1, 0.01, 0.001))}
    if dataset.causes:
        # The IMC supplement gives no search space.
        rates = (1e-4, (1e-3, 1e-5, 1e-4)) if dataset.backbone else (1e-2, (3e-3, 1e-3))
        space["learning_rate"] = Choice(*rates)
        space |= {name: LogUniform(*values) for name, values in dataset.ranges.items()}
    if dataset.backbone:
        space["dropout"] = Choice(0.0, (0.0, 0.1, 0.5))
    if entrant.algorithm == "cacm" and dataset.fixed.get("kernel") == "mean":
        # This kernel has no gamma, which makes RBF's default weight 100 times too large for it.
        return space | {"penalty": Choice(1.0, PENALTIES)}
    if entrant.algorithm == MULTICAUSE and constraints(dataset):
        space["penalty"] = Choice(3.0, (0.3, 3.0, 15.0))
    own = _ALGORITHMS[entrant.algorithm].space
    applies = {"local": dataset.has_images, "adjustment": dataset.shifts or is_annotated(entrant)}
    return space | {name: own[name] for name in own if applies.get(name, True)}


def setting(job: Job) -> dict[str, float | str]:
    entrant = job.entrant
    found: dict[str, float | str] = {**draw_setting(space(entrant), job.seed, job.trial)}
    if entrant.algorithm == "cacm":
        found["kernel"] = "rbf"
    elif entrant.algorithm == MULTICAUSE and "penalty" in found:
        found["kernel"] = "mean"
    fixed = {**DATASETS[entrant.dataset].fixed, **dict(entrant.fixed)}
    return {name: fixed.get(name, value) for name, value in found.items()}


def architecture(job: Job, dataset: Dataset) -> Architecture:
    hidden = () if job.entrant.algorithm == LINEAR_RIVAL else dataset.hidden
    count = min(max(job.steps // _STEPS_PER_CHECKPOINT, _FEWEST_CHECKPOINTS), _MOST_CHECKPOINTS)
    if job.entrant.algorithm == MULTICAUSE:
        # Its learning rate falls to 0, so it is not ready before the last step.
        count = 1
    elif dataset.causes:
        count = _CAUSE_CHECKPOINTS
    shares = tuple((number + 1) / count for number in range(count))
    rate = float(setting(job)["learning_rate"])
    return Architecture("paper", hidden, False, rate, dataset.batch_size, job.steps, shares, True)


def is_annotated(entrant: Entrant) -> bool:
    return DATASETS[entrant.dataset].annotated if entrant.annotated is None else entrant.annotated


def recipe(entrant: Entrant, task: Task) -> Algorithm:
    """Unless an algorithm has its own sampler, CACM evens out domains, and IMC classes too."""
    algorithm = _ALGORITHMS[entrant.algorithm]
    if DATASETS[entrant.dataset].causes:
        if entrant.algorithm in CLASS_BALANCED.values():
            return algorithm
        swapped = {plain: even_classes, even_domains: even_classes, even_groups: balanced}
        return replace(algorithm, batches=swapped.get(algorithm.batches, algorithm.batches))  # type: ignore[arg-type]
    if algorithm.batches is plain or (algorithm.batches is balanced and task.tie is None):
        return replace(algorithm, batches=even_domains)
    return algorithm


def constraints(dataset: Dataset) -> list[Constraint]:
    """The graph's, but where it is valid an independent attribute compares environments (Eq. 2)."""
    derived = derive_constraints(dataset.graph)
    independent = [name for name, shift in dataset.shifts.items() if shift == "independent"]
    skipped = independent if independent and dataset.same_population else [ENV]
    return [constraint for constraint in derived if constraint.attribute not in skipped]
