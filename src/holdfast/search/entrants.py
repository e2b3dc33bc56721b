"""The candidates of the algorithm that a user asked for, or why the data do not allow it."""

from dataclasses import replace

from holdfast.algorithms import ALGORITHMS
from holdfast.algorithms.space import draw_setting
from holdfast.base.groups import count
from holdfast.causal.constraints import why_no_constraint
from holdfast.data.coded_rows import Shift
from holdfast.data.spec import Options
from holdfast.data.trainset import Task
from holdfast.errors import HoldfastError, warn
from holdfast.learners.learner import Architecture, Candidate
from holdfast.learners.networks.binned import needs_bins
from holdfast.search.candidates import DRAWN, FAMILIES, candidates, drawn_candidates
from holdfast.search.whole import FINETUNED, MODULE, on_whole, whole_steps

_DRAWS = 6


def entrants(task: Task, shift: Shift, folds: int, options: Options) -> list[Candidate]:
    _check(task, shift, options)
    found = _on_small_models(task, folds, options)
    if not options.end_to_end:
        return found
    found = [candidate for candidate in found if not needs_bins(task, candidate)]
    return on_whole(found, _whole(task, options), options.trials)


def plain_module(task: Task, options: Options) -> Candidate:
    return Candidate("erm", _whole(task, options), {})


def _whole(task: Task, options: Options) -> Architecture:
    shape = FINETUNED if options.finetune else MODULE
    rate, size = options.learning_rate, options.batch_size
    shape = replace(
        shape, learning_rate=rate or shape.learning_rate, batch_size=size or shape.batch_size
    )
    return replace(shape, steps=options.steps or whole_steps(shape, len(task.y)))


def _on_small_models(task: Task, folds: int, options: Options) -> list[Candidate]:
    name = options.algorithm
    if name not in DRAWN:
        found = candidates(task, FAMILIES[name], folds, options.steps)
        return [c for c in found if name != "trees" or c.architecture.kind == "trees"]
    algorithm = ALGORITHMS[name]
    # Shared settings keep their defaults, so that all the draws train as one stack.
    varied = {
        key: hyperparameter
        for key, hyperparameter in algorithm.space.items()
        if not hyperparameter.shared
    }
    defaults = draw_setting(algorithm.space, options.seed, 0)
    draws = range(options.trials or _DRAWS)
    settings = [defaults | draw_setting(varied, options.seed, trial) for trial in draws]
    needs_hidden = algorithm.features is not None
    return drawn_candidates(task, name, settings, needs_hidden, folds, options.steps)


def compares_domains(algorithm: str) -> bool:
    return algorithm in ALGORITHMS and ALGORITHMS[algorithm].compares_domains


def _check(task: Task, shift: Shift, options: Options) -> None:
    name, recipe = options.algorithm, ALGORITHMS.get(options.algorithm)
    if name == "cacm" and not task.constraints:
        raise HoldfastError(
            f"cacm has no constraint to enforce here; use auto. {why_no_constraint(shift.graph)}"
        )
    if name == "balanced" and task.tie is None:
        raise HoldfastError(
            "balanced has nothing to balance here: the graph has no tie to the label that weights "
            "would remove. Declare one with --shift or --env, or use auto."
        )
    if compares_domains(name) and (task.domain is None or count(task.domain) < 2):
        column = options.domain or shift.graph.env
        found = "none are declared" if column is None else f"{column!r} has one value"
        raise HoldfastError(
            f"{name} compares domains, and {found}. Name the environment with --env, or an "
            "attribute with --domain (env= or domain= in Python)."
        )
    if options.domain and not (recipe and (recipe.compares_domains or recipe.reads_groups)):
        warn(f"{name} does not compare domains, so the domain {options.domain!r} has no effect.")
