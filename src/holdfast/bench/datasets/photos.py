"""What CelebA and COCO share: photographs that are positive if they show any of the causes."""

import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from holdfast.bench.datasets.causes import Examples, Splits, mostly_together, single_share
from holdfast.bench.datasets.dataset import Draw
from holdfast.errors import HoldfastError, listing

SIDE = 128
# Both are limits of memory: the images of a split, and its negatives for each positive.
MOST_IMAGES = (16_000, 2_000, 4_000)
NEGATIVES_EACH = 3

_SPLITS = ("training", "validation", "test")


def photo_splits(
    pools: Sequence[Examples], causes: Sequence[str], images: Path, source: Draw
) -> Splits:
    """`pools` has the candidates of each split, with file names for inputs."""
    chosen = []
    for split, pool, most in zip(_SPLITS, pools, MOST_IMAGES, strict=True):
        order = source.rng.permutation(len(pool.y))
        shown = pool.causes[order].sum(axis=1)
        none, single, several = order[shown == 0], order[shown == 1], order[shown > 1]
        if split == "test":
            positive, ratio = single[: most // 2], 1
        else:
            positive, ratio = mostly_together(several, single, single_share(source)), NEGATIVES_EACH
            positive = source.rng.permutation(positive)[: most // (1 + ratio)]
        if len(none) < 2 or len(positive) < 2 or not pool.causes[positive].any(axis=0).all():
            raise HoldfastError(
                f"The files in {source.folder} leave too few images for {split}: {len(several)} "
                f"with several of {listing(causes)}, {len(single)} with one and {len(none)} with "
                "none. Use the whole official files."
            )
        chosen.append(pool.take(np.concatenate([positive, none[: ratio * len(positive)]])))
    return Splits(*(part._replace(inputs=read_photos(part.inputs, images)) for part in chosen))


def read_photos(names: np.ndarray, place: Path) -> np.ndarray:
    """Bytes as [images, side, side, 3], from a folder or from the official zip of one."""
    photos = np.empty((len(names), SIDE, SIDE, 3), dtype=np.uint8)
    path: Path | zipfile.Path = place
    try:
        with ExitStack() as files:
            folder: Path | zipfile.Path = place
            if place.is_file():
                folder = zipfile.Path(files.enter_context(zipfile.ZipFile(place)), f"{place.stem}/")
            for photo, name in zip(photos, names, strict=True):
                path = folder / name
                with path.open("rb") as file, Image.open(file) as image:
                    # Squeezed, not cropped: a cause may lie at the edge.
                    photo[:] = np.asarray(image.convert("RGB").resize((SIDE, SIDE)))
    except (OSError, KeyError, zipfile.BadZipFile, Image.DecompressionBombError) as error:
        raise HoldfastError(
            f"Cannot read {path} ({type(error).__name__}). Get the official images again."
        ) from error
    return photos
