"""Small files in the official formats of the datasets, written from their specifications."""

import gzip
import io
import json
import struct
import zipfile
from itertools import product

import numpy as np
from PIL import Image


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


def write_hatexplain(path, posts=400):
    """Harmless words in the official layout. One annotator in three always disagrees."""
    targets = [
        ["African"],
        ["Women"],
        ["Homosexual"],
        ["African", "Women"],
        ["Women", "Homosexual"],
    ]
    content = {}
    for number in range(posts):
        label, target = ("hatespeech", "offensive")[number % 2], targets[number % 5]
        verdicts = [(label, target), (label, [*target, "Other"]), ("normal", ["None"])]
        content[f"{number}_gab"] = {
            "post_id": f"{number}_gab",
            "annotators": [
                {"label": name, "annotator_id": who, "target": about}
                for who, (name, about) in enumerate(verdicts)
            ],
            "rationales": [],
            "post_tokens": [("thunder", "drizzle")[number % 2], "over", "field", str(number)],
        }
    path.write_text(json.dumps(content))
    return path


def _photo(number, causes):
    """A cause is a bright colour channel."""
    file, colour = io.BytesIO(), [200 * int(has) + number % 50 for has in [*causes, 0][:3]]
    Image.new("RGB", (20, 24), tuple(colour)).save(file, "JPEG", quality=100)
    return file.getvalue()


def _write_photos(folder, name, photos, zipped):
    if zipped:
        with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
            for file, content in photos.items():
                archive.writestr(f"{name}/{file}", content)
        return
    (folder / name).mkdir()
    for file, content in photos.items():
        (folder / name / file).write_bytes(content)


def write_celeba(folder, images=96, zipped=False):
    folder.mkdir(parents=True, exist_ok=True)
    worn = {f"{n + 1:06}.jpg": (n % 2, n // 2 % 2) for n in range(images)}
    lines = [f"{name} -1 {2 * a - 1:2} {2 * b - 1:2}" for name, (a, b) in worn.items()]
    head = [str(images), "Smiling Wearing_Earrings Wearing_Necklace "]
    (folder / "list_attr_celeba.txt").write_bytes("\r\n".join([*head, *lines, ""]).encode())
    parts = [f"{name} {3 * n // images}\n" for n, name in enumerate(worn)]
    (folder / "list_eval_partition.txt").write_text("".join(parts))
    photos = {name: _photo(n, causes) for n, (name, causes) in enumerate(worn.items())}
    _write_photos(folder, "img_align_celeba", photos, zipped)
    return folder


def write_coco(folder, images=240, zipped=False):
    folder.mkdir(parents=True, exist_ok=True)
    kinds = {27: "backpack", 31: "handbag", 33: "suitcase", 1: "person"}
    shown = {n: [n >> bit & 1 for bit in range(3)] for n in range(images)}
    content = json.dumps(
        {
            "images": [{"id": n, "file_name": f"{n:012}.jpg"} for n in shown],
            "categories": [{"id": code, "name": name} for code, name in kinds.items()],
            "annotations": [
                {"image_id": n, "category_id": code, "bbox": [0, 0, 5, 5]}
                for n, causes in shown.items()
                for code, has in zip(kinds, [*causes, 1], strict=True)
                if has
            ],
        }
    )
    if zipped:
        with zipfile.ZipFile(folder / "annotations_trainval2017.zip", "w") as archive:
            archive.writestr("annotations/instances_train2017.json", content)
    else:
        (folder / "annotations").mkdir()
        (folder / "annotations" / "instances_train2017.json").write_text(content)
    photos = {f"{n:012}.jpg": _photo(n, causes) for n, causes in shown.items()}
    _write_photos(folder, "train2017", photos, zipped)
    return folder
