"""One job from start to record. It is the same function on the local cores and on Ray."""

import warnings
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from holdfast.base.devices import resolve_device
from holdfast.bench.auto_trials import run_auto
from holdfast.bench.inputs import with_image_features, with_word_features
from holdfast.bench.papers.learner import run_constant, run_paper_trial
from holdfast.bench.problem import Problem, draw_problem
from holdfast.bench.records import AUTO, CONSTANT, LINEAR_RIVAL, Job, Record
from holdfast.errors import HoldfastWarning


def run_job(job: Job, folder: Path | None, device: str) -> Record:
    """On one thread, so that the result does not depend on how many cores there are."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # The warnings are advice on a user's own table, and a diverging trial overflows.
    quiet = warnings.catch_warnings(action="ignore", category=HoldfastWarning)
    with threadpool_limits(1), quiet, np.errstate(all="ignore"):
        entrant = job.entrant
        problem = draw_problem(entrant.dataset, job.seed, entrant.tie, folder, entrant.single_cause)
        flattens = problem.dataset.has_images and entrant.algorithm in (AUTO, LINEAR_RIVAL)
        if flattens or (problem.has_texts and entrant.algorithm not in (AUTO, CONSTANT)):
            problem = _as_columns(problem, device)
        return record_job(job, problem, resolve_device(device))


def record_job(job: Job, problem: Problem, device: torch.device) -> Record:
    method: str
    if job.entrant.algorithm == AUTO:
        method, trials, choice = run_auto(job, problem, device)
    elif job.entrant.algorithm == CONSTANT:
        method, trials, choice = "ordinary", [run_constant(job, problem)], None
    else:
        method, trial = run_paper_trial(job, problem, device)
        trials, choice = [trial], None
    ceiling = problem.target(problem.test.causal)
    test_domain = problem.dataset.test_domain
    return Record(job, test_domain, method, ceiling, trials, choice, version("holdfast"))


@lru_cache(maxsize=1)
def _as_columns(problem: Problem, device: str) -> Problem:
    if problem.has_texts:
        return with_word_features(problem)
    return with_image_features(problem, resolve_device(device))
