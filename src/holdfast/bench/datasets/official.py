"""Official files: finding or fetching them, and reading their binary arrays."""

import gzip
import math
import zlib
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from holdfast.errors import HoldfastError

_IDX_BYTES = b"\0\0\x08"
_NORB_TYPES = {b"\x55\x4c\x3d\x1e": "u1", b"\x54\x4c\x3d\x1e": "<i4"}


class File(NamedTuple):
    # The folder that holds it in the cache, and perhaps under --data.
    collection: str
    site: str
    name: str
    sha256: str


def locate(file: File, folder: Path | None, *other_names: str) -> Path:
    if folder is None:
        return _fetch(file)
    home = f"{file.site}{file.name}, or leave out --data to have it downloaded"
    return find([file.name, *other_names], folder, file.collection, home)


def read_array(file: File, folder: Path | None, parse: Callable[[bytes], np.ndarray]) -> np.ndarray:
    path = locate(file, folder, file.name.removesuffix(".gz"))
    try:
        content = path.read_bytes()
        return parse(gzip.decompress(content) if path.suffix == ".gz" else content)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise HoldfastError(
            f"Cannot read {path}: {error}. Download it again from {file.site}{file.name}."
        ) from error


def parse_idx(content: bytes) -> np.ndarray:
    """MNIST's format: a type, the number of axes, their big-endian sizes, then the bytes."""
    if content[:3] != _IDX_BYTES or len(content) < 4:
        raise ValueError("it is not an IDX file of bytes")
    shape = np.frombuffer(content, ">u4", content[3], 4)
    return _shaped(content[4 + 4 * len(shape) :], "u1", shape)


def parse_norb(content: bytes) -> np.ndarray:
    """NORB's: a type, the number of axes, at least three little-endian sizes, then the values."""
    if content[:4] not in _NORB_TYPES:
        raise ValueError("it is not a NORB matrix of bytes or integers")
    axes = int.from_bytes(content[4:8], "little")
    shape = np.frombuffer(content, "<u4", axes, 8)
    return _shaped(content[8 + 4 * max(axes, 3) :], _NORB_TYPES[content[:4]], shape)


def _shaped(body: bytes, dtype: str, shape: np.ndarray) -> np.ndarray:
    expected = math.prod(shape.tolist()) * np.dtype(dtype).itemsize
    if len(body) != expected:
        raise ValueError(f"its header promises {expected} bytes, and {len(body)} follow")
    return np.frombuffer(body, dtype).reshape(shape)


def find(patterns: Sequence[str], folder: Path | None, collection: str, home: str) -> Path:
    """The first of these names that is in the folder, or in its subfolder `collection`.

    A copy may be unpacked or packed anew, so its checksum is not held against it.
    """
    if folder is None:
        raise HoldfastError(
            f"holdfast does not download {patterns[0]}. Get it from {home}, and name its folder "
            "with --data."
        )
    for place, pattern in product((folder, folder / collection), patterns):
        if found := sorted(place.glob(pattern)):
            return found[0]
    raise HoldfastError(
        f"There is no {patterns[0]} in {folder} or {folder / collection}. Put it there from {home}."
    )


def _fetch(file: File) -> Path:
    import pooch

    cache = pooch.create(
        pooch.os_cache("holdfast"),
        "",
        env="HOLDFAST_CACHE",
        registry={f"{file.collection}/{file.name}": f"sha256:{file.sha256}"},
        urls={f"{file.collection}/{file.name}": file.site + file.name},
    )
    try:
        return Path(cache.fetch(f"{file.collection}/{file.name}"))
    except (OSError, ValueError) as error:
        # pooch raises ValueError for a wrong checksum, and keeps nothing of that download.
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise HoldfastError(
            f"Cannot download {file.site}{file.name} into {cache.abspath} ({cause}). Try again, "
            "or get it another way and name its folder with --data."
        ) from error
