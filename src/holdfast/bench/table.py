"""A sweep's records as one row for each entrant: the mean over seeds of what a rule chose."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from holdfast.bench.folder import SweepFolder
from holdfast.bench.records import Entrant, Record, Request
from holdfast.bench.rules import LEAVE_ONE_OUT, RULES, SeedRecords
from holdfast.errors import HoldfastError, listing, one_of, warn


@dataclass(frozen=True)
class Row:
    """The fields are the keys of `table --json`. A figure is None where no trial gave one."""

    dataset: str
    algorithm: str
    variant: str
    selection: str
    accuracy: float | None
    accuracy_se: float | None
    worst_group: float | None
    worst_group_se: float | None
    ceiling: float
    ceiling_worst_group: float
    test_domain: str
    # The seeds that gave a figure, and the fewest trials that a seed had.
    seeds: int
    trials: int
    steps: int
    failed: int
    settings: list[dict[str, Any]]


def read_rows(folder: SweepFolder, rule: str) -> dict[Entrant, Row]:
    """In the order in which the entrants were first asked for, a dataset's together."""
    rule = one_of(rule, RULES, "selection rule")
    requests, records = folder.requests(), folder.records()
    by_entrant: dict[Entrant, dict[int, list[Record]]] = {r.entrant: {} for r in requests}
    for record in records:
        by_entrant.setdefault(record.job.entrant, {}).setdefault(record.job.seed, []).append(record)
    by_dataset: dict[str, dict[Entrant, Row]] = defaultdict(dict)
    lacking = []
    for entrant, by_seed in by_entrant.items():
        seeds = [SeedRecords(by_seed[seed]) for seed in sorted(by_seed)]
        if not (seeds := [seed for seed in seeds if seed.main]):
            continue
        if rule == LEAVE_ONE_OUT and not any(seed.has_extra_runs for seed in seeds):
            lacking.append(f"{entrant.algorithm} on {entrant.dataset}")
        else:
            by_dataset[entrant.dataset][entrant] = _row(entrant, seeds, rule)
    if lacking:
        message = (
            f"leave-one-out needs extra runs, and there are none for {listing(lacking, 3)}. Run "
            "the sweep again with --leave-one-out."
        )
        if not by_dataset:
            raise HoldfastError(message)
        warn(message)
    if not by_dataset:
        raise HoldfastError(f"No trial in {folder.path} has finished yet. Run the sweep.")
    _warn_if_unfinished(requests, records)
    return {entrant: row for rows in by_dataset.values() for entrant, row in rows.items()}


def _row(entrant: Entrant, seeds: Sequence[SeedRecords], rule: str) -> Row:
    first = seeds[0].main[0]
    winners = {seed.main[0].job.seed: won for seed in seeds if (won := seed.winner(rule))}
    ceilings = [seed.main[0].ceiling for seed in seeds]
    return Row(
        entrant.dataset,
        entrant.algorithm,
        entrant.variant,
        " and ".join(dict.fromkeys(seed.rule_used(rule) for seed in seeds)),
        *_mean_and_error([winner.target.accuracy for winner in winners.values()]),
        *_mean_and_error([winner.target.worst_group for winner in winners.values()]),
        fmean(ceiling.accuracy for ceiling in ceilings),
        fmean(ceiling.worst_group for ceiling in ceilings),
        first.test_domain,
        len(winners),
        min(len(seed.trials) for seed in seeds),
        first.job.steps,
        sum(trial.failure is not None for seed in seeds for trial in seed.trials.values()),
        [{"seed": seed, **setting} for seed, won in winners.items() for setting in won.settings],
    )


def _mean_and_error(values: Sequence[float]) -> tuple[float | None, float | None]:
    """The standard error is from the sample standard deviation, so one seed has none."""
    error = stdev(values) / len(values) ** 0.5 if len(values) > 1 else None
    return fmean(values) if values else None, error


def _warn_if_unfinished(requests: Sequence[Request], records: Sequence[Record]) -> None:
    asked = {job for request in requests for job in request.jobs()}
    if missing := asked - {record.job for record in records}:
        warn(
            f"{len(missing)} of the sweep's {len(asked)} runs are not finished, so its rows may "
            "rest on unequal budgets. Run the sweep again to finish it."
        )
