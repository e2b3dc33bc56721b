"""What a sweep is asked to do, and what it writes down. These records are its stored format."""

from dataclasses import dataclass

from holdfast.algorithms.presets import PRESETS
from holdfast.causal.graph import Constraint

AUTO, MULTICAUSE = "auto", "multicause"
LINEAR_RIVAL, CONSTANT = "balanced-linear", "constant"
MASKED = "masked"
BALANCING = ("balanced", LINEAR_RIVAL)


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

    @property
    def is_search(self) -> bool:
        return self.algorithm in PRESETS and PRESETS[self.algorithm].is_search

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
        return "; ".join([*parts, *(f"{name} {value:g}" for name, value in self.fixed)])


@dataclass(frozen=True)
class Job:
    entrant: Entrant
    steps: int
    seed: int
    # `auto` is one job for each seed, since it searches by itself. There, how many trials it has.
    trial: int
    # The training domain that an extra run of the rule `leave-one-out` does without.
    left_out: int | None = None


@dataclass(frozen=True)
class ValidationScores:
    """A checkpoint on held-out rows of the training domains."""

    step: int
    # The mean over domains.
    accuracy: float
    # The criterion of `fit`: lower is better.
    shift_loss: float
    worst_class: float | None = None


@dataclass(frozen=True)
class TargetScores:
    """A model on the test domain: a tenth of it for the oracle rules, and the rest to report."""

    oracle_accuracy: float
    accuracy: float
    worst_group: float
    # For a multi-cause dataset. There the worst group is the worst class.
    best_cause: float | None = None
    worst_cause: float | None = None
    worst_subgroup: float | None = None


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
    job: Job
    test_domain: str
    # How held-out rows stood in for the test domain: a `model.Method`, or MASKED.
    method: str
    # What the causal features alone score.
    ceiling: TargetScores
    trials: list[Trial]
    own_choice: OwnChoice | None = None
    holdfast_version: str = "unknown"


@dataclass(frozen=True)
class Request:
    """The part of a sweep that one entrant makes up."""

    entrant: Entrant
    steps: int
    seeds: int
    trials: int
    leave_one_out: bool

    def jobs(self) -> list[Job]:
        trials = [self.trials] if self.entrant.is_search else range(self.trials)
        return [
            Job(self.entrant, self.steps, seed, trial, left_out)
            for seed in range(self.seeds)
            for trial in trials
            for left_out in ((None, 0, 1) if self.leave_one_out else (None,))
        ]
