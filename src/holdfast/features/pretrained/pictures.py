"""Image files as upright RGB, and as the tiles or the pixels that a model reads."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from holdfast.errors import HoldfastError

MAX_PIXELS = 150_000_000

# A JPEG decodes several times faster at a reduced size, and encoders need no more than this.
_ENOUGH = (1024, 1024)
_LONGEST_RATIO, _ASPECT_OF_A_TILE = 20, 1.4
_SURVEYED, _OUTLYING = 100, 0.001
_SMALL_SIDE, _PIXELS_IN_A_SIDE = 64, 28

# By EXIF orientation.
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}
_TOO_LARGE = f"it has over {MAX_PIXELS:,} pixels, which is the limit. Shrink it"


Levels = tuple[float, float]


class Survey(NamedTuple):
    # The range of the images that have over 8 bits, if any do.
    levels: Levels | None
    # Where all are small: the side and the channels at which to read their pixels.
    shape: tuple[int, int] | None


class UnreadableImage(HoldfastError):
    def __init__(self, path: str, reason: object) -> None:
        super().__init__(f"Cannot read the image {path!r}: {reason}.")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """So that it comes back whole from a worker in another process."""
        return UnreadableImage, (self.path, str(self.reason))


def read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise UnreadableImage(path, f"{reason}. Correct the path, or leave the row out") from error


def read_image(path: str, levels: Levels | None = None, rules: int = 3) -> Image.Image:
    """A 16-bit or float image is black and white at `levels`, or else at its own extremes."""
    image, values = _opened(path)
    # Format 1 took the upper 8 bits of 16-bit colour as they were.
    if values is not None and (rules > 1 or image.mode != "RGB"):
        finite = values[np.isfinite(values)]
        low, high = levels or ((finite.min(), finite.max()) if finite.size else (0, 0))
        values = (values.clip(low, high) - low) * (255 / (high - low or 1))
        image = Image.fromarray(values.round().astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    # Encoders enlarge the short side, which would make a thin strip enormous.
    longest = _LONGEST_RATIO * min(image.size)
    return image.convert("RGB").resize((min(image.width, longest), min(image.height, longest)))


def survey(paths: Sequence[str]) -> Survey:
    """From a sample of a column's files. Reading the column will name any that is faulty."""
    ends, sides, has_colour = [], [], False
    for path in paths[:: len(paths) // _SURVEYED + 1]:
        with suppress(UnreadableImage):
            image, values = _opened(path)
            sides.append(max(image.size))
            has_colour |= Image.getmodebase(image.mode) != "L"
            if values is not None and (finite := values[np.isfinite(values)]).size:
                # A few hot pixels must not flatten all the rest.
                ends += np.quantile(finite, [_OUTLYING, 1 - _OUTLYING], method="nearest").tolist()
    levels = (min(ends), max(ends)) if ends and min(ends) < max(ends) else None
    is_small = bool(sides) and max(sides) <= _SMALL_SIDE
    shape = (min(max(sides), _PIXELS_IN_A_SIDE), 3 if has_colour else 1) if is_small else None
    return Survey(levels, shape)


def pixels(path: str, shape: tuple[int, int], levels: Levels | None) -> np.ndarray:
    """From 0 to 1, for a `shape` of a side and a number of channels."""
    side, channels = shape
    image = read_image(path, levels).convert("RGB" if channels == 3 else "L").resize((side, side))
    return np.asarray(image, np.float32).ravel() / 255


def tiles(image: Image.Image) -> list[Image.Image]:
    """A long picture in parts that are roughly square."""
    (width, height), parts = (
        image.size,
        round(max(image.size) / min(image.size) / _ASPECT_OF_A_TILE),
    )
    cuts = np.linspace(0, max(image.size), max(parts, 1) + 1).round().astype(int).tolist()
    boxes = ((a, 0, b, height) if width > height else (0, a, width, b) for a, b in pairwise(cuts))
    return [image.crop(box) for box in boxes]


def _opened(path: str) -> tuple[Image.Image, np.ndarray | None]:
    """With its values, if they have over 8 bits. Pillow would clip those at 255."""
    try:
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            file.draft("RGB", _ENOUGH)
            # Pillow gives only the upper 8 bits of 16-bit colour, and says so nowhere else.
            is_cut = file.mode == "RGB" and any(";16" in str(tile[3]) for tile in file.tile or ())
            image = _upright(file)
    except Image.DecompressionBombError:
        raise UnreadableImage(path, _TOO_LARGE) from None
    except (OSError, ValueError, SyntaxError) as error:
        found = "it is not an image" if isinstance(error, UnidentifiedImageError) else error
        raise UnreadableImage(
            path, f"{found}. Save it as PNG or JPEG, or leave the row out"
        ) from error
    if not (is_cut or image.mode.startswith(("I", "F"))):
        return image, None
    values = np.asarray(image, dtype=np.float32) * (256 if is_cut else 1)
    return image, np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` writes all tags out again, and fails on an odd one."""
    # Loading a TIFF turns it, and takes the tag away.
    image.load()
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image.copy() if turn is None else image.transpose(Image.Transpose[turn])
