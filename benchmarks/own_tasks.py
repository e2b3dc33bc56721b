"""Tasks with image files, a continuous attribute, hundreds of values, and a numeric label."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import expit
from tasks import adult

SIDE = 56


def mnist(data: Path) -> tuple[np.ndarray, np.ndarray]:
    def idx(name, header):
        raw = gzip.decompress((data / "mnist" / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header)

    return idx("images-idx3", 16).reshape(-1, 28, 28), idx("labels-idx1", 8)


def digit_files(data: Path, folder: Path, rows: int, tie: float, rng, half: int) -> pd.DataFrame:
    """Is the digit under 5? It is white, on blotches of green or blue. Halves share no digit."""
    images, digits = mnist(data)
    picked = 2 * rng.permutation(len(digits) // 2)[:rows] + half
    small = digits[picked] < 5
    green = small == (rng.random(rows) < tie)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{half}-{number}.png" for number in range(rows)]
    for path, digit, is_green in zip(paths, images[picked], green, strict=True):
        shade = rng.normal((40, 130, 50) if is_green else (40, 70, 150), 25, (4, 4, 3)).clip(0, 255)
        picture = Image.fromarray(shade.astype(np.uint8)).resize((SIDE, SIDE))
        picture.paste("white", mask=Image.fromarray(digit).resize((SIDE, SIDE)))
        picture.save(path)
    background = np.where(green, "green", "blue")
    return pd.DataFrame({"file": list(map(str, paths)), "background": background, "small": small})


def by_selection(table: pd.DataFrame, agreement: pd.Series, rows: int, rng):
    """Half of the table is kept by the chance expit(agreement), and the other by the reverse."""
    training = rng.random(len(table)) < 0.5
    kept = rng.random(len(table)) < expit(np.where(training, agreement, -agreement))
    return table[training & kept].sample(frac=1, random_state=rng).head(rows), table[
        ~training & kept
    ]


def _even_classes(table, rng):
    return table.groupby("income").sample(table.income.value_counts().min(), random_state=rng)


def _standard(column):
    rank = column.rank(pct=True)
    return (rank - rank.mean()) / rank.std()


def adult_age(data: Path, rng):
    """In training, the old tend to be kept if they earn much and the young if they earn little."""
    table = _even_classes(adult(data), rng)
    sign = np.where(table.income == ">50K", 1, -1)
    return by_selection(table, 1.5 * sign * _standard(table.age), 6000, rng)


def adult_numeric(data: Path, rng, strength: float):
    """In training, men tend to be kept if they are old, and women if they are young."""
    table = adult(data)
    table = table.groupby("sex").sample(table.sex.value_counts().min(), random_state=rng)
    sign = np.where(table.sex == "Male", 1, -1)
    return by_selection(table, strength * sign * _standard(table.age), 8000, rng)


def clinics(rng, values: int = 500):
    """Each clinic has a machine that shows in three columns, and that goes with its usual class."""
    machine = rng.integers(2, size=values)

    def rows(count, tie):
        clinic = rng.integers(values, size=count)
        y = np.where(rng.random(count) < tie, machine[clinic], 1 - machine[clinic])
        x = rng.normal(size=(count, 8)) + np.outer(y, [1, 1, 1, 0, 0, 0, 0, 0])
        x[:, 3:6] += 2 * machine[clinic, None]
        return pd.DataFrame(x).add_prefix("x").assign(clinic=[f"c{n}" for n in clinic], y=y)

    return rows(5000, 0.9), rows(5000, 0.1)
