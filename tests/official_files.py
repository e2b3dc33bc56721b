"""Small files in the official formats of MNIST and NORB, written from their specifications."""

import gzip
import struct
from itertools import product

import numpy as np


def idx(array):
    return struct.pack(f">4B{array.ndim}i", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def norb_matrix(array):
    magic = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
    sizes = [*array.shape, 1, 1][: max(array.ndim, 3)]
    return struct.pack(f"<{len(sizes) + 2}i", magic, array.ndim, *sizes) + array.tobytes()


def write_mnist(folder, rows=4000):
    """Digit d is a bright row of pixels at height 2d + 4."""
    folder.mkdir(parents=True, exist_ok=True)
    for split in ("train", "t10k"):
        digits = (np.arange(rows) % 10).astype(np.uint8)
        images = np.zeros((rows, 28, 28), np.uint8)
        images[np.arange(rows), 2 * digits + 4, 4:20] = 255
        (folder / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images), 1))
        (folder / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(digits), 1))
    return folder


def write_norb(folder, elevations=range(9), azimuths=range(0, 36, 2), side=4):
    """A category is a width of stripes. The first pixel gives the toy away."""
    folder.mkdir(parents=True, exist_ok=True)
    for split, toys in (("training", "46789"), ("testing", "01235")):
        photos = np.array(
            [*product(range(5), map(int, toys), elevations, azimuths, range(6))], "<i4"
        )
        stripes = np.arange(side) // 2 ** photos[:, :1] % 2
        rows = (150 * stripes + 10 * photos[:, 4:]).astype(np.uint8)
        pairs = np.broadcast_to(rows[:, None, None], (len(rows), 2, side, side)).copy()
        pairs[:, :, 0, 0] = photos[:, 1:2]
        for part, array in (("dat", pairs), ("cat", photos[:, 0]), ("info", photos[:, 1:])):
            name = f"smallnorb-5x{toys}x9x18x6x2x96x96-{split}-{part}.mat.gz"
            (folder / name).write_bytes(gzip.compress(norb_matrix(array), 1))
    return folder
