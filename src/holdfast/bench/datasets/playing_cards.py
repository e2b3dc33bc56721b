"""Playing cards: the corner index and the pips each give the rank. Our own design."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from holdfast.base.groups import Codes
from holdfast.bench.datasets.causes import Splits, generated, multi_cause
from holdfast.bench.datasets.dataset import Draw
from holdfast.bench.datasets.official import find
from holdfast.errors import HoldfastError

RANKS = ("ace", *map(str, range(2, 11)))
SUITS = ("clubs", "diamonds", "hearts", "spades")
ROWS = (4000, 1000, 2000)
HEIGHT, WIDTH = 56, 40

_HOME = "the png folder of https://github.com/hayeah/playing-cards-assets"
# In pixels of a face, as width and height: the face, and a corner that holds the rank.
_FACE, _CORNER = (222, 323), (46, 44)
_MARGIN = 8
_INDEX_SCALE, _PIP_SCALE = 1.8, 0.65
# Drawn at this multiple of the final size and then averaged, as a camera would.
_FINE = 2
_MOST_TURN = np.radians(10)


def read_face(rank: str, suit: str, folder: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """The ink of the two indices, and that of the pips, each from 0 to 1 as [height, width]."""
    path = find([f"{rank}_of_{suit}.png"], folder, "playing_cards", _HOME)
    try:
        with Image.open(path) as file:
            face = file.convert("RGBA").resize(_FACE)
    except (OSError, ValueError) as error:
        raise HoldfastError(f"Cannot read {path}: {error}. Get it again from {_HOME}.") from error
    paper = Image.alpha_composite(Image.new("RGBA", _FACE, "white"), face)
    ink = 1 - np.asarray(paper.convert("L"), dtype=np.float32) / 255
    corners = np.zeros(ink.shape, dtype=bool)
    corners[: _CORNER[1], : _CORNER[0]] = corners[-_CORNER[1] :, -_CORNER[0] :] = True
    # A pip may reach into a corner, so an index is the marks that lie wholly in one.
    marks = ndimage.label(ink > 0.02)[0]
    index = (marks > 0) & ~np.isin(marks, marks[~corners])
    if not index.any():
        raise HoldfastError(f"{path} has no index in its corners. Use the faces from {_HOME}.")
    return ink * index, ink * ~index


def _draw(source: Draw) -> Splits:
    rng = source.rng
    layers = np.array(
        [[_layers(*read_face(rank, suit, source.folder)) for suit in SUITS] for rank in RANKS]
    )

    def pictures(split: int, y: Codes, causes: np.ndarray) -> np.ndarray:
        faces = zip(y, rng.integers(len(SUITS), size=len(y)), causes, strict=True)
        return np.stack([_photo(_card(layers[r, s], shown, rng), rng) for r, s, shown in faces])

    return generated(source, len(RANKS), ROWS, pictures)


def _layers(index: np.ndarray, pips: np.ndarray) -> np.ndarray:
    """[causes, ink and cover, height, width], with a margin, near the size that is drawn.

    The layout is that of a large-index deck, or the rank would be too small to read.
    """
    layers = np.zeros((2, 2, *index.shape), dtype=np.float32)
    corner = _scaled(index[: _CORNER[1], : _CORNER[0]], _INDEX_SCALE)
    for side in (layers[0], layers[0, :, ::-1, ::-1]):
        side[:, : len(corner), : corner.shape[1]] = corner, np.ones_like(corner)
    middle = _scaled(pips, _PIP_SCALE)
    top, left = (np.subtract(pips.shape, middle.shape)) // 2
    place = layers[1, :, top : top + len(middle), left : left + middle.shape[1]]
    place[:] = middle, np.ones_like(middle)
    layers[1, 1] *= 1 - layers[0, 1]
    return np.array([[_scaled(np.pad(part, _MARGIN), 1 / 3) for part in cause] for cause in layers])


def _scaled(layer: np.ndarray, factor: float) -> np.ndarray:
    height, width = (round(factor * side) for side in layer.shape)
    return np.asarray(Image.fromarray(layer).resize((width, height), Image.Resampling.BILINEAR))


def _card(layers: np.ndarray, shown: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Brightness from 0 to 1. An absent cause leaves no ink, and a grey sticker is in its place."""
    card = np.ones(layers.shape[2:], dtype=np.float32)
    for (ink, cover), present in zip(layers, shown, strict=True):
        card *= 1 - (ink if present else rng.uniform(0, 0.7) * cover)
    return card


def _photo(card: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The card in a random pose and light, on a random background, as bytes."""
    size = np.array([WIDTH, HEIGHT]) * _FINE
    turn, zoom = rng.uniform(-_MOST_TURN, _MOST_TURN), rng.uniform(0.82, 0.92) * size[1] / len(card)
    to_card = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) / zoom
    centre = size / 2 + rng.uniform(-1.5, 1.5, 2) * _FINE
    shift = np.array(card.shape[::-1]) / 2 - to_card @ centre
    affine = Image.Transform.AFFINE, np.column_stack([to_card, shift]).ravel().tolist()
    posed, outline = (
        np.asarray(
            Image.fromarray(layer)
            .transform(tuple(size), *affine, Image.Resampling.BILINEAR)
            .reduce(_FINE)
        )
        for layer in (card, np.ones_like(card))
    )
    background, light = _smooth(rng.uniform(0, 0.8, (6, 5))), _smooth(rng.uniform(0.6, 1, (2, 2)))
    photo = (posed + (1 - outline) * background) * light + rng.normal(0, 0.02, posed.shape)
    return (255 * photo.clip(0, 1)).astype(np.uint8)


def _smooth(knots: np.ndarray) -> np.ndarray:
    coarse = Image.fromarray(knots.astype(np.float32))
    return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR))


PLAYING_CARDS = multi_cause(
    _draw, ("index", "pips"), RANKS, hidden=(64,), steps=800, has_images=True
)
