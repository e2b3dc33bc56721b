"""Stored files: written whole or not at all, by one writer at a time, and read strictly."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from pydantic import ConfigDict, ValidationError

# A field that is not understood may be one that changes the results.
STRICT = ConfigDict(arbitrary_types_allowed=True, extra="forbid")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once all of it is written."""
    if path.exists() and not path.is_file():
        # A pipe or a device has no content to lose, and must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            with suppress(OSError):
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits for any other thread or process that holds the folder. A killed one holds nothing."""
    from filelock import FileLock

    path = folder / ".lock"
    with ExitStack() as held:
        # Some network drives have no locks. Saving there is still safe for one writer.
        with suppress(OSError):
            held.enter_context(FileLock(path))
        try:
            yield
        finally:
            # filelock starts anew if the file that it waited for is gone.
            with suppress(OSError):
                path.unlink()


def unknown_field(error: ValidationError) -> str | None:
    """The name of a field that the record does not have, if nothing else is wrong with it.

    A union reports on each of its alternatives. The right one lacks nothing.
    """
    unknown, faulty = [], set()
    for found in error.errors():
        if found["type"] == "unexpected_keyword_argument":
            unknown.append(found["loc"])
        else:
            faulty.add(found["loc"][:-1])
    sound = (place for place in unknown if place[:-1] not in faulty)
    return next((str(place[-1]) for place in sound), None)
