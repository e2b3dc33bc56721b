"""Many texts or images as vectors: from the cache on disk, or else in batches."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from uuid import UUID, uuid4

import numpy as np

from holdfast.base.groups import Floats
from holdfast.base.progress import Progress, part_of, show_progress
from holdfast.base.workers import side_by_side
from holdfast.errors import warn
from holdfast.features.pretrained.pictures import UnreadableImage, read_bytes
from holdfast.features.pretrained.source import MODULES, Medium, Source

if TYPE_CHECKING:
    from holdfast.features.pretrained.network import PretrainedNetwork

FOLDER_VARIABLE = "HOLDFAST_CACHE"

# Raise it when the way from an item to its vector changes.
_VERSION = 2

State = Mapping[str, np.ndarray]

# On a CPU, larger batches only fall out of its caches, and have the allocator fault pages in.
_BATCHES, _BATCH_ON_A_GPU = {"text": 16, "image": 2}, 64
_BATCHES_IN_A_JOB = 4
# Enough to decode for one GPU. Each holds a batch in its memory.
_WORKERS_ON_A_GPU = 2

_LOADING = threading.Lock()
_LATEST: dict[UUID, "_Embedder"] = {}


class Cache:
    """It only saves time, so the work goes on where it cannot be read or written."""

    def __init__(self, source: Source, medium: Medium) -> None:
        import pooch

        folder = Path(os.environ.get(FOLDER_VARIABLE) or pooch.os_cache("holdfast")) / "embeddings"
        key = repr((medium, _VERSION, replace(source, name=Path(source.name).name, files=None)))
        self._path = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.sqlite"
        self._connection: sqlite3.Connection | None = None
        with self._or_go_without():
            folder.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=60)
            self._connection.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )

    def get(self, key: bytes) -> Floats | None:
        with self._or_go_without():
            query = "SELECT vector FROM vectors WHERE key = ?"
            if self._connection and (row := self._connection.execute(query, [key]).fetchone()):
                return np.frombuffer(row[0], "<f4")
        return None

    def put(self, keys: Iterable[bytes], vectors: Floats) -> None:
        rows = zip(keys, map(bytes, vectors.astype("<f4")), strict=True)
        if self._connection:
            with self._or_go_without(), self._connection:
                self._connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _or_go_without(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.close()
            warn(
                f"Cannot use the cache of embeddings, {self._path}: {error}. They are computed "
                f"anew. Delete that file, or set {FOLDER_VARIABLE} to a writable folder."
            )


class Runner(NamedTuple):
    """Where to embed, whether to show it, and with which weights."""

    device: str = "auto"
    verbose: bool | None = None
    # Of fine-tuned encoders. Names start with the medium.
    tuned: State | None = None
    workers: int | None = None


def embed(items: Sequence[str], source: Source, medium: Medium, runner: Runner) -> Floats:
    """[items, width], for at least one item. The vectors of a tuned encoder are not cached."""
    # Even if all are cached, so that a trial on old rows shows what new ones will meet.
    source.check()
    vectors = np.empty((len(items), 0), dtype=np.float32)
    found = (
        _cached(items, source, medium, runner)
        if runner.tuned is None
        else _computed(items, list(range(len(items))), source, medium, runner)
    )
    for places, batch in found:
        if not vectors.size:
            vectors = np.empty((len(items), batch.shape[-1]), dtype=np.float32)
        vectors[places] = batch
    return vectors


def load_network(source: Source, medium: Medium) -> "PretrainedNetwork":
    from holdfast.features.pretrained.network import SentenceNetwork, TransformerNetwork
    from holdfast.features.pretrained.stored import StoredNetwork

    if source.rules < 3:
        return StoredNetwork(source, medium)
    if medium == "text" and source.file(MODULES):
        return SentenceNetwork(source)
    return TransformerNetwork(source, medium)


def _cached(
    items: Sequence[str], source: Source, medium: Medium, runner: Runner
) -> Iterator[tuple[list[int], Floats]]:
    keys = [
        hashlib.sha256(item.encode() if medium == "text" else read_bytes(item)).digest()
        for item in items
    ]
    with closing(Cache(source, medium)) as cache:
        lacking = []
        for place, key in enumerate(keys):
            if (vector := cache.get(key)) is None:
                lacking.append(place)
            else:
                yield [place], vector
        for places, batch in _computed(items, lacking, source, medium, runner):
            cache.put([keys[place] for place in places], batch)
            yield places, batch


def _computed(
    items: Sequence[str],
    places: list[int],
    source: Source,
    medium: Medium,
    runner: Runner,
) -> Iterator[tuple[list[int], Floats]]:
    if not places:
        return
    import torch

    from holdfast.base.devices import resolve_device

    on_cpu = resolve_device(runner.device).type == "cpu"
    size = _BATCHES[medium] if on_cpu else _BATCH_ON_A_GPU
    # Texts of like length need little padding.
    places, step = sorted(places, key=lambda place: len(items[place])), size * _BATCHES_IN_A_JOB
    jobs = [places[start : start + step] for start in range(0, len(places), step)]
    # A few items are not worth sharing out, and get all of torch's threads instead.
    work = _Embedder(source, medium, runner, size, len(jobs) == 1, uuid4())
    workers = 1 if work.is_alone else runner.workers if on_cpu else _WORKERS_ON_A_GPU
    title = f"Embedding {len(places)} {medium}s"
    with show_progress(runner.verbose, title) as progress, torch.random.fork_rng(devices=[]):
        shares = [part_of(progress, len(job) / len(places)) for job in jobs]
        # Another process may have another working folder.
        sent = {
            n: str(Path(items[n]).absolute()) if medium == "image" else items[n] for n in places
        }
        own = [[sent[place] for place in job] for job in jobs]
        try:
            yield from zip(jobs, side_by_side(work, own, workers, shares), strict=True)
        except UnreadableImage as error:
            path = next(items[place] for place in places if sent[place] == error.path)
            raise UnreadableImage(path, error.reason) from error


class _Embedder:
    """A job's work. Threads share one network, so one decodes while another runs it."""

    def __init__(
        self, source: Source, medium: Medium, runner: Runner, size: int, is_alone: bool, key: UUID
    ) -> None:
        self._source, self._medium, self._runner, self._size = source, medium, runner, size
        self.is_alone, self._key, self._loaded = is_alone, key, cast(Any, None)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the network. Another process loads it once, and keeps it for the next job."""
        parts = self._source, self._medium, self._runner, self._size, self.is_alone
        return _revived, (self._key, parts)

    def __call__(self, items: Sequence[str], progress: Progress) -> Floats:
        import torch

        from holdfast.base.devices import on_one_thread

        with _LOADING:
            if self._loaded is None:
                self._loaded = self._network()
        network, found = self._loaded, []

        with nullcontext() if self.is_alone else on_one_thread(), torch.inference_mode():
            for start in range(0, len(items), self._size):
                found.append(network(items[start : start + self._size]).cpu().numpy())
                progress(len(found[-1]) / len(items))
        return np.concatenate(found)

    def _network(self) -> "PretrainedNetwork":
        import torch

        from holdfast.base.devices import resolve_device, restore
        from holdfast.features.pretrained.network import use_onednn

        medium, network = self._medium, load_network(self._source, self._medium)
        if (tuned := self._runner.tuned) is not None:
            own = {name: array for name, array in tuned.items() if name.startswith(medium)}
            restore(torch.nn.ModuleDict({medium: network}), own)
        if (device := resolve_device(self._runner.device)).type == "cpu":
            use_onednn(network)
        return network.to(device)


def _revived(key: UUID, parts: tuple[Source, Medium, Runner, int, bool]) -> _Embedder:
    if key not in _LATEST:
        _LATEST.clear()
        _LATEST[key] = _Embedder(*parts, key)
    return _LATEST[key]
