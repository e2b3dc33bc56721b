"""A sweep as a folder: `sweep.json` says what was asked, and `trials/` has a file for each job."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from holdfast.base.files import replace_file
from holdfast.base.records import STRICT, unknown_field
from holdfast.bench.records import Record, Request
from holdfast.errors import HoldfastError, listing
from holdfast.metrics.metric import METRICS

FORMAT = "holdfast-sweep"
# Version 2 added task folders and users' algorithms. Its new fields' defaults fit version 1.
FORMAT_VERSION = 2
MANIFEST = "sweep.json"

_LONGEST_NAME = 150

T = TypeVar("T")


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
