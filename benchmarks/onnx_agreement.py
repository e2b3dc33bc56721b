"""How closely the ONNX file agrees with holdfast, in a Python that has only onnxruntime.

python benchmarks/onnx_agreement.py ../shared/data/natural MODELS --python OTHER/bin/python

A tenth of the test cells are made blank, and a twentieth of the categories unseen.
"""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from shipped_models import Shipped, parser, shipped

ROWS = 3000
SERVE = """
import pickle, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
columns = pickle.load(sys.stdin.buffer)
types = {"tensor(double)": float, "tensor(string)": object}
feed = {i.name: numpy.array(columns[i.name], types[i.type]) for i in session.get_inputs()}
pickle.dump([found.tolist() for found in session.run(None, feed)], sys.stdout.buffer)
"""


def spoiled(rows: pd.DataFrame, kinds: dict[str, str], rng: np.random.Generator) -> pd.DataFrame:
    columns = {}
    for name, kind in kinds.items():
        column = rows[name].astype(float) if kind == "number" else rows[name].astype("string")
        if kind == "category":
            column = column.mask(rng.random(len(rows)) < 0.05, "never seen")
        column = column.mask(rng.random(len(rows)) < 0.1)
        columns[name] = column if kind == "number" else column.fillna("")
    return pd.DataFrame(columns)


def agreement(case: Shipped, python: str, path: Path) -> dict:
    model, test = case.model, case.task.test
    rows = test.sample(min(len(test), ROWS), random_state=0)
    rows = spoiled(rows, model._model.encoder.kinds, np.random.default_rng(0))
    model.to_onnx(path)
    command, feed = [python, "-I", "-c", SERVE, path], pickle.dumps(rows.to_dict("list"))
    served = subprocess.run(command, input=feed, stdout=subprocess.PIPE, check=True)
    found = pickle.loads(served.stdout)
    scores = model.predict(rows) if case.task.is_regression else model.predict_proba(rows)
    return {
        "task": case.name,
        "members": ", ".join(sorted({member["model"] for member in model.chosen_["members"]})),
        "largest difference": abs(found[-1] - scores).max(),
        "other decisions": 0
        if case.task.is_regression
        else (found[0] != model.predict(rows)).sum(),
        "MB": path.stat().st_size / 1e6,
    }


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--python", default=sys.executable, help="the one that serves")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables = (case for case in shipped(options) if not case.task.declared["text"])
        lines = [agreement(case, options.python, Path(folder, "m.onnx")) for case in tables]
    print(pd.DataFrame(lines).to_markdown(index=False, floatfmt=".2g"))


if __name__ == "__main__":
    main()
