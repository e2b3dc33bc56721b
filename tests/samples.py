"""Generated data whose right answers are known."""

import json

import numpy as np
import pandas as pd

from holdfast.base.devices import CPU
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.graph import from_shifts
from holdfast.data.data import Data, JoinedSets, TrainSet
from holdfast.data.metadata import Metadata
from holdfast.data.preparing import checked_rows
from holdfast.data.spec import Spec
from holdfast.features.views import Views
from holdfast.learners.learner import NetworkArchitecture
from holdfast.learners.loop import new_stack
from holdfast.metrics.labels import Classes
from holdfast.search.scored_rows import plan_weighting
from holdfast.search.splits import Split, Splitting
from holdfast.search.validation import Validation

QUICK = {"trials": 3, "steps": 60}
# The algorithms whose hyperparameters are drawn at random.
RIVALS = [
    "irm",
    "vrex",
    "mmd",
    "coral",
    "dann",
    "cmmd",
    "cdann",
    "sam",
    "groupdro",
    "rdm",
    "urm",
    "dfr",
]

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


def write_task(folder, rows=400, sites=3, **described):
    """A task folder. The test file reverses the tie, at a site of its own."""
    folder.mkdir(parents=True)
    tables = {"train": tied_table(rows), "test": tied_table(rows, 0.1, seed=1)}
    for name, table in tables.items():
        table["site"] = [f"s{n % sites}" if name == "train" else "new" for n in range(rows)]
        table["price"] = (50 + 10 * table.signal + table.glare).round(3)
        table = table.drop(columns="y" if described.get("label") == "price" else "price")
        table.to_csv(folder / f"{name}.csv.gz", index=False)
    described = {"label": "y", "env": "site", "attributes": {"lamp": "selected"}} | described
    (folder / "task.json").write_text(json.dumps(described))
    return folder


def tied_data(rows=400, classes=2, form=np.asarray, **options):
    """`signal` and `glare` as a plain matrix, with `lamp` as the attribute and the domain."""
    table = tied_table(rows, classes=classes)
    graph = from_shifts({"lamp": "causal"}, label="y")
    metadata = Metadata.read(graph, derive_constraints(graph), Classes.fit(table.y), table)
    matrix = table[["signal", "glare"]].to_numpy(np.float32)
    spec = Spec(graph=graph, **{"domain": "lamp", "device": "cpu"} | options)
    inputs = form(matrix - matrix.mean(axis=0))
    return Data(spec, metadata, checked_rows(metadata), inputs, Unscaled())


class Unscaled:
    names = ()
    views = staticmethod(Views.of)


def tied_set(rows=400, classes=2):
    return TrainSet.fit(tied_data(rows, classes), np.arange(rows))


def folds_of(data, *splits):
    """From pairs of training rows and held-out rows."""
    splitting = Splitting([Split(*split) for split in splits])
    return Validation.of(data, splitting, plan_weighting(data)).folds


def stack_of(train, settings, steps=10, width=4, rate=0.1):
    """One fold of all the rows."""
    shape = NetworkArchitecture(
        name="test",
        hidden=(width,),
        learning_rate=rate,
        batch_size=1,
        steps=steps,
        paper_defaults=True,
    )
    return new_stack(JoinedSets.of([train]), None, settings, shape, CPU, [np.random.default_rng(0)])


def tied_texts(rows, agreement=0.9, seed=0):
    """The words of a topic, which is tied to the class, and one word of praise or blame."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    topic = y ^ (rng.random(rows) > agreement)
    topics = np.array(
        [["soup", "waiter", "menu", "salad", "fork"], ["phone", "case", "cable", "app", "screen"]]
    )
    verdicts = np.array([["bad", "awful"], ["good", "great"]])
    words = np.column_stack(
        [
            topics[topic[:, None], rng.integers(5, size=(rows, 4))],
            verdicts[y ^ (rng.random(rows) < 0.1), rng.integers(2, size=rows)],
            rng.choice(["the", "a", "so", "it", "and", "my"], (rows, 2)),
        ]
    )
    texts = [" ".join(rng.permutation(row)).capitalize() + "." for row in words]
    return pd.DataFrame({"text": texts, "topic": topic, "y": np.array(["no", "yes"])[y]})
