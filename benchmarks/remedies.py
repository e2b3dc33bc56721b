"""Each idea for learning every cause, by itself, on seeds that the published tables do not use.

python benchmarks/remedies.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

from holdfast.bench.folder import MULTICAUSE, Entrant, Job
from holdfast.bench.problem import draw_problem
from holdfast.bench.worker import record_job

DATASETS = ("synthetic-nlp", "odds-evens", "playing-cards")
SEEDS = (100, 101)
NOTHING = {"mask": 0.0, "decoupling": 0.0, "local": 0.0}
VARIANTS = {
    "none": NOTHING,
    "spectral decoupling, 0.1": NOTHING | {"decoupling": 0.1},
    "masking": NOTHING | {"mask": 0.8},
    "local heads": NOTHING | {"local": 2.0},
    "`multicause`": {},
}


def worst_causes(name: str, seed: int, data: Path) -> dict[str, float]:
    problem, found = draw_problem(name, seed, None, data), {}
    for title, changes in VARIANTS.items():
        if problem.dataset.has_images or title != "local heads":
            entrant = Entrant(name, MULTICAUSE, fixed=tuple(changes.items()))
            [trial] = record_job(
                Job(entrant, problem.dataset.steps, seed, 0), problem, "cpu"
            ).trials
            found[title] = trial.targets[-1].worst_cause
    return found


def main(data: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    found = [[worst_causes(name, seed, data) for seed in SEEDS] for name in DATASETS]
    lines = [
        [title]
        + [f"{100 * np.mean([s[title] for s in by]):.0f}" if title in by[0] else "" for by in found]
        for title in VARIANTS
    ]
    print(tabulate(lines, ["remedy", *DATASETS], "pipe"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
