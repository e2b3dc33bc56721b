"""Many texts or images as vectors: from the cache, or else in batches."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.base.progress import show_progress
from holdfast.features.pretrained.cache import Cache
from holdfast.features.pretrained.pictures import read_bytes
from holdfast.features.pretrained.source import Medium, Source

State = Mapping[str, np.ndarray]

_BATCH = 16


class Runner(NamedTuple):
    """Where to embed, whether to show it, and with which weights."""

    device: str = "auto"
    verbose: bool | None = None
    # Of fine-tuned encoders. Names start with the medium.
    tuned: State | None = None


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

    from holdfast.base.devices import resolve_device, restore
    from holdfast.features.pretrained.network import PretrainedNetwork

    encoder = PretrainedNetwork(source, medium)
    if runner.tuned is not None:
        own = {name: array for name, array in runner.tuned.items() if name.startswith(medium)}
        restore(torch.nn.ModuleDict({medium: encoder}), own)
    encoder.to(resolve_device(runner.device))
    # Texts of like length need little padding.
    places = sorted(places, key=lambda place: len(items[place]))
    with show_progress(runner.verbose, f"Embedding {len(places)} {medium}s") as progress:
        for start in range(0, len(places), _BATCH):
            batch = places[start : start + _BATCH]
            with torch.inference_mode():
                vectors = encoder([items[place] for place in batch]).cpu().numpy()
            progress(len(batch) / len(places))
            yield batch, vectors
