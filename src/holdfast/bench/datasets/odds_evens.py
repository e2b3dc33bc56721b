"""Odds and evens: a printed digit beside a handwritten one of the same parity. Our own design."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from holdfast.base.groups import Codes
from holdfast.bench.datasets.causes import Splits, generated, multi_cause
from holdfast.bench.datasets.dataset import Draw
from holdfast.bench.datasets.mnist import read_digits
from holdfast.errors import HoldfastError

ROWS = (2000, 1000, 2000)

_SIDE, _FONT_SIZE = 28, 26
# Of a handwritten digit, in degrees and in pixels.
_MOST_TURN, _MOST_OFFSET = 40, 3


def _draw(source: Draw) -> Splits:
    rng, glyphs = source.rng, np.stack([_printed(digit) for digit in range(10)])
    (images, digits), test = (read_digits(split, source.folder) for split in ("train", "t10k"))
    halves = np.array_split(rng.permutation(len(digits)), 2)
    pools = [*((images[half], digits[half]) for half in halves), test]

    def pictures(split: int, y: Codes, causes: np.ndarray) -> np.ndarray:
        printed = glyphs[2 * rng.integers(5, size=len(y)) + y]
        written = [_posed(image, rng) for image in _handwritten(*pools[split], y, source)]
        panels = np.stack([printed, written], axis=1)
        panels[~causes] = 0
        swapped = rng.random(len(y)) < 0.5
        panels[swapped] = panels[swapped, ::-1]
        return np.concatenate([panels[:, 0], panels[:, 1]], axis=2)

    return generated(source, 2, ROWS, pictures)


def _handwritten(images: np.ndarray, digits: Codes, y: Codes, source: Draw) -> np.ndarray:
    chosen = np.empty(len(y), dtype=np.int64)
    for parity in (0, 1):
        pool, wanted = np.flatnonzero(digits % 2 == parity), y == parity
        if len(pool) < wanted.sum():
            raise HoldfastError(
                f"The MNIST files in {source.folder} have too few digits for odds-evens, which "
                f"needs {2 * ROWS[0]} and more. Use the whole files, or leave out --data."
            )
        chosen[wanted] = source.rng.choice(pool, wanted.sum(), replace=False)
    return images[chosen]


def _posed(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    turn, (right, down) = rng.uniform(-1, 1) * _MOST_TURN, rng.uniform(-1, 1, 2) * _MOST_OFFSET
    smooth = Image.Resampling.BILINEAR
    return np.asarray(Image.fromarray(image).rotate(turn, smooth, translate=(right, down)))


def _printed(digit: int) -> np.ndarray:
    """Black on white, in the font that comes with Pillow."""
    panel, font = Image.new("L", (_SIDE, _SIDE), "white"), ImageFont.load_default(_FONT_SIZE)
    ImageDraw.Draw(panel).text((_SIDE / 2, _SIDE / 2), str(digit), "black", font, anchor="mm")
    return np.asarray(panel)


ODDS_EVENS = multi_cause(
    _draw, ("printed", "handwritten"), ("even", "odd"), hidden=(64,), steps=1000, has_images=True
)
