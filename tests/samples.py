"""Generated data whose right answers are known."""

import numpy as np
import pandas as pd
import torch

from holdfast.algorithms.stack import Stack
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.graph import from_shifts
from holdfast.data.coded_rows import Shift
from holdfast.features.encoding import Features

QUICK = {"trials": 3, "steps": 60}

# The accuracy of the best rule on `signal` alone, for two classes: Phi(1).
CEILING = 0.841


def tied_table(rows, agreement=0.9, classes=2, seed=0):
    """`signal` tells the class with noise. `glare` gives away `lamp`, which is tied to it."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    other = (y + rng.integers(1, classes, size=rows)) % classes
    lamp = np.where(rng.random(rows) < agreement, y, other)
    return pd.DataFrame(
        {
            "signal": 2 * y + rng.normal(size=rows),
            "glare": lamp + 0.1 * rng.normal(size=rows),
            "lamp": np.array(["dim", "lit", "red", "blue"])[lamp],
            "site": rng.choice(["north", "south"], size=rows),
            "y": np.array(["a", "b", "c", "d"])[y],
        }
    )


def tied_task(rows=400, classes=2):
    table = tied_table(rows, classes=classes)
    graph = from_shifts({"lamp": "causal"}, label="y")
    codes = {name: pd.factorize(table[name], sort=True)[0] for name in ("y", "lamp")}
    shift = Shift.of(graph, derive_constraints(graph), codes)
    matrix = table[["signal", "glare"]].to_numpy(np.float32)
    features = Features(matrix - matrix.mean(axis=0), 2)
    return shift.task(features, classes, None, "lamp")


def stack_of(task, settings, steps=10, width=4, rate=0.1):
    """One fold of all the rows."""
    rows, rng = np.arange(len(task.y)), np.random.default_rng(0)
    return Stack(task, settings, rate, steps, torch.device("cpu"), [rows], [rng], width, True)
