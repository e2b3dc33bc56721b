import numpy as np
import pytest
from PIL import Image

from holdfast import HoldfastError
from holdfast.features.pretrained import pictures
from holdfast.features.pretrained.pictures import read_image

GREY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 11
GREY[-1, -1] = 255


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


def see_through(path):
    """Black ink on nothing, as drawing programs save it."""
    Image.fromarray(np.dstack([0 * GREY] * 3 + [255 - GREY])).save(path)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("grey.png", Image.fromarray(GREY).save),
        ("rgb.bmp", Image.fromarray(GREY).convert("RGB").save),
        ("palette.gif", Image.fromarray(GREY).save),
        ("cmyk.tif", Image.fromarray(GREY).convert("CMYK").save),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 16).save),
        ("float.tif", Image.fromarray(GREY.astype(np.float32) / 255).save),
        ("rotated.png", rotated),
        ("alpha.png", see_through),
    ],
)
def test_every_kind_of_file_gives_the_same_picture(tmp_path, name, save):
    save(tmp_path / name)
    np.testing.assert_array_equal(read_image(str(tmp_path / name)), np.dstack([GREY] * 3))


def test_an_image_past_the_limit_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    Image.fromarray(GREY).save(path := tmp_path / "large.png")
    path.write_bytes(path.read_bytes()[:45])
    monkeypatch.setattr(pictures, "MAX_PIXELS", 20)
    with pytest.raises(HoldfastError, match="which is the limit"):
        read_image(str(path))
