"""What a sweep is asked to do, and what it writes down. These records are its stored format."""

from dataclasses import dataclass, field

from holdfast.algorithms.presets import PRESETS, find_preset
from holdfast.base.records import STRICT
from holdfast.causal.graph import Constraint

AUTO, MULTICAUSE = "auto", "multicause"
LINEAR_RIVAL, CONSTANT = "balanced-linear", "constant"
MASKED = "masked"
# The entrants that do nothing but balance, and the sampler that they record where they can.
BALANCING, BALANCING_SAMPLER = ("balanced", LINEAR_RIVAL), "balanced"


@dataclass(frozen=True)
class Entrant:
    """One row of a table: an algorithm on a dataset, with any changes to the protocol."""

    dataset: str
    algorithm: str
    # An attribute in place of the environment.
    domain: str | None = None
    # For cacm, in place of those that the graph implies.
    constraints: tuple[Constraint, ...] | None = None
    # Settings that are not drawn.
    fixed: tuple[tuple[str, float], ...] = ()
    # How often the attribute follows the label in training, in place of the dataset's own rates.
    tie: float | None = None
    # What a study calls these constraints, such as "incorrect".
    verdict: str | None = None
    # In place of a multi-cause dataset's own: the share of training rows with a single cause, and
    # whether algorithms may know each training row's causes.
    single_cause: float | None = None
    annotated: bool | None = None
    # Digests of a task folder's files, and of the source of a user's own algorithm.
    data: str | None = None
    code: str | None = None

    @property
    def is_search(self) -> bool:
        return self.algorithm in PRESETS and find_preset(self.algorithm).is_search

    @property
    def variant(self) -> str:
        """The changes in words, or "" if there are none."""
        constraints = [
            f"{c.attribute} given {' and '.join(c.given) or 'nothing'}"
            for c in self.constraints or ()
        ]
        parts = [f"{self.verdict}: {', '.join(constraints)}"] if constraints else []
        parts += [f"domain {self.domain}"] if self.domain else []
        parts += [f"tie {self.tie:g}"] if self.tie is not None else []
        parts += [f"single cause {self.single_cause:g}"] if self.single_cause is not None else []
        if self.annotated is not None:
            parts.append("annotations" if self.annotated else "no annotations")
        parts += [f"code {self.code}"] if self.code else []
        return "; ".join([*parts, *(f"{name} {value:g}" for name, value in self.fixed)])


@dataclass(frozen=True)
class Job:
    entrant: Entrant
    steps: int
    seed: int
    # A search such as `auto` is one job for each seed. There, how many trials it has.
    trial: int
    # The training domain that an extra run of the rule `leave-one-out` does without.
    left_out: int | None = None


@dataclass(frozen=True)
class ValidationScores:
    """A checkpoint on held-out rows of the training domains."""

    step: int
    # The record's metric, as the mean over domains. A file calls it by the metric's name.
    score: float
    # The criterion of `fit`: lower is better.
    shift_loss: float
    worst_class: float | None = None


@dataclass(frozen=True)
class TargetScores:
    """A model on the test domain: a tenth of it for the oracle rules, and the rest to report."""

    oracle_score: float
    score: float
    worst_group: float
    # For a multi-cause dataset. There the worst group is the worst class.
    best_cause: float | None = None
    worst_cause: float | None = None
    worst_subgroup: float | None = None
    # Further metrics by name. Those called worst_group_* are over a task's groups, less the label.
    others: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    setting: dict[str, float | str]
    sampler: str
    # One of each for each checkpoint. A failed trial has none.
    seen: list[ValidationScores]
    targets: list[TargetScores]
    failure: str | None = None


@dataclass(frozen=True)
class OwnChoice:
    """The ensemble that `auto` chose."""

    target: TargetScores
    members: list[dict[str, float | str]]


@dataclass(frozen=True)
class Record:
    __pydantic_config__ = STRICT

    job: Job
    test_domain: str
    # How held-out rows stood in for the test domain: a `model.Method`, or MASKED.
    method: str
    # What the causal features alone score, where they are known.
    ceiling: TargetScores | None
    trials: list[Trial]
    own_choice: OwnChoice | None = None
    holdfast_version: str = "unknown"
    metric: str = "accuracy"
    # How many training domains there are.
    domains: int = 2

    @property
    def has_causes(self) -> bool:
        return self.ceiling is not None and self.ceiling.worst_cause is not None


@dataclass(frozen=True)
class Request:
    """The part of a sweep that one entrant makes up."""

    entrant: Entrant
    steps: int
    seeds: int
    trials: int
    leave_one_out: bool
    domains: int = 2

    def jobs(self) -> list[Job]:
        trials = [self.trials] if self.entrant.is_search else range(self.trials)
        return [
            Job(self.entrant, self.steps, seed, trial, left_out)
            for seed in range(self.seeds)
            for trial in trials
            for left_out in (None, *range(self.domains * self.leave_one_out))
        ]
