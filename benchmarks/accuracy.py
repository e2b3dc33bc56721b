"""Default holdfast beside scikit-learn's logistic regression, plain and with balancing weights.

python benchmarks/accuracy.py ../shared/data [--development] [--task NAME]... [--seeds 3]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tasks import DEVELOPMENT, HEADLINE, Task

from holdfast import InvariantClassifier


def logistic_regression(task: Task, balanced: bool) -> np.ndarray:
    """The rival, which shares no code with holdfast."""
    env = [task.env] if task.env else []
    features = task.train.drop(columns=[task.label, *task.shifts, *env])
    numbers = list(features.select_dtypes("number"))
    categories = [name for name in features if name not in numbers + task.text]
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), categories),
        *[(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), name) for name in task.text],
    )

    def rows_alike(*names):
        return task.train.assign(row=1).groupby(list(names) or "row").row.transform("sum")

    weights = None
    if balanced:
        tied, within = (list(task.shifts), env) if task.shifts else (env, [])
        weights = rows_alike(*tied, *within) / rows_alike(*within)
        weights *= rows_alike(task.label, *within) / rows_alike(task.label, *tied, *within)
    classifier = LogisticRegression(max_iter=2000)
    classifier.fit(columns.fit_transform(features), task.train[task.label], sample_weight=weights)
    return classifier.predict(columns.transform(task.test))


def scores(task: Task, predictions: np.ndarray) -> list[float]:
    correct = task.test[task.label] == predictions
    groups = [task.test[name] for name in (task.label, *(task.shifts or [task.env]))]
    return [correct.mean(), correct.groupby(groups).mean().min()]


def measure(task: Task, seed: int, algorithm: str) -> list[float]:
    start = time.perf_counter()
    model = InvariantClassifier(
        task.shifts, env=task.env, text=task.text, algorithm=algorithm, random_state=seed
    )
    model.fit(task.train.drop(columns=task.label), task.train[task.label])
    seconds = time.perf_counter() - start
    plain = model.evaluate(task.test, task.test[task.label]).baselines["plain"]
    return [
        *scores(task, logistic_regression(task, balanced=False)),
        plain.accuracy,
        plain.worst_group_accuracy,
        *scores(task, logistic_regression(task, balanced=True)),
        *scores(task, model.predict(task.test)),
        model.shift_accuracy_,
        seconds,
    ]


def main() -> None:
    known = HEADLINE | DEVELOPMENT
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with tasks/, adult/, mnist/ and so on")
    parser.add_argument("--development", action="store_true", help="run the development tasks")
    parser.add_argument("--task", action="append", choices=known)
    parser.add_argument("--algorithm", default="auto")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    print("| task | logistic | plain | logistic, balanced | holdfast | its estimate | seconds |")
    print("|---|---|---|---|---|---|---|")
    for name in options.task or (DEVELOPMENT if options.development else HEADLINE):
        runs = [
            measure(known[name](options.data, np.random.default_rng(seed)), seed, options.algorithm)
            for seed in range(options.seeds)
        ]
        *pairs, (estimate, seconds) = np.mean(runs, axis=0).reshape(-1, 2)
        cells = " | ".join(f"{accuracy:.3f} / {worst:.3f}" for accuracy, worst in pairs)
        print(f"| {name} | {cells} | {estimate:.3f} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
