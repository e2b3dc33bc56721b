"""How the papers train: the search spaces, the constraints, the samplers and the weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.batches import balanced, even_classes, even_domains, even_groups, plain
from holdfast.algorithms.cacm import PUBLISHED_CACM
from holdfast.algorithms.lookup import find_algorithms, shared_needs
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import find_preset
from holdfast.algorithms.space import (
    LEARNING_RATES,
    PENALTIES,
    WEIGHT_DECAY,
    Choice,
    Hyperparameter,
    LogUniform,
    draw_setting,
)
from holdfast.base.groups import Cells, Codes, Floats, sizes
from holdfast.bench.datasets.dataset import Dataset
from holdfast.bench.folder import Entrant, Job
from holdfast.bench.problem import Problem
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.graph import Constraint
from holdfast.data.causes import class_offsets, combinations, even_out
from holdfast.data.data import TrainSet
from holdfast.learners.learner import NetworkArchitecture
from holdfast.learners.networks.learner import LINEAR
from holdfast.search.scored_rows import Weighting

# Where a paper's version of an algorithm is not that of `fit`.
_PUBLISHED = {"cacm": PUBLISHED_CACM}
# The IMC paper marks these with a dagger: they keep the classes' own shares.
_DAGGERED = ("erm", "sam")
_STEPS_PER_CHECKPOINT, _STEPS_IN_DOMAINBED = 100, 500
_FEWEST_CHECKPOINTS, _MOST_CHECKPOINTS = 4, 50
_CAUSE_CHECKPOINTS = 5


def space(entrant: Entrant, dataset: Dataset) -> dict[str, Hyperparameter]:
    preset = find_preset(entrant.algorithm)
    if preset.is_search or not preset.is_trained:
        return {}
    own = _published(entrant)
    found = {"learning_rate": Choice(1e-3, LEARNING_RATES), "weight_decay": WEIGHT_DECAY}
    if preset.architecture == LINEAR.name:
        # A linear model needs larger steps to converge.
        return found | {"learning_rate": Choice(0.1, (1.0, 0.1, 0.01, 0.001))}
    if dataset.causes:
        # The IMC supplement gives no search space.
        rates = (1e-4, (1e-3, 1e-5, 1e-4)) if dataset.backbone else (1e-2, (3e-3, 1e-3))
        found["learning_rate"] = Choice(*rates)
        found |= {name: LogUniform(*values) for name, values in dataset.ranges.items()}
    if dataset.backbone:
        found["dropout"] = Choice(0.0, (0.0, 0.1, 0.5))
    if Need.CONSTRAINTS in own.needs and dataset.fixed.get("kernel") == "mean":
        # This kernel has no gamma, which makes RBF's default weight 100 times too large for it.
        return found | {"penalty": Choice(1.0, PENALTIES)}
    if Need.MASKS not in own.needs:
        return found | dict(own.space)
    # Masks would teach a shortcut too, so the graph's constraints and offsets stay in force.
    if constraints(dataset):
        found["penalty"] = Choice(3.0, (0.3, 3.0, 15.0))
    applies = {
        "local": dataset.has_images,
        "adjustment": dataset.shifts or is_annotated(entrant, dataset),
    }
    return found | {name: own.space[name] for name in own.space if applies.get(name, True)}


def setting(job: Job, dataset: Dataset) -> dict[str, float | str]:
    entrant, needs = job.entrant, shared_needs(job.entrant.algorithm)
    found: dict[str, float | str] = {**draw_setting(space(entrant, dataset), job.seed, job.trial)}
    if Need.CONSTRAINTS in needs:
        found["kernel"] = "rbf"
    elif Need.MASKS in needs and "penalty" in found:
        found["kernel"] = "mean"
    fixed = {**dataset.fixed, **dict(entrant.fixed)}
    return {name: fixed.get(name, value) for name, value in found.items()}


def architecture(job: Job, dataset: Dataset) -> NetworkArchitecture:
    name = job.entrant.algorithm
    every = _STEPS_IN_DOMAINBED if dataset.is_of_cacm else _STEPS_PER_CHECKPOINT
    count = min(max(job.steps // every, _FEWEST_CHECKPOINTS), _MOST_CHECKPOINTS)
    # DomainBed scores the first step too.
    first = 0 if dataset.is_of_cacm else 1
    if Need.MASKS in shared_needs(name):
        # Its learning rate falls to 0, so it is not ready before the last step.
        count = first = 1
    elif dataset.causes:
        count = _CAUSE_CHECKPOINTS
    return NetworkArchitecture(
        name="paper",
        hidden=() if find_preset(name).architecture == LINEAR.name else dataset.hidden,
        learning_rate=float(setting(job, dataset)["learning_rate"]),
        batch_size=dataset.batch_size,
        steps=job.steps,
        checkpoints=tuple(number / count for number in range(first, count + 1)),
        extra_features=dataset.roles is None,
        paper_defaults=True,
    )


def algorithm(entrant: Entrant, dataset: Dataset, provided: Need) -> Algorithm:
    """Unless an algorithm has its own sampler, CACM evens out domains, and IMC classes too."""
    own = _published(entrant)
    if dataset.causes:
        if entrant.algorithm in _DAGGERED:
            return own
        swapped = {plain: even_classes, even_domains: even_classes, even_groups: balanced}
        return replace(own, batches=swapped.get(own.batches, own.batches))
    if own.batches == plain or Need.WEIGHTS in own.needs & ~provided:
        return replace(own, batches=even_domains)
    return own


def constraints(dataset: Dataset) -> list[Constraint]:
    """The graph's, but where it is valid an independent attribute compares environments (Eq. 2)."""
    derived = derive_constraints(dataset.graph)
    independent = [name for name, shift in dataset.shifts.items() if shift == "independent"]
    skipped: Sequence[str | None] = (
        independent if independent and dataset.same_population else [dataset.env]
    )
    return [constraint for constraint in derived if constraint.attribute not in skipped]


def is_annotated(entrant: Entrant, dataset: Dataset) -> bool:
    return dataset.annotated if entrant.annotated is None else entrant.annotated


def with_imc_groups(train: TrainSet, problem: Problem, annotated: bool) -> TrainSet:
    """Groups are a class in an environment or, with annotations, with a set of causes."""
    if not annotated:
        return replace(train, weights=1 / sizes(train.group), offsets=None)
    cells, weights, combination = _over_causes(problem, train.rows)
    offsets = class_offsets(combination, train.y, weights)
    return replace(train, weights=weights, offsets=offsets, group=cells.cell)


def over_causes(problem: Problem, weighting: Weighting) -> Weighting:
    """With annotations, validation rows are evened out over classes and causes too."""
    held_out, weights = np.flatnonzero(problem.train_held_out), np.zeros(len(problem.domains))
    weights[held_out] = _over_causes(problem, held_out)[1]
    cells = Cells.of(combinations(np.asarray(problem.train.causes)), [problem.train.y])
    return Weighting(replace(weighting.rows, weights=weights, balanced=cells), "reweighted")


def _over_causes(problem: Problem, rows: Codes) -> tuple[Cells, Floats, Codes]:
    y, combination = problem.train.y[rows], combinations(np.asarray(problem.train.causes)[rows])
    return Cells.of(combination, [y]), even_out(combination, y, 1 / sizes(y)), combination


def _published(entrant: Entrant) -> Algorithm:
    return _PUBLISHED.get(entrant.algorithm) or find_algorithms(entrant.algorithm)[0]
