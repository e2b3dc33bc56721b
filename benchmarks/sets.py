"""Prediction sets and intervals at 90%, beside MAPIE's cross-conformal ones.

python benchmarks/sets.py ../shared/data NATURAL

NATURAL is the folder that natural.py wrote, whose models are used. It needs `pip install mapie`.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from mapie.classification import CrossConformalClassifier
from mapie.regression import CrossConformalRegressor
from natural_tasks import NaturalTask, load_task, task_names
from rivals import linear_parts
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from tasks import HEADLINE

from holdfast import InvariantClassifier, InvariantRegressor, load

COVERAGE, MOST_TEST_ROWS = 0.9, 4000
UNDECLARED = {"time": None, "subject": None}


def mapie(task: NaturalTask) -> np.ndarray:
    """On LightGBM, or for a text on logistic regression."""
    both, y = pd.concat([task.train, task.test])[task.features], task.train[task.label]
    if task.declared["text"]:
        model, rows = make_pipeline(*linear_parts(task)), both
    else:
        kind = lightgbm.LGBMRegressor if task.is_regression else lightgbm.LGBMClassifier
        model = kind(n_estimators=150, learning_rate=0.05, n_jobs=1, verbosity=-1)
        codes = {name: pd.factorize(both[name])[0] for name in both.select_dtypes(exclude="number")}
        rows = both.assign(**codes).to_numpy(float)
    train, test = rows[: len(y)], rows[len(y) :]
    kind = CrossConformalRegressor if task.is_regression else CrossConformalClassifier
    peer = kind(model, COVERAGE, cv=KFold(5, shuffle=True, random_state=0))
    peer.fit_conformalize(train, y.to_numpy())
    return (peer.predict_interval if task.is_regression else peer.predict_set)(test)[1][..., 0]


def figures(task: NaturalTask, sets: np.ndarray) -> dict:
    truth = task.test[task.label]
    if task.is_regression:
        return {"coverage": truth.between(*sets.T).mean(), "size": np.diff(sets).mean()}
    holds = (sets & (truth.to_numpy()[:, None] == np.unique(task.train[task.label]))).any(axis=1)
    groups = [task.test[name].to_numpy() for name in (task.label, *task.declared["shifts"])]
    return {
        "coverage": holds.mean(),
        "size": sets.sum(axis=1).mean(),
        "worst group": pd.Series(holds).groupby(groups).mean().min(),
        "single": np.mean(sets.sum(axis=1) == 1),
    }


def seconds(call, rows: pd.DataFrame) -> float:
    marks = [time.process_time()]
    for _ in range(3):
        call(rows)
        marks.append(time.process_time())
    return np.diff(marks).min()


def measure(task: NaturalTask, model) -> dict:
    task.test = task.test.sample(min(len(task.test), MOST_TEST_ROWS), random_state=0)
    ask = model.predict_interval if task.is_regression else model.predict_set
    peer = {f"MAPIE {name}": figure for name, figure in figures(task, mapie(task)).items()}
    slower = seconds(ask, task.test) / seconds(model.predict, task.test)
    return figures(task, ask(task.test).to_numpy()) | peer | {"time over predict": slower}


def fitted(task: NaturalTask):
    kind = InvariantRegressor if task.is_regression else InvariantClassifier
    return kind(**task.declared).fit(task.train, task.train[task.label])


def constructed(data: Path, name: str) -> NaturalTask:
    own = HEADLINE[name](data, np.random.default_rng(0))
    declared = {"shifts": own.shifts, "env": own.env, "text": own.text}
    return NaturalTask(own.train, own.test, own.label, False, declared | UNDECLARED)


def unshifted(classes: int) -> NaturalTask:
    """With 0 classes, a regression whose noise grows with one column."""
    rng = np.random.default_rng(classes)
    X = pd.DataFrame(rng.normal(size=(7000, 6))).add_prefix("x")
    y = X.x0 + X.x1 * X.x2 + rng.normal(size=len(X)) * np.exp(0.4 * X.x3)
    X["y"] = pd.qcut(y, classes, labels=False) if classes else y
    declared = {"shifts": {}, "env": None, "text": None}
    return NaturalTask(X[:3000], X[3000:], "y", not classes, declared | UNDECLARED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("natural", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    natural, found = task_names(options.data / "natural"), {}
    generated = {"no shift, regression": 0, "no shift, 2 classes": 2, "no shift, 4 classes": 4}
    (out := options.natural / "sets").mkdir(exist_ok=True)
    for name in [*natural, "census", "reviews", *generated]:
        if not (path := out / f"{name}.json").exists():
            if name in natural:
                task = load_task(options.data / "natural" / name)
                model = load(options.natural / "models" / name)
            else:
                task = (
                    constructed(options.data, name)
                    if name in HEADLINE
                    else unshifted(generated[name])
                )
                model = fitted(task)
            path.write_text(json.dumps(measure(task, model)))
        found[name] = json.loads(path.read_text())
    table = pd.DataFrame(found).T
    print(table.to_markdown(floatfmt=".3f").replace("nan", "   "))
    own = table.loc[natural]
    print(
        f"\nOf {len(own)} natural tasks, {(own['coverage'] >= 0.87).sum()} reach 87%, and with "
        f"MAPIE {(own['MAPIE coverage'] >= 0.87).sum()}. Median size over MAPIE's: "
        f"{(own['size'] / own['MAPIE size']).median():.2f}"
    )


if __name__ == "__main__":
    main()
