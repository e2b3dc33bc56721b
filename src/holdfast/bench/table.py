"""A sweep's records as one row for each entrant: the mean over seeds of what a rule chose."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from holdfast.bench.folder import SweepFolder
from holdfast.bench.records import BALANCING, BALANCING_SAMPLER, Entrant, Record, Request
from holdfast.bench.rules import RULES, SeedRecords
from holdfast.errors import HoldfastError, listing, one_of, warn

CAUSE_FIGURES = ("best_cause", "worst_cause", "worst_subgroup")
FIGURES = ("accuracy", "worst_group", *CAUSE_FIGURES)


@dataclass(frozen=True)
class Row:
    """A line of a table. A figure is None where no trial gave one."""

    dataset: str
    algorithm: str
    variant: str
    selection: str
    metric: str
    score: float | None
    score_se: float | None
    worst_group: float | None
    worst_group_se: float | None
    # None where the causal features are not known.
    ceiling: float | None
    ceiling_worst_group: float | None
    test_domain: str
    # The seeds that gave a figure, and the fewest trials that a seed had.
    seeds: int
    trials: int
    steps: int
    failed: int
    settings: list[dict[str, Any]]
    # For a multi-cause dataset: each of CAUSE_FIGURES, and its standard error.
    causes: dict[str, float | None]
    # The same for the further metrics that every seed has.
    others: dict[str, float | None]


def read_rows(folder: SweepFolder, rule: str) -> dict[Entrant, Row]:
    """In the order in which the entrants were first asked for, a dataset's together."""
    rule = one_of(rule, RULES, "selection rule")
    requests, records = folder.requests(), folder.records()
    by_entrant: dict[Entrant, dict[int, list[Record]]] = {r.entrant: {} for r in requests}
    for record in records:
        by_entrant.setdefault(record.job.entrant, {}).setdefault(record.job.seed, []).append(record)
    by_dataset: dict[str, dict[Entrant, Row]] = defaultdict(dict)
    budgets: dict[str, set[tuple[int, int]]] = defaultdict(set)
    lacking = []
    for entrant, by_seed in by_entrant.items():
        seeds = [SeedRecords(by_seed[seed]) for seed in sorted(by_seed)]
        if not (seeds := [seed for seed in seeds if seed.main]):
            continue
        if not any(seed.budget(rule) for seed in seeds):
            lacking.append(f"{entrant.algorithm} on {entrant.dataset}")
        else:
            by_dataset[entrant.dataset][entrant] = _row(entrant, seeds, rule)
            budgets[entrant.dataset] |= {(len(seeds), seed.budget(rule)) for seed in seeds}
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
    _warn_of_gaps(requests, records, budgets)
    return {entrant: row for rows in by_dataset.values() for entrant, row in rows.items()}


def _row(entrant: Entrant, seeds: Sequence[SeedRecords], rule: str) -> Row:
    first = seeds[0].main[0]
    winners = {seed.main[0].job.seed: won for seed in seeds if (won := seed.winner(rule))}
    ceilings = [ceiling for seed in seeds if (ceiling := seed.main[0].ceiling)]
    unbalanced = entrant.algorithm in BALANCING and first.trials[0].sampler != BALANCING_SAMPLER
    causes = {}
    for name in CAUSE_FIGURES if first.has_causes else ():
        figures = [getattr(winner.target, name) for winner in winners.values()]
        causes[name], causes[f"{name}_se"] = mean_and_error(figures)
    others, each = {}, [winner.target.others for winner in winners.values()]
    for name in each[0] if each else ():
        if all(name in found for found in each):
            others[name], others[f"{name}_se"] = mean_and_error([found[name] for found in each])
    return Row(
        entrant.dataset,
        entrant.algorithm,
        "; ".join(filter(None, [entrant.variant, "nothing to balance" * unbalanced])),
        " and ".join(dict.fromkeys(seed.rule_used(rule) for seed in seeds)),
        first.metric,
        *mean_and_error([winner.target.score for winner in winners.values()]),
        *mean_and_error([winner.target.worst_group for winner in winners.values()]),
        mean_and_error([ceiling.score for ceiling in ceilings])[0],
        mean_and_error([ceiling.worst_group for ceiling in ceilings])[0],
        first.test_domain,
        len(winners),
        min(seed.budget(rule) for seed in seeds),
        first.job.steps,
        sum(trial.failure is not None for seed in seeds for trial in seed.trials.values()),
        [{"seed": seed, **setting} for seed, won in winners.items() for setting in won.settings],
        causes,
        others,
    )


def mean_and_error(values: Sequence[float]) -> tuple[float | None, float | None]:
    """The standard error is from the sample standard deviation, so one seed has none."""
    error = stdev(values) / len(values) ** 0.5 if len(values) > 1 else None
    return fmean(values) if values else None, error


def _warn_of_gaps(
    requests: Sequence[Request],
    records: Sequence[Record],
    budgets: Mapping[str, set[tuple[int, int]]],
) -> None:
    """`budgets` has each dataset's pairs of seeds and trials."""
    asked, done = [job for r in requests for job in r.jobs()], {record.job for record in records}
    if missing := [job.entrant for job in asked if job not in done]:
        names = dict.fromkeys(f"{entrant.algorithm} on {entrant.dataset}" for entrant in missing)
        warn(
            f"{len(missing)} of the sweep's {len(asked)} runs are not finished, for "
            f"{listing(names, 3)}. Run the sweep again to finish it."
        )
    for dataset, pairs in budgets.items():
        if len(pairs) > 1:
            seeds, trials = zip(*pairs, strict=True)
            warn(
                f"On {dataset} the budgets are unequal: {_span(trials)} trials and {_span(seeds)} "
                "seeds. For a fair comparison, run the sweep again with the larger numbers."
            )
    if len(versions := sorted({record.holdfast_version for record in records})) > 1:
        warn(f"The trials come from different versions of holdfast: {listing(versions)}.")


def _span(values: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(values), max(values)})))
