import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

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


def with_infinities(path):
    values = GREY.astype(np.float32)
    values[0, 0], values[-1, -1], values[0, 1], values[-1, -2] = -np.inf, np.inf, 0, 255
    Image.fromarray(values).save(path)


def test_an_infinite_pixel_is_the_brightest_and_flattens_no_other(tmp_path):
    with_infinities(tmp_path / "t.tif")
    found = np.asarray(read_image(str(tmp_path / "t.tif")))[..., 0]
    assert (found[0, 0], found[-1, -1], found[1:3].tolist()) == (0, 255, GREY[1:3].tolist())


def test_twelve_bits_of_colour_are_stretched(tmp_path):
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    row = np.repeat([0, 0x500, 0xFFF], 3).astype(">u2").tobytes()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 1, 16, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(b"\0" + row)) + chunk(b"IEND", b"")
    (tmp_path / "t.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)
    assert np.asarray(read_image(str(tmp_path / "t.png")))[0, :, 0].tolist() == [0, 85, 255]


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


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_turned_as_pillow_turns_it(tmp_path, orientation, suffix):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(GREY).save(path := tmp_path / f"t.{suffix}", exif=exif)
    with Image.open(path) as image:
        expected = ImageOps.exif_transpose(image).convert("RGB")
    np.testing.assert_array_equal(read_image(str(path)), expected)


def test_an_odd_exif_tag_is_passed_over(tmp_path):
    tags = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray(GREY).save(tmp_path / "t.jpg", exif=exif)
    assert read_image(str(tmp_path / "t.jpg")).size == (4, 6)
