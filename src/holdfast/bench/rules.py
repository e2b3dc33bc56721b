"""Selection rules: which checkpoint of which trial stands for one seed."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from holdfast.bench.records import Record, TargetScores, Trial
from holdfast.metrics.metric import METRICS

REWEIGHTED, TRAIN_DOMAIN, LEAVE_ONE_OUT = "reweighted", "train-domain", "leave-one-out"
ORACLE, ORACLE_EARLY_STOP = "oracle", "oracle-early-stop"
# The IMC paper's. Its `average` is `train-domain` by another name.
AVERAGE, WORST_CLASS = "average", "worst-class"
RULES = (REWEIGHTED, TRAIN_DOMAIN, AVERAGE, WORST_CLASS, LEAVE_ONE_OUT, ORACLE, ORACLE_EARLY_STOP)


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
                worst = None if seen.worst_class is None else self.metric.merit(seen.worst_class)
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
