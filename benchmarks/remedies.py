"""Each idea for learning every cause, by itself, on seeds that the published tables do not use.

python benchmarks/remedies.py DATA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import sparse
from scipy.special import log_softmax
from tabulate import tabulate

from holdfast.algorithms import ALGORITHMS
from holdfast.base.seeds import generator
from holdfast.bench.inputs import with_word_features
from holdfast.bench.papers import protocol
from holdfast.bench.papers.learner import new_network
from holdfast.bench.problem import Problem, draw_problem
from holdfast.bench.records import MULTICAUSE, Entrant, Job
from holdfast.bench.tasks import paper_task
from holdfast.features.encoding import Features
from holdfast.learners.loop import new_stack, train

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
SECOND_HEAD = "a second network, without what the first uses"
MASKS_TRIED = 8


def trained(job: Job, problem: Problem, changes: dict, inputs=None):
    """The logits function of one trial, trained on `inputs` in place of the rows' own."""
    task = paper_task(job.entrant, job.seed, problem)[0]
    if inputs is not None:
        task = replace(task, features=Features(inputs, inputs.shape[1]))
    setting = {name: changes.get(name, value) for name, value in protocol.setting(job).items()}
    shape, rng = protocol.architecture(job, problem.dataset), generator(job.seed, "remedies")
    stack = new_stack(task, [setting], shape, torch.device("cpu"), [problem.fold(None)], [rng])
    network, predict = new_network(problem.dataset, stack, shape, bounded=False)
    list(train(ALGORITHMS[MULTICAUSE], stack, network, shape))
    return predict


def without_what_it_uses(predict, job: Job, problem: Problem):
    """Each row under the lightest of some masks that leaves `predict` unsure, or else the best."""
    task, rng = paper_task(job.entrant, job.seed, problem)[0], generator(job.seed, "heads")
    inputs, rows = task.features.matrix, np.arange(len(task.y))
    views = [task.masks.hide(inputs, 1.0, rng) for _ in range(MASKS_TRIED)]
    sure = np.array([np.exp(log_softmax(predict(view), 1))[rows, task.y] for view in views])
    hidden = np.array([(view != inputs).reshape(len(rows), -1).mean(axis=1) for view in views])
    best = np.where(sure < 0.7, hidden, 1 + sure).argmin(axis=0)
    stacked = sparse.vstack(views, "csr") if sparse.issparse(inputs) else np.concatenate(views)
    return stacked[best * len(rows) + rows]


def worst_causes(name: str, seed: int, data: Path) -> dict[str, float]:
    problem = draw_problem(name, seed, None, data)
    problem = with_word_features(problem) if problem.has_texts else problem
    job = Job(Entrant(name, MULTICAUSE), problem.dataset.steps, seed, 0)
    models = {
        title: [trained(job, problem, changes)]
        for title, changes in VARIANTS.items()
        if problem.dataset.has_images or title != "local heads"
    }
    [first] = models["none"]
    second = trained(job, problem, NOTHING, without_what_it_uses(first, job, problem))
    models[SECOND_HEAD] = [first, second]
    return {
        title: problem.target(
            sum(log_softmax(head(problem.test.inputs), 1) for head in heads).argmax(axis=1)
        ).worst_cause
        for title, heads in models.items()
    }


def main(data: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    found = [[worst_causes(name, seed, data) for seed in SEEDS] for name in DATASETS]
    lines = [
        [title]
        + [f"{100 * np.mean([s[title] for s in by]):.0f}" if title in by[0] else "" for by in found]
        for title in ("none", SECOND_HEAD, *list(VARIANTS)[1:])
    ]
    print(tabulate(lines, ["remedy", *DATASETS], "pipe"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
