"""How the CACM paper trains: the settings of Table 20, its constraints and its sampler."""

from dataclasses import replace

from holdfast.algorithms import ALGORITHMS
from holdfast.algorithms.batches import balanced, even_domains, plain
from holdfast.algorithms.cacm import PUBLISHED_CACM
from holdfast.algorithms.recipe import Algorithm
from holdfast.algorithms.space import (
    LEARNING_RATES,
    PENALTIES,
    WEIGHT_DECAY,
    Choice,
    Knob,
    draw_setting,
)
from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV, Dataset
from holdfast.bench.records import AUTO, LINEAR_RIVAL, Entrant, Job
from holdfast.causal.constraints import Constraint, derive_constraints
from holdfast.data.task import Task
from holdfast.learners.trials import Architecture

_RECIPES = ALGORITHMS | {"cacm": PUBLISHED_CACM, LINEAR_RIVAL: ALGORITHMS["balanced"]}
_STEPS_PER_CHECKPOINT = 100
_FEWEST_CHECKPOINTS, _MOST_CHECKPOINTS = 4, 50


def space(entrant: Entrant) -> dict[str, Knob]:
    if entrant.algorithm == AUTO:
        return {}
    dataset = DATASETS[entrant.dataset]
    knobs = {"learning_rate": Choice(1e-3, LEARNING_RATES), "weight_decay": WEIGHT_DECAY}
    if entrant.algorithm == LINEAR_RIVAL:
        # A linear model needs larger steps to converge.
        return knobs | {"learning_rate": Choice(0.1, (1.0, 0.1, 0.01, 0.001))}
    if dataset.backbone:
        knobs["dropout"] = Choice(0.0, (0.0, 0.1, 0.5))
    if entrant.algorithm == "cacm" and dataset.fixed.get("kernel") == "mean":
        # This kernel has no gamma, which makes RBF's default weight 100 times too large for it.
        return knobs | {"penalty": Choice(1.0, PENALTIES)}
    return knobs | dict(_RECIPES[entrant.algorithm].space)


def setting(job: Job) -> dict[str, float | str]:
    entrant = job.entrant
    found: dict[str, float | str] = {**draw_setting(space(entrant), job.seed, job.trial)}
    if entrant.algorithm == "cacm":
        found["kernel"] = "rbf"
    fixed = {**DATASETS[entrant.dataset].fixed, **dict(entrant.fixed)}
    return {name: fixed.get(name, value) for name, value in found.items()}


def architecture(job: Job, dataset: Dataset) -> Architecture:
    hidden = () if job.entrant.algorithm == LINEAR_RIVAL else dataset.hidden
    count = min(max(job.steps // _STEPS_PER_CHECKPOINT, _FEWEST_CHECKPOINTS), _MOST_CHECKPOINTS)
    shares = tuple((number + 1) / count for number in range(count))
    rate = float(setting(job)["learning_rate"])
    return Architecture("paper", hidden, False, rate, dataset.batch_size, job.steps, shares, True)


def recipe(name: str, task: Task) -> Algorithm:
    """The paper draws as many rows from each domain, unless the algorithm has its own sampler."""
    algorithm = _RECIPES[name]
    if algorithm.batches is plain or (algorithm.batches is balanced and task.tie is None):
        return replace(algorithm, batches=even_domains)
    return algorithm


def constraints(dataset: Dataset) -> list[Constraint]:
    """The graph's, but where it is valid an independent attribute compares environments (Eq. 2)."""
    derived = derive_constraints(dataset.graph)
    independent = [name for name, shift in dataset.shifts.items() if shift == "independent"]
    skipped = independent if independent and dataset.same_population else [ENV]
    return [constraint for constraint in derived if constraint.attribute not in skipped]
