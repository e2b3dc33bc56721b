"""How often the intervals of `fit` and `check` hold, with every domain in turn as the test.

python benchmarks/intervals.py ../shared/data NATURAL PERCEPTION

NATURAL and PERCEPTION are the folders that natural.py and perception.py wrote, whose models are
used. Small fits on the tables' training rows are made here, and kept in NATURAL.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from natural_tasks import NaturalTask, each_domain, load_task, task_names
from perception_tasks import TASKS, trials

from holdfast import InvariantClassifier, InvariantRegressor, load

MOST_ROWS, MOST_DOMAINS, FEWEST_ROWS = 3000, 5, 200


def interval_score(low: float, high: float, truth: float) -> float:
    """For 90% (Gneiting and Raftery, 2007): the width, and 20 times any miss. Lower is better."""
    return high - low + 20 * max(low - truth, truth - high, 0)


def judged(model, test: pd.DataFrame, label: str) -> dict:
    predicted, found = model.predict(test), {}
    if isinstance(model, InvariantRegressor):
        low, high = model.shift_rmse_interval_
        return {"fit holds": low <= np.sqrt(np.mean((predicted - test[label]) ** 2)) <= high}
    truth = np.mean(predicted == test[label])
    intervals = {
        "fit": model.shift_accuracy_interval_,
        "check": model.check(test).accuracy_interval,
    }
    for name, (low, high) in intervals.items():
        found |= {f"{name} holds": low <= truth <= high, f"{name} width": high - low}
        found[f"{name} score"] = interval_score(low, high, truth)
    return found


def small_fit(task: NaturalTask, folder: Path):
    if not folder.exists():
        kind = InvariantRegressor if task.is_regression else InvariantClassifier
        kind(**task.declared, trials=4).fit(task.train, task.train[task.label]).save(folder)
    return load(folder)


def cases(data: Path, natural: Path, perception: Path) -> Iterator[tuple[str, dict]]:
    for name in task_names(data / "natural"):
        for domain, task in each_domain(data / "natural" / name, MOST_ROWS, MOST_DOMAINS):
            model = small_fit(task, natural / "by_domain" / f"{name}.{domain}")
            yield "training domains", judged(model, task.test, task.label)
        task = load_task(data / "natural" / name)
        if env := task.declared["env"]:
            model = load(natural / "models" / name)
            for _, rows in task.test.groupby(env):
                if len(rows) >= FEWEST_ROWS:
                    yield "test domains", judged(model, rows[:MOST_ROWS], task.label)
    for name in TASKS:
        for domain, task in trials(data / "perception", perception, name):
            model = load(perception / "models" / f"{name}.{domain}")
            yield "images and text", judged(model, task.test, task.label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "natural", "perception"):
        parser.add_argument(name, type=Path)
    warnings.simplefilter("ignore")
    found = pd.DataFrame([{"of": of, **line} for of, line in cases(**vars(parser.parse_args()))])
    found = pd.concat([found, found.assign(of="all")]).set_index("of").astype(float).groupby("of")
    print(found.mean().assign(trials=found.size()).to_markdown(floatfmt=".3f"))


if __name__ == "__main__":
    main()
