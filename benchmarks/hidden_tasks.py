"""Generated tables for `discover`, which has nothing to find in them, and for `explain`."""

import numpy as np
import pandas as pd
from scipy.special import expit


def _caused(x, rng, strength=3.0):
    """The first five columns cause the label."""
    score = ((x - x.mean(axis=0)) / x.std(axis=0))[:, :5] @ rng.normal(size=5)
    y = rng.random(len(x)) < expit(strength * score / score.std())
    return pd.DataFrame(x).add_prefix("x"), y.astype(int)


def normal(rng, rows):
    return _caused(rng.normal(size=(rows, 10)), rng)


def correlated(rng, rows):
    return _caused(rng.normal(size=(rows, 20)) @ rng.normal(size=(20, 20)), rng)


def wide(rng, rows):
    """Ten factors and fifty columns, among whose directions some have a gap by chance."""
    shared = rng.normal(size=(rows, 10)) @ rng.normal(size=(10, 50))
    return _caused(shared + 2 * rng.normal(size=(rows, 50)), rng)


def uniform(rng, rows):
    return _caused(rng.random((rows, 6)), rng)


def skewed(rng, rows):
    return _caused(np.exp(0.7 * rng.normal(size=(rows, 8)) + 0.5 * rng.normal(size=(rows, 1))), rng)


def mixed(rng, rows):
    """Numbers beside answers and categories, all independent."""
    x = np.hstack([rng.integers([2, 2, 4], size=(rows, 3)), rng.normal(size=(rows, 4))])
    table, y = _caused(x, rng)
    return table.assign(x2=np.array(["n", "e", "s", "w"])[x[:, 2].astype(int)]), y


def apart(rng, rows):
    """The classes are two clusters, so flipped labels look like a minority."""
    y, way = rng.integers(2, size=rows), rng.normal(size=12)
    x = rng.normal(size=(rows, 12)) + np.outer(y, way / np.linalg.norm(way) * rng.uniform(2, 6))
    return pd.DataFrame(x).add_prefix("x"), y


def symptoms(rng, rows):
    """Each answer goes with the class."""
    y = rng.integers(2, size=rows)
    x = y[:, None] ^ (rng.random((rows, 8)) < rng.uniform(0.1, 0.4, 8))
    return pd.DataFrame(x).add_prefix("x"), y


def texts(rng, rows):
    """Common words, with a quarter from the class's own fifty."""
    y, often = rng.integers(2, size=rows), 1 / np.arange(2, 502)
    common = rng.choice(500, (rows, 12), p=often / often.sum())
    own = 500 + 50 * y[:, None] + rng.integers(50, size=(rows, 12))
    words = np.where(rng.random((rows, 12)) < 0.25, own, common)
    return pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) for row in words]}), y


HOMOGENEOUS = [normal, correlated, wide, uniform, skewed, mixed, apart, symptoms, texts]


def homogeneous(kind, seed, rows, flipped):
    rng = np.random.default_rng(seed)
    table, y = kind(rng, rows)
    return table, y ^ (rng.random(rows) < flipped)


def known_effects(rows, seed):
    """Three causes of falling strength, noise, and `glare`, which shows the attribute `lamp`."""
    rng = np.random.default_rng(seed)
    names = ["strong", "medium", "weak", "noise_1", "noise_2", "noise_3"]
    table = pd.DataFrame(rng.normal(size=(rows, len(names))), columns=names)
    y = rng.random(rows) < expit(2.4 * table.strong + 1.4 * table.medium + 0.7 * table.weak)
    north = rng.random(rows) < 0.5
    lamp = y == (rng.random(rows) < np.where(north, 0.95, 0.8))
    glare = lamp + 0.2 * rng.normal(size=rows)
    return table.assign(glare=glare, lamp=lamp, site=np.where(north, "north", "south"), y=y)
