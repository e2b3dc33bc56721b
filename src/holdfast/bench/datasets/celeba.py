"""CelebA (Liu, Luo, Wang and Tang, 2015), labelled by jewellery: earrings or a necklace."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from holdfast.bench.datasets.causes import Examples, Splits, multi_cause
from holdfast.bench.datasets.dataset import Draw
from holdfast.bench.datasets.official import find
from holdfast.bench.datasets.photos import photo_splits
from holdfast.errors import HoldfastError, listing

CAUSES = {"earrings": "Wearing_Earrings", "necklace": "Wearing_Necklace"}

_HOME = "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html"


def read_faces(folder: Path | None) -> list[Examples]:
    """The official training, validation and test parts, which share no person."""
    columns = list(CAUSES.values())
    # The first line counts the images. The second has no name for the column of files.
    worn = _read_list("list_attr_celeba.txt", folder, columns, (-1, 1), skiprows=1) == 1
    part = _read_list("list_eval_partition.txt", folder, ["part"], (0, 1, 2), names=["part"])
    causes, parts = worn.to_numpy(), part["part"].reindex(worn.index).to_numpy()
    faces = Examples(worn.index.to_numpy(object), causes.any(axis=1).astype(np.int64), causes)
    return [faces.take(parts == number) for number in range(3)]


def _read_list(
    name: str, folder: Path | None, columns: list[str], values: tuple[int, ...], **layout: Any
) -> pd.DataFrame:
    path = find([name], folder, "celeba", _HOME)
    try:
        table = pd.read_csv(path, sep=r"\s+", **layout)[columns]
        if not table.isin(values).all(axis=None) or table.index.has_duplicates:
            raise ValueError
    except (OSError, ValueError, KeyError) as error:
        raise HoldfastError(
            f"Cannot read {path}: each image must be listed once, with {listing(columns)} among "
            f"{values}. Get the file again from {_HOME}."
        ) from error
    return table


def _draw(source: Draw) -> Splits:
    faces = read_faces(source.folder)
    images = find(["img_align_celeba", "img_align_celeba.zip"], source.folder, "celeba", _HOME)
    return photo_splits(faces, list(CAUSES), images, source)


CELEBA_JEWELRY = multi_cause(
    _draw,
    list(CAUSES),
    ("none", "jewellery"),
    hidden=(512,),
    steps=2000,
    has_images=True,
    backbone="microsoft/resnet-18",
    annotated=True,
)
