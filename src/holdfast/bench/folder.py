"""A sweep as a folder: `sweep.json` says what was asked, and each trial writes one record."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from holdfast.algorithms.presets import PRESETS, find_preset
from holdfast.base.files import STRICT, replace_file, unknown_field
from holdfast.causal.graph import Constraint
from holdfast.errors import HoldfastError, listing
from holdfast.metrics.metric import METRICS

AUTO, MULTICAUSE = "auto", "multicause"
LINEAR_RIVAL, CONSTANT = "balanced-linear", "constant"
MASKED = "masked"
# The entrants that do nothing but balance, and the sampler that they record where they can.
BALANCING, BALANCING_SAMPLER = ("balanced", LINEAR_RIVAL), "balanced"

FORMAT = "holdfast-sweep"
# Version 2 added task folders and users' algorithms. Its new fields' defaults fit version 1.
FORMAT_VERSION = 2
MANIFEST = "sweep.json"

_LONGEST_NAME = 150

T = TypeVar("T")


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
    # A dataset's revision or a digest of a task's files, and a digest of a user's own algorithm.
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
    # In accuracy or RMSE, whatever the record's metric.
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


@dataclass(frozen=True)
class _Header:
    format: str
    format_version: int


@dataclass(frozen=True)
class _Manifest(_Header):
    __pydantic_config__ = STRICT

    requests: list[Request]


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One sweep at a time, or two would do the same trials. The lock dies with its process."""
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            (self.path / "trials").mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise HoldfastError(
                f"Another sweep is writing to {self.path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from error
        try:
            yield
        finally:
            lock.release()

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def requests(self) -> list[Request]:
        if not self.exists:
            raise HoldfastError(
                f"{self.path} is not a sweep: it has no {MANIFEST}. Name the --out of a sweep."
            )
        remedy = "Choose another folder, or remove that file and run the sweep again"
        header = _read(self.path / MANIFEST, TypeAdapter(_Header), remedy)
        if header.format != FORMAT or not 1 <= header.format_version <= FORMAT_VERSION:
            raise HoldfastError(
                f"{self.path / MANIFEST} is {header.format} version {header.format_version}, and "
                f"this holdfast reads {FORMAT} up to version {FORMAT_VERSION}. Upgrade holdfast."
            )
        return _read(self.path / MANIFEST, TypeAdapter(_Manifest), remedy).requests

    def records(self) -> list[Record]:
        """One for each job, even if files were copied. Hidden files are not ours, or not whole."""
        if self.exists:
            self.requests()  # A newer format is refused before any of its trials is read.
        adapter, remedy = TypeAdapter(Record), "Remove it, and run the sweep again to redo it"
        paths = sorted((self.path / "trials").glob("[!.]*.json"))
        found = [_read(path, adapter, remedy, _from_file) for path in paths]
        if unknown := {record.metric for record in found} - set(METRICS):
            raise HoldfastError(
                f"The sweep {self.path} is scored by {listing(unknown)}, which this holdfast does "
                "not know. Upgrade holdfast."
            )
        return list({record.job: record for record in found}.values())

    def add_requests(self, requests: Sequence[Request]) -> None:
        """The latest request for an entrant stands, whatever its code, as do the latest steps."""
        steps = {request.entrant.dataset: request.steps for request in requests}
        earlier = self.requests() if self.exists else []
        earlier = [r for r in earlier if steps.get(r.entrant.dataset, r.steps) == r.steps]
        latest = {replace(request.entrant, code=None): request for request in (*earlier, *requests)}
        self._write(MANIFEST, asdict(_Manifest(FORMAT, FORMAT_VERSION, list(latest.values()))))

    def add_record(self, record: Record) -> None:
        job = record.job
        digest = hashlib.sha256(repr(job).encode()).hexdigest()[:12]
        name = f"{job.entrant.dataset}_{job.entrant.algorithm}_{job.seed}_{job.trial}_{digest}"
        name = re.sub(r"[^\w-]", "-", name[-_LONGEST_NAME:], flags=re.ASCII)
        keys = {own: key for key, own in _score_keys(record.metric).items()}
        self._write(f"trials/{name}.json", _with_keys(asdict(record), keys))

    def add_file(self, name: str, content: bytes) -> Path:
        try:
            replace_file(self.path / name, content)
        except OSError as error:
            raise self._unwritable(error) from error
        return self.path / name

    def _write(self, name: str, content: dict[str, Any]) -> None:
        self.add_file(name, json.dumps(content, indent=1, allow_nan=False).encode())

    def _unwritable(self, error: OSError) -> HoldfastError:
        return HoldfastError(
            f"Cannot write the sweep to {self.path}: {error.strerror}. Mend that and run the "
            "command again, or choose another --out."
        )


def _score_keys(metric: str) -> dict[str, str]:
    """From a file's keys, which name the metric, to a record's fields."""
    return {metric: "score", f"oracle_{metric}": "oracle_score"}


def _from_file(record: dict[str, Any]) -> dict[str, Any]:
    return _with_keys(record, _score_keys(record.get("metric", "accuracy")))


def _with_keys(record: dict[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    found = [record["ceiling"], (record.get("own_choice") or {}).get("target")]
    found += [
        scores for trial in record["trials"] for scores in (*trial["seen"], *trial["targets"])
    ]
    for scores in filter(None, found):
        for key in list(scores):
            scores[keys.get(key, key)] = scores.pop(key)
    return record


def _read(
    path: Path, adapter: TypeAdapter[T], remedy: str, change: Callable[[Any], Any] = lambda x: x
) -> T:
    try:
        return adapter.validate_python(change(json.loads(path.read_bytes())))
    except OSError as error:
        raise HoldfastError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        if isinstance(error, ValidationError) and (field := unknown_field(error)):
            raise HoldfastError(
                f"{path} has the field {field!r}, which this holdfast does not know. Upgrade "
                "holdfast."
            ) from error
        raise HoldfastError(f"{path} is damaged, or no sweep wrote it. {remedy}.") from error
