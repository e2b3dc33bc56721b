"""The whole search: train the candidates, then choose ours and the two baselines beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdfast.data.task import Task
from holdfast.errors import HoldfastError, listing, warn
from holdfast.learners.trials import Candidate, Learner, Result
from holdfast.search.candidates import FAMILIES, LINEAR, candidates
from holdfast.search.contest import Blend, Contest
from holdfast.search.pilot import survivors
from holdfast.search.selection import SHORTLIST
from holdfast.search.validation import Method, Validation


@dataclass(frozen=True)
class Outcome:
    chosen: Blend
    # "plain" and, where there is something to balance, "balanced_linear".
    baselines: dict[str, Blend]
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
) -> Outcome:
    """`entrants` take the place of the family's fixed list. A `pilot` may drop some early."""
    folds = len(validation.folds)
    ours = (entrants or candidates(task, FAMILIES[family], folds, steps))[:trials]
    plain = candidates(task, ["erm"], folds, steps)
    linear = candidates(task, ["balanced"], folds, steps)
    linear = [candidate for candidate in linear if candidate.architecture.name == LINEAR.name]
    # A baseline takes its entrants from ours where it can, so that it costs nothing more.
    plain, linear = (
        [c for c in rivals if c in ours] or rivals[:trials] for rivals in (plain, linear)
    )

    prior = np.log(np.bincount(task.y) / len(task.y))
    contests = {
        "plain": Contest(plain, validation, prior, shortlist=1, ordinary=True),
        "balanced_linear": Contest(linear, validation, prior, shortlist=1),
    }
    if family != "erm":
        contests["chosen"] = Contest(ours, validation, prior, shortlist=SHORTLIST, masked=True)

    trained = list(dict.fromkeys([*ours, *plain, *linear]))
    diverged: set[str] = set()
    if pilot is not None:
        pilot = _finite_only(pilot, diverged)
        trained = survivors(task, validation, trained, list(contests.values()), pilot)
    for result in _finite_only(learner, diverged)(task, trained, validation.folds):
        for contest in contests.values():
            contest.offer(result)
    winners = {name: blend for name, contest in contests.items() if (blend := contest.winner())}
    chosen = winners.get("plain") if family == "erm" else winners.pop("chosen", None)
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
