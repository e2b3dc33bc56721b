"""A sweep's records as one row for each entrant, under each selection rule."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from holdfast.bench.folder import (
    BALANCING,
    BALANCING_SAMPLER,
    Entrant,
    Record,
    Request,
    SweepFolder,
    TargetScores,
    Trial,
)
from holdfast.errors import HoldfastError, listing, one_of, warn
from holdfast.metrics.labels import Classes
from holdfast.metrics.metric import ACCURACY, METRICS, RMSE

REWEIGHTED, TRAIN_DOMAIN, LEAVE_ONE_OUT = "reweighted", "train-domain", "leave-one-out"
ORACLE, ORACLE_EARLY_STOP = "oracle", "oracle-early-stop"
# The IMC paper's. Its `average` is `train-domain` by another name.
AVERAGE, WORST_CLASS = "average", "worst-class"
RULES = (REWEIGHTED, TRAIN_DOMAIN, AVERAGE, WORST_CLASS, LEAVE_ONE_OUT, ORACLE, ORACLE_EARLY_STOP)

CAUSE_FIGURES = ("best_cause", "worst_cause", "worst_subgroup")
FIGURES = ("accuracy", "worst_group", *CAUSE_FIGURES)


class Winner(NamedTuple):
    target: TargetScores
    # One setting, or those of an ensemble's members.
    settings: list[dict[str, float | str]]


class Option(NamedTuple):
    """A checkpoint, with only what may be known without the test domain.

    Its scores are merits: more is better, whatever the metric.
    """

    trial: int
    checkpoint: int
    is_last: bool
    score: float
    shift_loss: float
    # The mean of its extra runs on the domains that they left out, if all finished.
    left_out: float | None
    worst_class: float | None = None


class SeedRecords:
    """All that one entrant did with one seed."""

    def __init__(self, records: Sequence[Record]) -> None:
        main = [record for record in records if record.job.left_out is None]
        self.metric, self._domains = METRICS[records[0].metric], records[0].domains
        self.is_search = records[0].job.entrant.is_search
        # A search with more trials holds the smaller one's.
        self.main = sorted(main, key=lambda r: r.job.trial)[-1 if self.is_search else 0 :]
        self.trials = {n: trial for record in self.main for n, trial in self._numbered(record)}
        self._extra: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
        self._left_out: dict[int, set[int]] = defaultdict(set)
        for record in records:
            if record.job.left_out is not None:
                for number, trial in self._numbered(record):
                    self._left_out[number].add(record.job.left_out)
                    for seen in trial.seen:
                        self._extra[number, seen.step][record.job.left_out] = self.metric.merit(
                            seen.score
                        )

    def rule_used(self, rule: str) -> str:
        """The graph decides what the held-out rows are, and whether any weights apply to them."""
        method = self.main[0].method
        if rule == REWEIGHTED:
            plain = AVERAGE if self.main[0].has_causes else TRAIN_DOMAIN
            return plain if method == "ordinary" else method
        return method if rule == TRAIN_DOMAIN and method == "leave-out" else rule

    def budget(self, rule: str) -> int:
        """How many trials the rule can weigh. One that failed has had its turn."""
        if rule != LEAVE_ONE_OUT:
            return len(self.trials)
        return sum(len(self._left_out[number]) == self._domains for number in self.trials)

    def winner(self, rule: str) -> Winner | None:
        """None if no trial is left to choose."""
        if rule == REWEIGHTED and self.is_search:
            own = self.main[0].own_choice
            return Winner(own.target, own.members) if own else None
        options = self._options()
        if rule in (ORACLE, ORACLE_EARLY_STOP):
            peeks = [
                self.metric.merit(self.trials[o.trial].targets[o.checkpoint].oracle_score)
                for o in options
            ]
            best = choose_by_oracle(options, peeks, early_stop=rule == ORACLE_EARLY_STOP)
        else:
            best = choose_blind(options, self.rule_used(rule) if rule == REWEIGHTED else rule)
        if best is None:
            return None
        trial = self.trials[best.trial]
        where: dict[str, float | str] = {
            "trial": best.trial,
            "step": trial.seen[best.checkpoint].step,
        }
        return Winner(trial.targets[best.checkpoint], [where | trial.setting])

    def _numbered(self, record: Record) -> list[tuple[int, Trial]]:
        return list(enumerate(record.trials, 0 if self.is_search else record.job.trial))

    def _options(self) -> list[Option]:
        options = []
        for number, trial in self.trials.items():
            for index, seen in enumerate(trial.seen):
                extra = self._extra[number, seen.step].values()
                left_out = fmean(extra) if len(extra) == self._domains else None
                last = index == len(trial.seen) - 1
                main = ACCURACY if self.metric.label_kind is Classes else RMSE
                worst = None if seen.worst_class is None else main.merit(seen.worst_class)
                scores = self.metric.merit(seen.score), seen.shift_loss, left_out, worst
                options.append(Option(number, index, last, *scores))
        return options


def choose_blind(options: Sequence[Option], rule: str) -> Option | None:
    if rule in (TRAIN_DOMAIN, AVERAGE):
        return max(options, key=lambda option: option.score, default=None)
    if rule == WORST_CLASS:
        scored = [option for option in options if option.worst_class is not None]
        return max(scored, key=lambda option: (option.worst_class, option.score), default=None)
    if rule == LEAVE_ONE_OUT:
        complete = [option for option in options if option.left_out is not None]
        return max(complete, key=lambda option: option.left_out or 0, default=None)
    return min(options, key=lambda option: option.shift_loss, default=None)


def choose_by_oracle(
    options: Sequence[Option], test_merits: Sequence[float], early_stop: bool
) -> Option | None:
    allowed = [n for n, option in enumerate(options) if early_stop or option.is_last]
    return options[max(allowed, key=test_merits.__getitem__)] if allowed else None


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
