"""Encoders, image files, attributes of every kind and regression, each beside the baselines.

python benchmarks/own_data.py ../shared/data [--only NAME]... [--seeds 3]
"""

import argparse
import os
import tempfile
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np
import own_tasks
import pandas as pd
from tasks import HEADLINE

from holdfast import InvariantClassifier, InvariantRegressor

MINILM, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "microsoft/resnet-18"
BINS = (2, 3, 5, 10, 20)


def figures(model, train, test, label, **grouping):
    """Overall and in the worst group, for plain training, the balanced linear model and ours."""
    result = model.fit(train, train[label]).evaluate(test, test[label], **grouping)
    names = ["accuracy", "worst_group_accuracy"]
    names = ["rmse", "worst_group_rmse"] if isinstance(model, InvariantRegressor) else names
    results = result.baselines["plain"], result.baselines["balanced_linear"], result
    return [[getattr(found, name) for name in names] for found in results]


def reviews(data, seed, finetune=False):
    task = HEADLINE["reviews"](data, None)
    model = InvariantClassifier(task.shifts, text="text", encoder=MINILM, random_state=seed)
    name = f"reviews, MiniLM {'fine-tuned' if finetune else 'frozen'}"
    yield (
        name,
        figures(
            model.set_params(finetune=True, trials=1) if finetune else model,
            task.train,
            task.test,
            task.label,
        ),
    )


def images(data, seed):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        train = own_tasks.digit_files(data, Path(folder), 2000, 0.95, rng, half=0)
        test = own_tasks.digit_files(data, Path(folder), 1000, 0.5, rng, half=1)
        model = InvariantClassifier({"background": "causal"}, image="file", encoder=RESNET)
        yield "digit files", figures(model.set_params(random_state=seed), train, test, "small")


def age(data, seed):
    train, test = own_tasks.adult_age(data, np.random.default_rng(seed))
    test = test.assign(fifth=pd.qcut(test.age, np.linspace(0, 1, 6), labels=False))
    for bins in (None, *BINS):
        rows = train.assign(age=pd.qcut(train.age, bins, duplicates="drop")) if bins else train
        model = InvariantClassifier({"age": "selected"}, random_state=seed)
        name = f"Adult, age in {bins} bins" if bins else "Adult, age continuous"
        yield name, figures(model, rows, test, "income", by="fifth")


def partial(data, seed):
    task = HEADLINE["census"](data, None)
    known = np.random.default_rng(seed).random(len(task.train)) < 0.1
    train = task.train.assign(sex=task.train.sex.where(known))
    model = InvariantClassifier(task.shifts, env=task.env, random_state=seed)
    yield "census, sex known for a tenth", figures(model, train, task.test, task.label)


def many(data, seed):
    train, test = own_tasks.clinics(np.random.default_rng(seed))
    model = InvariantClassifier({"clinic": "selected"}, random_state=seed)
    yield "500 clinics", figures(model, train, test, "y", by="y")


def regression(data, seed):
    for tie, strength in (("90%", 3.5), ("83%", 2.0)):
        train, test = own_tasks.adult_numeric(data, np.random.default_rng(seed), strength)
        model = InvariantRegressor({"sex": "selected"}, random_state=seed)
        yield f"Adult, RMSE of age, tie of {tie}", figures(model, train, test, "age")


def memory(data):
    """Peak memory of `holdfast predict` with an empty cache, for few and for many image files."""
    from speed.scaling import cost

    print("\n| images | peak memory | their embeddings | their pixels, as the network reads them |")
    print("|---|---|---|---|")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, HOLDFAST_CACHE=name):
        folder = Path(name)
        train = own_tasks.digit_files(data, folder, 40, 0.5, rng, half=0)
        model = InvariantClassifier(image="file", drop="background", encoder=RESNET, trials=1)
        model.fit(train, train.small).save(folder / "model")
        for rows in (200, 4000):
            own_tasks.digit_files(data, folder, rows, 0.5, rng, 1).to_csv(
                folder / "t.csv", index=False
            )
            peak = cost("predict", folder / "model", folder / "t.csv", "--out", os.devnull)[1]
            sizes = peak, rows * 512 * 4 / 2**20, rows * 3 * 224**2 * 4 / 2**20
            print(f"| {rows:,} | {' | '.join(f'{size:,.0f} MB' for size in sizes)} |", flush=True)


PARTS = {part.__name__: part for part in (reviews, images, age, partial, many, regression)}
PARTS["finetune"] = lambda data, seed: reviews(data, seed, finetune=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with tasks/, adult/ and mnist/")
    parser.add_argument("--only", action="append", choices=[*PARTS, "memory"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| task | plain training | balanced linear | holdfast |\n|---|---|---|---|")
    for part in (part for name, part in PARTS.items() if name in (options.only or PARTS)):
        runs = defaultdict(list)
        for seed in range(options.seeds):
            for name, found in part(options.data, seed):
                runs[name].append(found)
        for name, found in runs.items():
            cells = (f"{mean:.3f} / {worst:.3f}" for mean, worst in np.mean(found, axis=0))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if "memory" in (options.only or ["memory"]):
        memory(options.data)


if __name__ == "__main__":
    main()
