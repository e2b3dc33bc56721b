"""One job from start to record. It is the same function on the local cores and on Ray."""

import warnings
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from holdfast.algorithms.presets import find_preset
from holdfast.bench.preparing import prepare_problem
from holdfast.bench.problem import Problem, draw_problem
from holdfast.bench.records import Job, Record
from holdfast.bench.trials import run_constant, run_search, run_trial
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
        return record_job(job, problem, device)


def record_job(job: Job, problem: Problem, device: str) -> Record:
    preset = find_preset(job.entrant.algorithm)
    run = run_search if preset.is_search else run_trial if preset.is_trained else run_constant
    method, trials, choice = run(
        job, problem, prepare_problem(problem, job.entrant, job.seed, device)
    )
    ceiling = problem.target(problem.test.causal)
    test_domain = problem.dataset.test_domain
    return Record(job, test_domain, method, ceiling, trials, choice, version("holdfast"))
