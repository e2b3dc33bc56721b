"""COCO 2017 (Lin et al., 2014), labelled by bags: a backpack, a handbag or a suitcase."""

import zipfile
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from holdfast.bench.datasets.causes import Examples, Splits, multi_cause
from holdfast.bench.datasets.dataset import Draw
from holdfast.bench.datasets.official import find
from holdfast.bench.datasets.photos import photo_splits
from holdfast.errors import HoldfastError, listing

CAUSES = ("backpack", "handbag", "suitcase")

_HOME = "https://cocodataset.org/#download"
_NAME = "instances_train2017.json"
_PLACES = (
    _NAME,
    f"annotations/{_NAME}",
    "annotations_trainval2017.zip",
    "instances_train2017*.json",
)
# Where validation and the test begin, among the shuffled images.
_CUTS = (0.7, 0.8)


class _Image(BaseModel):
    id: int
    file_name: str


class _Category(BaseModel):
    id: int
    name: str


class _Object(BaseModel):
    image_id: int
    category_id: int


class _Instances(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Object]


def read_bags(folder: Path | None) -> Examples:
    """Every image's file name, and the kinds of bag in it."""
    path = find(_PLACES, folder, "coco", _HOME)
    try:
        file = zipfile.Path(path, f"annotations/{_NAME}") if path.suffix == ".zip" else path
        listed = _Instances.model_validate_json(file.read_text(encoding="utf-8-sig"))
        ids = {category.name: category.id for category in listed.categories}
        bags = [ids[name] for name in CAUSES]
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise HoldfastError(
            f"Cannot read {path} as COCO's images, annotations and categories, with "
            f"{listing(CAUSES)} among them. Get it again from {_HOME}."
        ) from error
    shown = {(thing.image_id, thing.category_id) for thing in listed.annotations}
    causes = np.array([(image.id, bag) in shown for image in listed.images for bag in bags], bool)
    causes = causes.reshape(-1, len(bags))
    names = np.array([image.file_name for image in listed.images], dtype=object)
    return Examples(names, causes.max(axis=1, initial=0).astype(np.int64), causes)


def image_place(folder: Path | None) -> Path:
    return find(["train2017", "train2017.zip", "train*2017*/"], folder, "coco", _HOME)


def _draw(source: Draw) -> Splits:
    bags = read_bags(source.folder)
    order = source.rng.permutation(len(bags.y))
    train, validation, test = np.split(order, [round(cut * len(order)) for cut in _CUTS])
    # The test has no use for images with several bags, and training has few of them.
    train = np.concatenate([train, test[bags.causes[test].sum(axis=1) > 1]])
    pools = [bags.take(rows) for rows in (train, validation, test)]
    return photo_splits(pools, CAUSES, image_place(source.folder), source)


COCO_BAG = multi_cause(
    _draw,
    CAUSES,
    ("none", "bag"),
    hidden=(512,),
    steps=2000,
    has_images=True,
    backbone="microsoft/resnet-18",
    annotated=True,
)
