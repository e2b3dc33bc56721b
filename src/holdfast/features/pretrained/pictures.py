"""Image files as upright RGB."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from holdfast.errors import HoldfastError

MAX_PIXELS = 150_000_000

# A JPEG decodes several times faster at a reduced size, and encoders need no more than this.
_ENOUGH = (1024, 1024)
_LONGEST_RATIO = 20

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


class UnreadableImage(HoldfastError):
    def __init__(self, path: str, reason: object) -> None:
        super().__init__(f"Cannot read the image {path!r}: {reason}.")
        self.path, self.reason = path, reason


def read_bytes(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise UnreadableImage(path, f"{reason}. Correct the path, or leave the row out") from error


def read_image(path: str, stretches_colour: bool = True) -> Image.Image:
    """Models of format 1 stretch only grey images of 16 bits."""
    try:
        with Image.open(path) as file:
            too_large = file.width * file.height > MAX_PIXELS
            file.draft("RGB", _ENOUGH)
            # Pillow gives only the upper 8 bits of 16-bit colour, and says so nowhere else.
            is_deep = stretches_colour and any(";16" in str(tile[3]) for tile in file.tile or ())
            image = None if too_large else _rgb(_upright(file), is_deep)
    except Image.DecompressionBombError:
        image = None
    except (OSError, ValueError, SyntaxError) as error:
        found = "it is not an image" if isinstance(error, UnidentifiedImageError) else error
        raise UnreadableImage(
            path, f"{found}. Save it as PNG or JPEG, or leave the row out"
        ) from error
    if image is None:
        raise UnreadableImage(path, _TOO_LARGE)
    # Encoders enlarge the short side, which would make a thin strip enormous.
    longest = _LONGEST_RATIO * min(image.size)
    return image.resize((min(image.width, longest), min(image.height, longest)))


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` writes all tags out again, and fails on an odd one."""
    # Loading a TIFF turns it, and takes the tag away.
    image.load()
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image.copy() if turn is None else image.transpose(Image.Transpose[turn])


def _rgb(image: Image.Image, is_deep: bool) -> Image.Image:
    # Pillow would clip 16-bit and float values at 255.
    if image.mode.startswith(("I", "F")) or (is_deep and image.mode == "RGB"):
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=np.inf, neginf=-np.inf)
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
        values = (values.clip(low, high) - low) * (255 / (high - low or 1))
        image = Image.fromarray(values.round().astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
