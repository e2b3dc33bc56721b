"""Embeddings on disk, by the content of each text or image. SQLite makes it safe to share."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from holdfast.base.groups import Floats
from holdfast.errors import HoldfastError
from holdfast.features.pretrained.source import Medium, Source

FOLDER_VARIABLE = "HOLDFAST_CACHE"

# Raise it when the way from an item to its vector changes.
_VERSION = 1


class Cache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def get(self, key: bytes) -> Floats | None:
        row = self._connection.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone()
        return None if row is None else np.frombuffer(row[0], "<f4")

    def put(self, keys: Iterable[bytes], vectors: Floats) -> None:
        rows = zip(keys, map(bytes, vectors.astype("<f4")), strict=True)
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


@contextmanager
def open_cache(source: Source, medium: Medium) -> Iterator[Cache]:
    import pooch

    folder = Path(os.environ.get(FOLDER_VARIABLE) or pooch.os_cache("holdfast")) / "embeddings"
    name = hashlib.sha256(repr((source.revision, medium, _VERSION)).encode()).hexdigest()[:32]
    path = folder / f"{name}.sqlite"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            yield Cache(connection)
    except (OSError, sqlite3.Error) as error:
        raise HoldfastError(
            f"Cannot use the cache of embeddings, {path}: {error}. Delete that file, or set "
            f"{FOLDER_VARIABLE} to a folder that you can write to."
        ) from error
