"""The whole search: train the candidates, then choose ours and the two baselines beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from holdfast.data.trainset import Task
from holdfast.errors import HoldfastError, listing, warn
from holdfast.learners.learner import Candidate, Learner, Result
from holdfast.search.candidates import FAMILIES, LINEAR, candidates
from holdfast.search.greedy import SHORTLIST
from holdfast.search.screening import survivors
from holdfast.search.selector import Ensemble, Selector
from holdfast.search.validation import Method, Validation


@dataclass(frozen=True)
class Outcome:
    chosen: Ensemble
    # "plain" and, where there is something to balance, "balanced_linear".
    baselines: dict[str, Ensemble]
    candidates: int
    method: Method
    columns: tuple[str, ...]
    effective_rows: float
    coverage: float


def search(
    task: Task,
    validation: Validation,
    learner: Learner,
    family: str,
    trials: int | None = None,
    steps: int | None = None,
    entrants: list[Candidate] | None = None,
    pilot: Learner | None = None,
    plain: list[Candidate] | None = None,
) -> Outcome:
    """`entrants` take the place of the family's fixed list. A `pilot` may drop some early.

    A task that the built-in models cannot read names its own `plain` baseline, and has no other.
    """
    folds = len(validation.folds)
    ours = (entrants or candidates(task, FAMILIES[family], folds, steps))[:trials]
    linear = [] if plain else candidates(task, ["balanced"], folds, steps)
    plain = plain or candidates(task, ["erm"], folds, steps)
    linear = [candidate for candidate in linear if candidate.architecture.name == LINEAR.name]
    # A baseline takes its entrants from ours where it can, so that it costs nothing more.
    plain, linear = (
        [c for c in rivals if c in ours] or rivals[:trials] for rivals in (plain, linear)
    )

    prior, whole = task.prior, ours[0].architecture.kind == "whole"
    contests = {
        "balanced_linear": Selector(linear, validation, prior, shortlist=1),
        "plain": Selector(plain, validation, prior, shortlist=1, ordinary=True),
    }
    # An ensemble of whole networks would take several times the space, and the time to predict.
    shortlist, ordinary = 1 if whole or family == "erm" else SHORTLIST, family == "erm"
    contests["chosen"] = Selector(
        ours, validation, prior, shortlist=shortlist, ordinary=ordinary, masked=True
    )

    trained = list(dict.fromkeys([*ours, *plain, *linear]))
    diverged: set[str] = set()
    if pilot is not None and not whole:
        pilot = _finite_only(pilot, diverged)
        trained = survivors(task, validation, trained, list(contests.values()), pilot)
    for result in _finite_only(learner, diverged)(task, trained, validation.folds):
        for contest in contests.values():
            contest.offer(result)
    winners = {
        name: ensemble for name, contest in contests.items() if (ensemble := contest.winner())
    }
    chosen = winners.pop("chosen", None)
    if chosen is None:
        raise HoldfastError("Training diverged for every candidate. Check for extreme values.")
    if diverged:
        warn(f"Training diverged for {listing(sorted(diverged), 3)}. The others were compared.")
    return Outcome(
        chosen,
        winners,
        len(ours),
        validation.method,
        validation.columns,
        validation.effective_rows,
        validation.coverage,
    )


def _finite_only(learner: Learner, diverged: set[str]) -> Learner:
    def learn(*work: Any) -> Iterator[Result]:
        for result in learner(*work):
            if result.is_finite:
                yield result
            else:
                diverged.add(str(result.candidate))

    return learn
