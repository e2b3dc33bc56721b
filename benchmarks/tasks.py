"""The tasks of the accuracy benchmark.

The three prepared tasks are the headline. The defaults were set on the development tasks below
them, which use other labels, attributes and kinds of signal.
"""

import gzip
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

ADULT_COLUMNS = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)


@dataclass
class Task:
    train: pd.DataFrame
    test: pd.DataFrame
    label: str
    shifts: dict[str, str] = field(default_factory=dict)
    env: str | None = None
    text: list[str] = field(default_factory=list)


def prepared(name: str, label: str, **roles) -> Callable[[Path, np.random.Generator], Task]:
    def build(data, rng):
        train, test = (pd.read_csv(data / "tasks" / name / f"{s}.csv") for s in ("train", "test"))
        return Task(train, test, label, **roles)

    return build


def selected(table, label, attribute, rows, agreement, rng, **roles) -> Task:
    """Subsample so that a two-valued attribute goes with the class, and against it in the test."""
    table = table.sample(frac=1, random_state=rng)
    classes = pd.factorize(table[label], sort=True)[0]
    agrees = classes % 2 == pd.factorize(table[attribute], sort=True)[0]
    cells = table.groupby([classes, agrees])
    rank, size = cells.cumcount(), cells[label].transform("size")
    quota = rows / len(set(classes)) * np.where(agrees, agreement, 1 - agreement)
    spare = (size - quota)[~agrees].min()
    in_test = (rank >= quota) & (rank < quota + min(spare, 1500) * np.where(agrees, 1 / 9, 1))
    return Task(table[rank < quota], table[in_test], label, {attribute: "selected"}, **roles)


def adult(data: Path) -> pd.DataFrame:
    options = {"names": ADULT_COLUMNS.split(), "skipinitialspace": True, "na_values": "?"}
    parts = [
        pd.read_csv(data / "adult" / f"adult.{s}", comment="|", **options) for s in ("data", "test")
    ]
    table = pd.concat(parts, ignore_index=True).drop(columns="fnlwgt")
    return table.assign(income=table.income.str.rstrip("."))


def adult_married(data, rng):
    table = adult(data)
    table["married"] = table.pop("marital_status").str.startswith("Married")
    return selected(table, "income", "married", 6000, 0.9, rng)


def adult_small(data, rng):
    table = adult(data)
    table["older"] = table.pop("age") > 38
    return selected(table, "income", "older", 800, 0.9, rng)


def adult_degree(data, rng):
    table = adult(data).drop(columns="education")
    table["degree"] = table.pop("education_num") >= 13
    return selected(table, "degree", "sex", 10000, 0.92, rng)


def adult_rare(data, rng):
    """One row in five is of the rarer class, in training and in the test."""
    table = adult(data)
    table["long_hours"] = table.pop("hours_per_week") > 40
    task = selected(table, "income", "long_hours", 8000, 0.9, rng)
    task.train, task.test = (
        rows[(rows.income == "<=50K") | (rng.random(len(rows)) < 0.25)]
        for rows in (task.train, task.test)
    )
    return task


def adult_jobs(data, rng):
    table = adult(data)
    jobs = ["Exec-managerial", "Other-service", "Prof-specialty", "Sales"]
    return selected(table[table.occupation.isin(jobs)], "occupation", "sex", 6000, 0.85, rng)


def adult_sectors(data, rng):
    """Environments only: five sectors to train on, and the self-employed to test."""
    table = adult(data).dropna(subset="workclass").sample(frac=1, random_state=rng)
    table = table[table.groupby("workclass").age.transform("size") > 500]
    unseen = table.workclass == "Self-emp-not-inc"
    return Task(
        table[~unseen].groupby("workclass").head(200), table[unseen], "income", env="workclass"
    )


def posts(rows: int) -> Callable[[Path, np.random.Generator], Task]:
    def build(data, rng):
        table = pd.read_csv(data / "hatexplain" / "all_posts.csv").query("label != 'undecided'")
        table = pd.DataFrame(
            {
                "text": table.text,
                "toxic": table.label != "normal",
                "gab": table.post_id.str.endswith("gab"),
            }
        )
        return selected(table, "toxic", "gab", rows, 0.9, rng, text=["text"])

    return build


def digits(data, rng):
    """Is the digit under 5? It is drawn in one of two colours."""

    def idx(name, header):
        raw = gzip.decompress((data / "mnist" / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header)[: 15000 * (784 if header == 16 else 1)]

    pixels = idx("images-idx3", 16).reshape(-1, 28, 28)[:, ::2, ::2].reshape(-1, 196)
    red = rng.random((len(pixels), 1)) < 0.5
    table = pd.DataFrame(np.hstack([pixels * red, pixels * ~red])).add_prefix("pixel")
    small = (idx("labels-idx1", 8) < 5) ^ (rng.random(len(pixels)) < 0.1)
    return selected(table.assign(small=small, red=red[:, 0]), "small", "red", 5000, 0.9, rng)


def rings(data, rng):
    """The label is a radius in three of ten noisy columns; two others carry the attribute."""
    x = rng.normal(size=(30000, 10))
    attribute = rng.integers(2, size=len(x))
    outer = (x[:, :3] ** 2).sum(axis=1) + rng.normal(0, 0.5, len(x)) > 2.37
    x[:, 8:] += 3 * attribute[:, None]
    table = pd.DataFrame(x).add_prefix("x").assign(outer=outer, lamp=attribute)
    return selected(table, "outer", "lamp", 3000, 0.9, rng)


def crossed(data, rng):
    """The label is the sign of a product, which no additive model sees; the attribute blurs in."""
    x = rng.normal(size=(30000, 8))
    attribute = rng.integers(2, size=len(x))
    positive = x[:, 0] * x[:, 1] + rng.normal(0, 0.2, len(x)) > 0
    x[:, 7] += 2 * attribute
    table = pd.DataFrame(x).add_prefix("x").assign(positive=positive, lamp=attribute)
    return selected(table, "positive", "lamp", 2000, 0.95, rng)


def gaussian(data, rng):
    """A linear signal, with the attribute mixed into every column: the rival's home ground."""
    y, attribute = rng.integers(2, size=(2, 30000))
    signal, nuisance = rng.normal(size=(2, 20))
    x = rng.normal(size=(len(y), 20)) + 0.45 * y[:, None] * signal + attribute[:, None] * nuisance
    table = pd.DataFrame(x).add_prefix("x").assign(y=y, lamp=attribute)
    return selected(table, "y", "lamp", 1500, 0.93, rng)


def slab(data, rng):
    """Five slabs of one column; the other is the attribute, which leaves most cells empty."""

    def site(name, agreement, rows=3000):
        x = rng.random(rows)
        y = ((x * 5).astype(int) + (rng.random(rows) < 0.1) * rng.integers(1, 5, rows)) % 5
        attribute = np.where(rng.random(rows) < agreement, y, abs(y - 1))
        return pd.DataFrame({"x": x, "seen": attribute, "a": attribute, "y": y, "site": name})

    train = pd.concat([site("one", 0.9), site("two", 1.0)], ignore_index=True)
    return Task(train, site("three", 0.0), "y", {"a": "causal"}, "site")


HEADLINE = {
    "census": prepared("census", "income", shifts={"sex": "selected"}, env="site"),
    "reviews": prepared("reviews", "sentiment", shifts={"source": "selected"}, text=["text"]),
    "heart": prepared("heart", "disease", env="hospital"),
}
DEVELOPMENT = {
    "adult-married": adult_married,
    "adult-small": adult_small,
    "adult-degree": adult_degree,
    "adult-rare": adult_rare,
    "adult-jobs": adult_jobs,
    "adult-sectors": adult_sectors,
    "posts-small": posts(1000),
    "posts": posts(5000),
    "digits": digits,
    "rings": rings,
    "crossed": crossed,
    "gaussian": gaussian,
    "slab": slab,
}
