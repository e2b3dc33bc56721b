"""Embeddings on disk, by the content of each text or image. SQLite makes it safe to share."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from holdfast.base.groups import Floats
from holdfast.errors import warn
from holdfast.features.pretrained.source import Medium, Source

FOLDER_VARIABLE = "HOLDFAST_CACHE"

# Raise it when the way from an item to its vector changes.
_VERSION = 1


class Cache:
    """It only saves time, so the work goes on where it cannot be read or written."""

    def __init__(self, source: Source, medium: Medium) -> None:
        import pooch

        folder = Path(os.environ.get(FOLDER_VARIABLE) or pooch.os_cache("holdfast")) / "embeddings"
        key = (source.revision, medium, _VERSION, *filter(None, [source.recipe]))
        self._path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.sqlite"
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
