"""What `discover` recovers and invents, whether `explain` finds known effects, and their time.

python benchmarks/shortcuts.py ../shared/data [--only NAME]... [--seed 0]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import hidden_tasks
import numpy as np
import own_tasks
from own_data import MINILM, RESNET
from tasks import DEVELOPMENT, HEADLINE, Task

from holdfast import InvariantClassifier, discover

RECOVERED = ["census", "reviews", "reviews-minilm", "images"]
RUNS = 20


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def build(name: str, data: Path, folder: Path, rng) -> tuple[Task, dict]:
    if name == "images":
        train = own_tasks.digit_files(data, folder, 2000, 0.95, rng, half=0)
        test = own_tasks.digit_files(data, folder, 1000, 0.5, rng, half=1)
        task = Task(train, test, "small", {"background": "causal"})
        return task, {"image": "file", "encoder": RESNET}
    task = (HEADLINE | DEVELOPMENT)[name.removesuffix("-minilm")](data, rng)
    return task, {"text": task.text, "encoder": MINILM if name.endswith("-minilm") else None}


def recovery(task: Task, reading: dict, seed: int) -> str:
    [attribute], y = task.shifts, task.train[task.label]
    common = reading | {"env": task.env, "random_state": seed}
    # First, so that the times below are all with the embeddings in the cache.
    known = InvariantClassifier(task.shifts, **common).fit(task.train, y)
    result = known.evaluate(task.test, task.test[task.label])
    plain, true = (
        [r.accuracy, r.worst_group_accuracy] for r in (result.baselines["plain"], result)
    )
    train = task.train.drop(columns=[attribute, task.label])
    found, finding = timed(discover, train, y, drop=task.env, **reading)
    if not found.proposals:
        return f"{plain[0]:.3f} / {plain[1]:.3f} | | nothing found | {true[0]:.3f} / {true[1]:.3f}"
    first, *others = found.attributes.column
    train = found.assign(train).drop(columns=others)
    model, fitting = timed(InvariantClassifier({first: "selected"}, **common).fit, train, y)
    ours = model.evaluate(task.test, task.test[task.label], by=attribute)
    grouped = found.assign(task.test)
    linear = ours.baselines["balanced_linear"]
    _, explaining = timed(model.explain, task.test, task.test[task.label], rows=[0])
    agreement = (grouped[first] == "A").eq(grouped[attribute] == grouped[attribute].iloc[0]).mean()
    pairs = [plain, *([r.accuracy, r.worst_group_accuracy] for r in (linear, ours)), true]
    cells = [f"{accuracy:.3f} / {worst:.3f}" for accuracy, worst in pairs]
    cells.append(f"{(ours.accuracy - plain[0]) / (true[0] - plain[0]):.0%}")
    cells += [f"{max(agreement, 1 - agreement):.0%}", f"{model.shift_accuracy_:.3f}"]
    return " | ".join([*cells, f"{finding / fitting:.2f}", f"{explaining / fitting:.2f}"])


def false_alarms(seed: int) -> None:
    print(f"\n| one population | runs of {RUNS} with a proposal | with 20% of labels flipped |")
    print("|---|---|---|")
    for kind in hidden_tasks.HOMOGENEOUS:
        alarms = [0, 0]
        for run in range(RUNS):
            for place, flipped in enumerate((0, 0.2)):
                rows = (500, 1000, 2000)[run % 3]
                table, y = hidden_tasks.homogeneous(kind, RUNS * seed + run, rows, flipped)
                found = discover(table, y, text=[name for name in table if name == "text"])
                alarms[place] += bool(found.proposals)
        print(f"| {kind.__name__} | {alarms[0]} | {alarms[1]} |", flush=True)


def known_effects(seed: int) -> None:
    table = hidden_tasks.known_effects(4000, seed)
    model = InvariantClassifier({"lamp": "causal"}, env="site", random_state=seed)
    _, fitting = timed(model.fit, table, table.y)
    found, explaining = timed(model.explain, table, table.y)
    print(f"\n{found.columns.round(3)}\nexplain took {explaining / fitting:.2f} of the fit's time")


def main() -> None:
    parts = {"false-alarms": false_alarms, "known-effects": known_effects}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with tasks/, adult/ and mnist/")
    parser.add_argument("--only", action="append", choices=[*RECOVERED, *DEVELOPMENT, *parts])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = options.only or [*RECOVERED, *parts]
    print(
        "| task | plain training | balanced linear, first proposal | holdfast, first proposal "
        "| holdfast, true column | recovered | test rows grouped rightly | estimate "
        "| discover / fit | explain / fit |\n" + "|---" * 10 + "|"
    )
    for name in (name for name in names if name not in parts):
        with tempfile.TemporaryDirectory() as folder:
            # Or a second run would find explain's altered texts embedded already.
            os.environ["HOLDFAST_CACHE"] = folder
            task = build(name, options.data, Path(folder), np.random.default_rng(options.seed))
            print(f"| {name} | {recovery(*task, options.seed)} |", flush=True)
    for name in (name for name in names if name in parts):
        parts[name](options.seed)


if __name__ == "__main__":
    main()
