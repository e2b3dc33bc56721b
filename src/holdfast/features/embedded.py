"""A column of texts or image paths as a pretrained encoder's vectors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError, listing, warn
from holdfast.features.pretrained.embedding import Runner, embed
from holdfast.features.pretrained.pictures import UnreadableImage, pixels, survey
from holdfast.features.pretrained.source import DEFAULT_FOR_IMAGES, Medium, Source
from holdfast.features.text import Pieces, Vocabulary, as_texts
from holdfast.features.views import Matrix
from holdfast.tables.cells import place, spelling

# The mean squared length of a vector: that of so many standardised columns.
_ENERGY = 64
# Words are spread thinly over their features, so they need a greater length for the same say.
_LENGTH_OF_WORDS, _ROWS_FOR_WORDS = 20, 50_000


@dataclass(frozen=True, eq=False)
class Scaling:
    """Centred, and scaled as a whole so that the geometry stays."""

    centre: np.ndarray
    scale: float

    @classmethod
    def fit(cls, vectors: Floats) -> "Scaling":
        energy = vectors.var(axis=0, dtype=float).sum()
        return cls(vectors.mean(axis=0), float(energy / _ENERGY) ** 0.5 or 1.0)

    def rows(self, vectors: Floats, of_row: Codes) -> Floats:
        """A blank is all 0."""
        found = np.zeros((len(of_row), len(self.centre)), np.float32)
        if len(vectors):
            found[of_row >= 0] = ((vectors - self.centre) / self.scale)[of_row[of_row >= 0]]
        return found


@dataclass(frozen=True, eq=False)
class Embedded:
    """Some rows of an embedded column."""

    vectors: Floats
    second: Matrix

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | Codes) -> "Embedded":
        return Embedded(self.vectors[rows], self.second[rows])


@dataclass(frozen=True, eq=False)
class EmbeddedColumn:
    name: str
    medium: Medium
    source: Source
    # The `Scaling` of the vectors.
    centre: np.ndarray
    scale: float
    # The second view: of a text its words, and of a picture its pixels in this shape, or else the
    # source's middle layer.
    words: Vocabulary | None = None
    pixel_shape: tuple[int, int] | None = None
    second: Scaling | None = None
    kind: Literal["embedded"] = "embedded"

    @classmethod
    def fit(
        cls, column: pd.Series, medium: Medium, source: Source, runner: Runner, has_second: bool
    ) -> "EmbeddedColumn":
        name, items, words, shape = str(column.name), items_of(column, medium), None, None
        if len({*items} - {""}) < 2:
            raise HoldfastError(
                f"The {medium} column {name!r} is missing, or the same, in every row."
            )
        if blank := items.count(""):
            warn(
                f"{name!r} is missing in {blank} of {len(column)} rows. They get an average "
                f"{medium}."
            )
        if has_second and medium == "text":
            words = Vocabulary.fit(
                "tokens", Pieces.words(items[:: len(items) // _ROWS_FOR_WORDS + 1])
            )
        elif has_second and not (shape := survey([*filter(None, items)]).shape):
            source = source.with_middle_layer()
        unscaled = cls(name, medium, source, np.empty(0), 1.0, words, shape)
        vectors, second, _ = unscaled._distinct(column, runner)
        own, other = Scaling.fit(vectors), Scaling.fit(second) if second.shape[1] else None
        return replace(unscaled, centre=own.centre, scale=own.scale, second=other)

    @property
    def widths(self) -> tuple[int, int]:
        return len(self.centre), 0

    @property
    def usual_length(self) -> float:
        """That of a vector as the encoder gives it."""
        return float(self.centre @ self.centre + _ENERGY * self.scale**2) ** 0.5

    @property
    def second_width(self) -> int:
        if self.words is not None:
            return len(self.words.terms)
        return 0 if self.second is None else len(self.second.centre)

    def read(self, column: pd.Series, runner: Runner) -> Embedded:
        vectors, second, of_row = self._distinct(column, runner)
        vectors = Scaling(self.centre, self.scale).rows(vectors, of_row)
        if self.words is not None:
            counted = self.words.encode(Pieces.words(items_of(column, self.medium)))
            return Embedded(vectors, sparse.csr_array(_LENGTH_OF_WORDS * counted, dtype=np.float32))
        return Embedded(
            vectors, self.second.rows(second, of_row) if self.second else vectors[:, :0]
        )

    def encode(self, rows: Embedded) -> tuple[Floats, Floats]:
        return rows.vectors, rows.vectors[:, :0]

    def raw(self, rows: Embedded) -> Floats:
        return rows.vectors

    def _distinct(self, column: pd.Series, runner: Runner) -> tuple[Floats, Floats, Codes]:
        """The vector and the second one of each distinct item, and each row's place, or -1."""
        items, source = items_of(column, self.medium, reads_na=self.source.rules == 1), self.source
        of_row, found = pd.factorize(pd.Series([item or None for item in items], dtype=object))
        try:
            vectors = embed(list(found), source, self.medium, runner)
            vectors, second = np.split(vectors, [vectors.shape[1] - source.middle_width], axis=1)
            if self.pixel_shape is not None:
                second = np.array([pixels(path, self.pixel_shape, source.levels) for path in found])
        except UnreadableImage as error:
            raise HoldfastError(
                f"Cannot read the image {error.path!r}, in "
                f"{place(column, items.index(error.path))} of {column.name!r}: {error.reason}."
            ) from error
        return vectors, second, of_row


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
            "--image."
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
