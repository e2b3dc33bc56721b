"""A sweep as a folder: `sweep.json` says what was asked, and `trials/` has a file for each job."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from holdfast.base.files import replace_file
from holdfast.bench.records import Record, Request
from holdfast.errors import HoldfastError

FORMAT = "holdfast-sweep"
FORMAT_VERSION = 1
MANIFEST = "sweep.json"

T = TypeVar("T")


@dataclass(frozen=True)
class _Header:
    format: str
    format_version: int


@dataclass(frozen=True)
class _Manifest(_Header):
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
        if (header.format, header.format_version) != (FORMAT, FORMAT_VERSION):
            raise HoldfastError(
                f"{self.path / MANIFEST} is {header.format} version {header.format_version}, and "
                f"this holdfast reads {FORMAT} version {FORMAT_VERSION}. Upgrade holdfast."
            )
        return _read(self.path / MANIFEST, TypeAdapter(_Manifest), remedy).requests

    def records(self) -> list[Record]:
        """One for each job, even if files were copied. Hidden files are not ours, or not whole."""
        adapter, remedy = TypeAdapter(Record), "Remove it, and run the sweep again to redo it"
        paths = sorted((self.path / "trials").glob("[!.]*.json"))
        found = (_read(path, adapter, remedy) for path in paths)
        return list({record.job: record for record in found}.values())

    def add_requests(self, requests: Sequence[Request]) -> None:
        """The latest request for an entrant stands, and the latest steps for a dataset."""
        steps = {request.entrant.dataset: request.steps for request in requests}
        earlier = self.requests() if self.exists else []
        earlier = [r for r in earlier if steps.get(r.entrant.dataset, r.steps) == r.steps]
        latest = {request.entrant: request for request in (*earlier, *requests)}
        self._write(MANIFEST, _Manifest(FORMAT, FORMAT_VERSION, list(latest.values())))

    def add_record(self, record: Record) -> None:
        job = record.job
        digest = hashlib.sha256(repr(job).encode()).hexdigest()[:12]
        name = f"{job.entrant.dataset}_{job.entrant.algorithm}_{job.seed}_{job.trial}_{digest}"
        self._write(f"trials/{name}.json", record)

    def add_file(self, name: str, content: bytes) -> Path:
        try:
            replace_file(self.path / name, content)
        except OSError as error:
            raise self._unwritable(error) from error
        return self.path / name

    def _write(self, name: str, content: Record | _Manifest) -> None:
        self.add_file(name, json.dumps(asdict(content), indent=1, allow_nan=False).encode())

    def _unwritable(self, error: OSError) -> HoldfastError:
        return HoldfastError(
            f"Cannot write the sweep to {self.path}: {error.strerror}. Mend that and run the "
            "command again, or choose another --out."
        )


def _read(path: Path, adapter: TypeAdapter[T], remedy: str) -> T:
    try:
        return adapter.validate_python(json.loads(path.read_bytes()))
    except OSError as error:
        raise HoldfastError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise HoldfastError(f"{path} is damaged, or no sweep wrote it. {remedy}.") from error
