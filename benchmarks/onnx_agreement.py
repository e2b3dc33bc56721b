"""The ONNX file in a Python that has only onnxruntime: how closely it agrees, and one row's time.

python benchmarks/onnx_agreement.py ../shared/data/natural MODELS --python OTHER/bin/python

A tenth of the test cells are made blank, and a twentieth of the categories unseen. The rival in
time is LightGBM with its defaults, on a DataFrame of one row. A dict is timed too. All have
one thread.
"""

import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from shipped_models import Shipped, parser, shipped

ROWS, TIMED_ROWS, ROUNDS, RIVAL_ROWS = 3000, 40, 5, 5000
SERVE = """
import pickle, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
columns = pickle.load(sys.stdin.buffer)
types = {"tensor(double)": float, "tensor(string)": object}
feed = {i.name: numpy.array(columns[i.name], types[i.type]) for i in session.get_inputs()}
pickle.dump([found.tolist() for found in session.run(None, feed)], sys.stdout.buffer)
"""


def typed(rows: pd.DataFrame, kinds: dict[str, str]) -> pd.DataFrame:
    texts = [name for name, kind in kinds.items() if kind != "number"]
    rows = rows[[*kinds]].astype({name: "string" if name in texts else float for name in kinds})
    return rows.fillna(dict.fromkeys(texts, ""))


def spoiled(rows: pd.DataFrame, kinds: dict[str, str], rng: np.random.Generator) -> pd.DataFrame:
    rows = typed(rows, kinds)
    for name in (name for name, kind in kinds.items() if kind == "category"):
        rows[name] = rows[name].mask(rng.random(len(rows)) < 0.05, "never seen")
    return typed(rows.mask(rng.random(rows.shape) < 0.1), kinds)


def agreement(case: Shipped, rows: pd.DataFrame, python: str, path: Path) -> dict:
    model = case.model
    rows = spoiled(rows, model._model.encoder.kinds, np.random.default_rng(0))
    command, feed = [python, "-I", "-c", SERVE, path], pickle.dumps(rows.to_dict("list"))
    served = subprocess.run(command, input=feed, stdout=subprocess.PIPE, check=True)
    found, decisions = pickle.loads(served.stdout), model.predict(rows)
    if case.task.is_regression:
        return {"largest difference": abs(found[0] - decisions).max(), "other decisions": 0}
    return {
        "largest difference": abs(found[1] - model.predict_proba(rows)).max(),
        "other decisions": (found[0] != decisions).sum(),
    }


def one_row(case: Shipped, rows: pd.DataFrame, path: Path) -> dict:
    """The median processor time of a call, on rows that differ. The three take turns."""
    task, kinds = case.task, case.model._model.encoder.kinds
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, cells = onnxruntime.InferenceSession(path, options), typed(rows, kinds)
    feeds = [{name: cells[name].to_numpy()[[row]] for name in kinds} for row in range(TIMED_ROWS)]

    train = task.train.sample(min(len(task.train), RIVAL_ROWS), random_state=0)
    table = pd.concat([rows[:TIMED_ROWS], train])[[*kinds]]
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    table = table.set_axis([f"x{number}" for number in range(len(kinds))], axis=1)
    rival = (LGBMRegressor if task.is_regression else LGBMClassifier)(n_jobs=1, verbose=-1)
    rival.fit(table[TIMED_ROWS:], train[task.label])
    predict = rival.predict if task.is_regression else rival.predict_proba
    frames = [table.iloc[[row]] for row in range(TIMED_ROWS)]

    records = rows[:TIMED_ROWS].to_dict("records")
    calls = [
        (predict, frames),
        (lambda feed: session.run(None, feed), feeds),
        (case.model.predict if task.is_regression else case.model.predict_proba, records),
    ]
    rounds = [[seconds(*call) for call in calls] for _ in range(ROUNDS)]
    theirs, onnx, from_dict = np.median(rounds, axis=(0, 2))
    return {
        "LightGBM's µs": round(1e6 * theirs),
        "ONNX, ratio": onnx / theirs,
        "a dict, ratio": from_dict / theirs,
    }


def seconds(call: Callable, arguments: list) -> list[float]:
    found = []
    for argument in arguments:
        start = time.thread_time()
        call(argument)
        found.append(time.thread_time() - start)
    return found


def measured(case: Shipped, python: str, path: Path) -> dict:
    rows = case.task.test.sample(min(len(case.task.test), ROWS), random_state=0)
    inputs = case.model.to_onnx(path)
    size = {"task": case.name, "inputs": len(inputs), "MB": path.stat().st_size / 1e6}
    return size | agreement(case, rows, python, path) | one_row(case, rows, path)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--python", default=sys.executable, help="the one that serves")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables = shipped(options, with_text=False)
        lines = [measured(case, options.python, Path(folder, "m.onnx")) for case in tables]
    print(pd.DataFrame(lines).to_markdown(index=False, floatfmt=".2g"))


if __name__ == "__main__":
    main()
