"""HateXplain (Mathew et al., AAAI 2021), edited as in section A.1.2 of the IMC supplement."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, BeforeValidator, TypeAdapter, ValidationError

from holdfast.base.groups import MISSING
from holdfast.bench.datasets.causes import (
    Examples,
    Splits,
    mostly_together,
    multi_cause,
    single_share,
)
from holdfast.bench.datasets.dataset import Draw
from holdfast.bench.datasets.official import File, locate
from holdfast.errors import HoldfastError, listing
from holdfast.tables.cells import factorize, positions, refuse
from holdfast.tables.inputs import respell
from holdfast.tables.reading import read_table

CLASSES = ("hatespeech", "offensive")
# Each target, and its column in a flattened file.
TARGETS = {"African": "Race", "Women": "Gender", "Homosexual": "Sexual_Orientation"}
SINGLE_CAUSE = 0.25
VALIDATION_SHARE = 0.1

_FILE = File(
    "hatexplain",
    "https://raw.githubusercontent.com/hate-alert/HateXplain/"
    "01d742279dac941981f53806154481c0e15ee686/Data/",
    "dataset.json",
    "63bb3340fee0ec469b09690d04cb68f7c187787dd8b83807f071892c084967fb",
)
_OTHER_LABELS = ("normal", "undecided")
_AGREEING = 2
_FEWEST_OF_A_CLASS = 10


def _loose(name: object) -> object:
    return name.strip().casefold() if isinstance(name, str) else name


class _Verdict(BaseModel):
    label: Annotated[Literal["hatespeech", "offensive", "normal"], BeforeValidator(_loose)]
    target: list[Annotated[str, BeforeValidator(_loose)]]


class _Post(BaseModel):
    annotators: list[_Verdict]
    post_tokens: list[str]


def read_posts(path: Path) -> Examples:
    """The hateful or offensive posts with one of the targets, each text once."""
    posts = _read_official(path) if path.suffix.casefold() == ".json" else _read_flattened(path)
    posts = posts.take((posts.y != MISSING) & posts.causes.any(axis=1))
    return posts.take(np.unique(posts.inputs, return_index=True)[1])


def _read_official(path: Path) -> Examples:
    try:
        posts = TypeAdapter(dict[str, _Post]).validate_json(path.read_text("utf-8-sig")).values()
    except (OSError, UnicodeError, ValidationError) as error:
        cause = str(error)
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            cause = " ".join([*map(str, fault["loc"]), fault["msg"]])
        raise HoldfastError(
            f"Cannot read {path} as HateXplain: {cause}. Get it from {_FILE.site}{_FILE.name}."
        ) from error
    agreed = np.zeros((len(posts), len(CLASSES) + len(TARGETS)), dtype=bool)
    for row, post in zip(agreed, posts, strict=True):
        votes = Counter(name for one in post.annotators for name in {one.label, *one.target})
        row[:] = [votes[name.casefold()] >= _AGREEING for name in (*CLASSES, *TARGETS)]
    labels, causes = np.hsplit(agreed, [len(CLASSES)])
    texts = np.array([" ".join(post.post_tokens) for post in posts], dtype=object)
    return Examples(
        texts, np.where(labels.sum(axis=1) == 1, labels.argmax(axis=1), MISSING), causes
    )


def _read_flattened(path: Path) -> Examples:
    names = ["text", "label", *TARGETS.values()]
    try:
        table = respell(read_table(path), names)
    except HoldfastError as error:
        raise HoldfastError(
            f"{error} A dataset takes no such options: save it as UTF-8, with commas."
        ) from error
    if absent := [name for name in names if name not in table]:
        raise HoldfastError(
            f"{path} has no column {listing(absent)}. A flattened HateXplain file has "
            f"{listing(names)}; the official one is {_FILE.site}{_FILE.name}."
        )

    def among(column: str, values: list[str]) -> np.ndarray:
        codes, found = factorize(table[column])
        return positions(found, values)[codes]

    table = table[table["text"].fillna("").astype(str).str.strip() != ""]
    y = among("label", [*CLASSES, *_OTHER_LABELS])
    known = listing((*CLASSES, *_OTHER_LABELS))
    refuse(table["label"], y == MISSING, f"but the labels in {path} must be {known}")
    causes = np.column_stack([among(column, [name]) == 0 for name, column in TARGETS.items()])
    texts = pd.Series(table["text"], dtype=str).str.split().str.join(" ").to_numpy(object)
    return Examples(texts, np.where(y < len(CLASSES), y, MISSING), causes)


def _draw(source: Draw) -> Splits:
    path = source.folder
    if path is None or not path.is_file():
        path = locate(_FILE, path, "all_posts.csv", "dataset*.json")
    posts = read_posts(path)
    posts = posts.take(source.rng.permutation(len(posts.y)))
    alone = posts.causes.sum(axis=1) == 1
    several, single = np.flatnonzero(~alone), np.flatnonzero(alone)
    # Half of the single-target posts, at the least, are left for the test.
    seen = mostly_together(several, single[::2], single_share(source, SINGLE_CAUSE))
    seen, test = source.rng.permutation(seen), np.setdiff1d(single, seen)
    by_class = [seen[posts.y[seen] == label] for label in range(len(CLASSES))]
    if min(map(len, by_class)) < _FEWEST_OF_A_CLASS or not posts.causes[test].any(axis=0).all():
        raise HoldfastError(
            f"{path} has too few hateful and offensive posts about {listing(TARGETS)}: "
            f"{len(several)} with several targets and {len(single)} with one. Use the whole of "
            f"{_FILE.site}{_FILE.name}."
        )
    each = min(round(VALIDATION_SHARE * len(seen) / 2), min(map(len, by_class)) // 2)
    validation = np.concatenate([rows[:each] for rows in by_class])
    return Splits(*map(posts.take, (np.setdiff1d(seen, validation), validation, test)))


HATEXPLAIN = multi_cause(
    _draw,
    list(TARGETS),
    CLASSES,
    hidden=(32,),
    steps=250,
    annotated=True,
    # So few posts are soon learnt by heart, and then no weighting has any effect.
    ranges={"learning_rate": (3e-3, 2e-3, 6e-3), "weight_decay": (1e-2, 4e-3, 1.2e-2)},
)
