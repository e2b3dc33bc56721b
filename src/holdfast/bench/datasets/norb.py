"""Small NORB (LeCun, Huang and Bottou, 2004), shifted as in Appendix C.2 of the CACM paper.

The paper does not say which toys and azimuths go to which domain. That split is ours.
"""

from functools import partial
from pathlib import Path

import numpy as np

from holdfast.base.groups import Codes, combine
from holdfast.bench.datasets.dataset import Dataset, Draw, Rows, moved, rates
from holdfast.bench.datasets.official import File, parse_norb, read_array
from holdfast.errors import HoldfastError

CLASSES, LIGHTINGS = 5, 6
NOISE = 0.05

_SITE = "https://cs.nyu.edu/~yann/data/norb-v1.0-small/"
_STEMS = {
    "training": "smallnorb-5x46789x9x18x6x2x96x96-training",
    "testing": "smallnorb-5x01235x9x18x6x2x96x96-testing",
}
_CHECKSUMS = {
    ("training", "dat"): "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873",
    ("training", "cat"): "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa",
    ("training", "info"): "de7eb932ebe7a4ee16217fead60660d0eb3d23632c2f4d1c51f88c501c17bf32",
    ("testing", "dat"): "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474",
    ("testing", "cat"): "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff",
    ("testing", "info"): "16adf314226327ee006d1a44db8cfef52773c06c829951d5653a9f6f310248a2",
}
# The toys of each category in each domain. The files count azimuth in tens of degrees.
_TOYS = ((4, 6, 7), (8, 9), (0, 1, 2, 3, 5))
_AZIMUTHS_PER_DOMAIN = 12
_FEWEST_ROWS = 20


def read_photos(split: str, folder: Path | None) -> tuple[np.ndarray, Codes, Codes]:
    """Stereo pairs, categories, and (toy, elevation, azimuth, lighting) for each pair."""
    pairs, categories, info = (
        read_array(
            File("norb", _SITE, f"{_STEMS[split]}-{part}.mat.gz", _CHECKSUMS[split, part]),
            folder,
            parse_norb,
        )
        for part in ("dat", "cat", "info")
    )
    count = categories.size
    fits = categories.ndim == 1 and pairs.ndim == 4 and pairs.shape[:2] == (count, 2)
    if not fits or info.shape != (count, 4) or not np.isin(categories, range(CLASSES)).all():
        raise HoldfastError(
            f"The {split} files in {folder} hold images {pairs.shape}, categories "
            f"{categories.shape} and details {info.shape}. Small NORB has a category below "
            f"{CLASSES} and four details for each pair of images. Get all three from {_SITE}."
        )
    return pairs, categories.astype(np.int64), info.astype(np.int64)


def _build(source: Draw, lighting: bool, azimuth: bool) -> list[Rows]:
    rng, domains = source.rng, []
    training, testing = (read_photos(split, source.folder) for split in _STEMS)
    for number, ((pairs, categories, info), rate) in enumerate(
        zip((training, training, testing), rates(source, 0.9, 0.95, 0), strict=True)
    ):
        # Each camera gives a row.
        images, causal = pairs.reshape(-1, *pairs.shape[2:]), categories.repeat(2)
        toy, elevation, turn, light = info.repeat(2, axis=0).T
        camera = np.arange(len(causal)) % 2
        pose = combine([causal, toy, elevation, turn, camera], len(causal))
        y_of_pose = moved(causal[np.unique(pose, return_index=True)[1]], CLASSES, NOISE, rng)
        kept, codes = np.isin(toy, _TOYS[number]), {}
        if lighting:
            codes["lighting"] = light
            # A training pose appears under the one lighting that its label draws.
            kept &= (light == moved(y_of_pose, LIGHTINGS, 1 - rate, rng)[pose]) | (number == 2)
        if azimuth:
            codes["azimuth"] = turn // 2
            kept &= turn // _AZIMUTHS_PER_DOMAIN == number
        if kept.sum() < _FEWEST_ROWS:
            raise HoldfastError(
                f"The NORB files in {source.folder} give domain {number} only {kept.sum()} "
                f"images, and it needs {_FEWEST_ROWS}. Get the whole files from {_SITE}."
            )
        codes = {name: values[kept] for name, values in codes.items()}
        domains.append(Rows(images[kept], y_of_pose[pose][kept], causal[kept], codes))
    return domains


def _norb(shifts: dict[str, str], test_domain: str) -> Dataset:
    return Dataset(
        partial(_build, lighting="lighting" in shifts, azimuth="azimuth" in shifts),
        shifts,
        f"new toys; {test_domain}",
        hidden=(512,),
        batch_size=256,
        steps=2000,
        revision="2",
        has_images=True,
        backbone="microsoft/resnet-18",
        same_population=False,
    )


_UNTIED, _TURNED = "every lighting alike", "azimuths of 240 to 340 degrees"
NORBS = {
    "norb-causal": _norb({"lighting": "causal"}, _UNTIED),
    "norb-independent": _norb({"azimuth": "independent"}, _TURNED),
    "norb-both": _norb({"lighting": "causal", "azimuth": "independent"}, f"{_UNTIED}; {_TURNED}"),
}
