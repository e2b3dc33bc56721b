"""A column of texts or image paths as a pretrained encoder's vectors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError, listing, warn
from holdfast.features.pretrained.embedding import Runner, embed
from holdfast.features.pretrained.pictures import UnreadableImage
from holdfast.features.pretrained.source import DEFAULT_FOR_IMAGES, Medium, Source
from holdfast.features.text import as_texts
from holdfast.tables.cells import place, spelling

# The mean squared length of a vector: that of so many standardised columns.
_ENERGY = 64


@dataclass(frozen=True, eq=False)
class EmbeddedColumn:
    """Centred, and scaled as a whole so that the encoder's geometry stays. A blank is all 0."""

    name: str
    medium: Medium
    source: Source
    centre: np.ndarray
    scale: float
    kind: Literal["embedded"] = "embedded"

    @classmethod
    def fit(
        cls, column: pd.Series, medium: Medium, source: Source, runner: Runner
    ) -> "EmbeddedColumn":
        name = str(column.name)
        vectors, of_row = _vectors(column, medium, source, runner)
        if len(vectors) < 2:
            raise HoldfastError(
                f"The {medium} column {name!r} is blank, or the same, in every row."
            )
        if blank := int((of_row < 0).sum()):
            warn(
                f"{name!r} is blank in {blank} of {len(column)} rows. They get an average {medium}."
            )
        centre = vectors.mean(axis=0)
        vectors -= centre
        energy = np.einsum("ij,ij->", vectors, vectors) / len(vectors)
        return cls(name, medium, source, centre, float(energy / _ENERGY) ** 0.5 or 1.0)

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.centre), 0

    def read(self, column: pd.Series, runner: Runner) -> Floats:
        vectors, of_row = _vectors(column, self.medium, self.source, runner)
        if not len(vectors):
            return np.zeros((len(column), len(self.centre)), dtype=np.float32)
        vectors -= self.centre
        vectors /= self.scale
        if len(vectors) < len(of_row):
            vectors = vectors[of_row]
            vectors[of_row < 0] = 0
        return vectors

    def encode(self, vectors: Floats) -> tuple[Floats, Floats]:
        return vectors, vectors[:, :0]

    def raw(self, vectors: Floats) -> Floats:
        return vectors


def items_of(column: pd.Series, medium: Medium, reads_na: bool = False) -> list[str]:
    """Each row's text or path, and "" for a blank."""
    if medium == "text":
        # Half of an emoji, as a cut JSON string has it, is not valid text.
        texts = as_texts(column.array, reads_na)
        return [text.encode(errors="replace").decode().strip() for text in texts]
    # Paths keep their exact characters, since file systems tell ü from u with two dots.
    cells = (os.fspath(c) if isinstance(c, os.PathLike) else c for c in column)
    return ["" if spelling(cell) is None else str(cell).strip() for cell in cells]


def find_encoders(
    names: Sequence[str], text: Sequence[str], image: Sequence[str]
) -> dict[Medium, Source]:
    """The encoder of each medium. Text needs none, and images have a default."""
    needed = [medium for medium, columns in (("text", text), ("image", image)) if columns]
    if names and not needed:
        raise HoldfastError(
            f"The encoder {listing(names)} has nothing to read. Name a column with --text or "
            "--image (text= or image= in Python)."
        )
    sources: dict[Medium, Source] = {}
    found = [(source := Source.find(name), source.media(), name) for name in names]
    # A model of both media takes what the others leave.
    for source, reads, name in sorted(found, key=lambda entry: len(entry[1])):
        if not (free := [m for m in reads if m in needed and m not in sources]):
            raise HoldfastError(
                f"The encoder {name!r} reads {' and '.join(reads) or 'neither text nor images'}, "
                "and no such column is left for it. Name one encoder for --text, and one for "
                "--image."
            )
        sources |= dict.fromkeys(free, source)
    if image and "image" not in sources:
        sources["image"] = Source.find(DEFAULT_FOR_IMAGES)
    return sources


def _vectors(
    column: pd.Series, medium: Medium, source: Source, runner: Runner
) -> tuple[Floats, Codes]:
    """Those of the distinct items, and each row's place among them, or -1."""
    items = items_of(column, medium, reads_na=source.recipe is None)
    of_row, distinct = pd.factorize(pd.Series([item or None for item in items], dtype=object))
    try:
        return embed(list(distinct), source, medium, runner), of_row
    except UnreadableImage as error:
        raise HoldfastError(
            f"Cannot read the image {error.path!r}, in {place(column, items.index(error.path))} "
            f"of {column.name!r}: {error.reason}."
        ) from error
