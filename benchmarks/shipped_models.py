"""One model for each task, kept in a folder for the benchmarks that use it.

It is a default fit. For development it is a small one, on a sample, and no test file is read.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from natural_tasks import NaturalTask, load_task, task_names

from holdfast import InvariantClassifier, InvariantRegressor, load

SMALL_FIT_TRIALS, SMALL_FIT_ROWS = 4, 8000
CENSUS = Path(__file__).parents[1] / "src" / "holdfast" / "data" / "census"


class Shipped(NamedTuple):
    name: str
    task: NaturalTask
    model: InvariantClassifier | InvariantRegressor
    trained: pd.DataFrame


def parser(description: str) -> argparse.ArgumentParser:
    found = argparse.ArgumentParser(description=description.splitlines()[0])
    found.add_argument("tasks", type=Path, help="the folder of task folders")
    found.add_argument("models", type=Path, help="where fitted models are kept")
    found.add_argument("--task", action="append")
    found.add_argument("--development", type=int, metavar="SEED", help="read no test file")
    return found


def census(development: int | None) -> NaturalTask:
    """Its shift is constructed. For development, the tie of held-out rows is reversed."""
    train = pd.read_csv(CENSUS / "train.csv.gz")
    if development is None:
        test = pd.read_csv(CENSUS / "test.csv.gz")
    else:
        out = train.sample(frac=0.4, random_state=development)
        agrees = (out.sex == "Male") == (out.income == ">50K")
        few = out[agrees].sample((~agrees).sum() // 9, random_state=development)
        train, test = train.drop(out.index), pd.concat([out[~agrees], few])
    declared = {
        "env": "site",
        "time": None,
        "subject": None,
        "text": [],
        "shifts": {"sex": "selected"},
    }
    return NaturalTask(train, test, "income", False, declared)


def shipped(
    options: argparse.Namespace, with_text: bool = True, with_env: bool = False
) -> Iterator[Shipped]:
    """`with_env` leaves out the tasks that have no natural sites or periods."""
    warnings.simplefilter("ignore")
    seed = options.development
    for name in options.task or ["census", *task_names(options.tasks)]:
        task = census(seed) if name == "census" else load_task(options.tasks / name, seed)
        if task.declared["text"] and not with_text:
            continue
        if with_env and (name == "census" or not task.declared["env"]):
            continue
        train, trials, folder = task.train, None, options.models / name
        if seed is not None:
            most = min(len(train), SMALL_FIT_ROWS)
            train = train.sample(most, random_state=0).sort_index()
            trials, folder = SMALL_FIT_TRIALS, options.models / f"{name}-{most}-rows-seed-{seed}"
        if not folder.exists():
            estimator = InvariantRegressor if task.is_regression else InvariantClassifier
            estimator(**task.declared, trials=trials).fit(train, train[task.label]).save(folder)
        yield Shipped(name, task, load(folder), train)
