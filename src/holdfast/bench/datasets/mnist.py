"""The datasets that are made of MNIST (LeCun, Cortes and Burges).

Coloured and rotated digits are as in Appendix C.2 of the CACM paper. Odds and evens, a printed
digit beside a handwritten one of the same parity, is our own design.
"""

from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from holdfast.base.groups import Codes, Floats
from holdfast.bench.datasets.causes import Splits, generated, multi_cause
from holdfast.bench.datasets.dataset import Dataset, Draw, Rows, moved, rates
from holdfast.bench.datasets.official import File, parse_idx, read_array
from holdfast.errors import HoldfastError

NOISE = 0.25
ANGLES = (15, 60, 90)

_SITE = "https://storage.googleapis.com/cvdf-datasets/mnist/"
_CHECKSUMS = {
    "train-images-idx3": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
_SIDE = 14
_FEWEST_IMAGES = 100

ROWS = (2000, 1000, 2000)

_DIGIT_SIDE, _FONT_SIZE = 28, 26
# Of a handwritten digit, in degrees and in pixels.
_MOST_TURN, _MOST_OFFSET = 40, 3


def read_digits(split: str, folder: Path | None) -> tuple[np.ndarray, Codes]:
    """The images and digits of "train" or "t10k"."""
    images, digits = (
        read_array(File("mnist", _SITE, f"{stem}-ubyte.gz", _CHECKSUMS[stem]), folder, parse_idx)
        for stem in (f"{split}-images-idx3", f"{split}-labels-idx1")
    )
    if digits.ndim != 1 or images.shape != (len(digits), 28, 28) or len(digits) < _FEWEST_IMAGES:
        raise HoldfastError(
            f"The {split} files in {folder} hold images {images.shape} and labels {digits.shape}. "
            f"MNIST has one label for each 28 by 28 image, and {_FEWEST_IMAGES} or more are "
            f"needed. Get both files from {_SITE}."
        )
    return images, digits.astype(np.int64)


def rotated(pixels: Floats, angle: float, bilinear: bool = True) -> Floats:
    """Anticlockwise. It is linear in the pixels, so all images take one product."""
    basis = np.eye(_SIDE**2, dtype=np.float32).reshape(-1, _SIDE, _SIDE)
    order = int(bilinear)
    turned = ndimage.rotate(basis, angle, (1, 2), reshape=False, order=order, mode="grid-constant")
    return pixels @ turned.reshape(_SIDE**2, -1)


def _build(source: Draw, colour: bool, rotation: bool) -> list[Rows]:
    rng, (images, digits) = source.rng, read_digits("train", source.folder)
    # Of 60,000 digits, each training domain gets 25,000, and the rest are the oracle's.
    *halves, spare = np.split(rng.permutation(len(digits)), np.array([5, 10]) * len(digits) // 12)
    test_images, test_digits = read_digits("t10k", source.folder)
    parts = [(images[half], digits[half]) for half in halves]
    parts.append((np.vstack([images[spare], test_images]), np.hstack([digits[spare], test_digits])))
    domains = []
    for number, ((images, digits), rate) in enumerate(
        zip(parts, rates(source, 0.9, 0.8, 0.1), strict=True)
    ):
        pixels = images[:, ::2, ::2].reshape(len(images), -1) / np.float32(255)
        causal = (digits < 5).astype(np.int64)
        y, codes = moved(causal, 2, NOISE, rng), {}
        if colour:
            codes["color"] = moved(y, 2, 1 - rate, rng)
        if rotation:
            codes["rotation"] = np.full(len(y), number)
            pixels = rotated(pixels, ANGLES[number], bilinear=not colour)
        if colour:
            pixels = np.hstack([pixels * (codes["color"] == hue)[:, None] for hue in (0, 1)])
        domains.append(Rows(pixels, y, causal, codes))
    *training, test = domains
    return [*training, test._replace(validates=np.arange(len(test.y)) < len(spare))]


def _mnist(shifts: dict[str, str], test_domain: str) -> Dataset:
    return Dataset(
        partial(_build, colour="color" in shifts, rotation="rotation" in shifts),
        shifts,
        test_domain,
        hidden=(390, 390),
        batch_size=128,
        steps=5000,
        revision="2",
        xavier=True,
        fixed={"weight_decay": 0.0},
    )


_REVERSED, _TURNED = "colour follows the label in 10% of rows", "rotated by 90 degrees"
MNISTS = {
    "mnist-causal": _mnist({"color": "causal"}, _REVERSED),
    "mnist-independent": _mnist({"rotation": "independent"}, _TURNED),
    "mnist-both": _mnist({"color": "causal", "rotation": "independent"}, f"{_REVERSED}; {_TURNED}"),
}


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
    panel, font = (
        Image.new("L", (_DIGIT_SIDE, _DIGIT_SIDE), "white"),
        ImageFont.load_default(_FONT_SIZE),
    )
    ImageDraw.Draw(panel).text(
        (_DIGIT_SIDE / 2, _DIGIT_SIDE / 2), str(digit), "black", font, anchor="mm"
    )
    return np.asarray(panel)


ODDS_EVENS = multi_cause(
    _draw, ("printed", "handwritten"), ("even", "odd"), hidden=(64,), steps=1000, has_images=True
)
