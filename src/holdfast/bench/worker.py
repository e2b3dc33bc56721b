"""One job from start to record. It is the same function on the local cores and on Ray."""

import warnings
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from holdfast.bench.auto_trials import run_auto
from holdfast.bench.paper_trial import run_paper_trial
from holdfast.bench.problem import Problem, draw_problem
from holdfast.bench.records import AUTO, LINEAR_RIVAL, Job, Record
from holdfast.errors import HoldfastWarning
from holdfast.learners.backbone import Backbone
from holdfast.learners.network import resolve_device


def run_job(job: Job, folder: Path | None, device: str) -> Record:
    """On one thread, so that the result does not depend on how many cores there are."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # The warnings are advice on a user's own table, and a diverging trial overflows.
    quiet = warnings.catch_warnings(action="ignore", category=HoldfastWarning)
    with threadpool_limits(1), quiet, np.errstate(all="ignore"):
        source = job.entrant.dataset, job.seed, job.entrant.tie, folder
        problem = draw_problem(*source)
        if problem.dataset.backbone and job.entrant.algorithm in (AUTO, LINEAR_RIVAL):
            problem = _embedded(*source, device)
        return record_job(job, problem, resolve_device(device))


def record_job(job: Job, problem: Problem, device: torch.device) -> Record:
    if job.entrant.algorithm == AUTO:
        method, trials, choice = run_auto(job, problem, device)
    else:
        method, trial = run_paper_trial(job, problem, device)
        trials, choice = [trial], None
    ceiling = problem.target(problem.test.causal)
    test_domain = problem.dataset.test_domain
    return Record(job, test_domain, method, ceiling, trials, choice, version("holdfast"))


@lru_cache(maxsize=1)
def _embedded(name: str, seed: int, tie: float | None, folder: Path | None, device: str) -> Problem:
    """The problem with the frozen backbone's features in place of its images."""
    problem = draw_problem(name, seed, tie, folder)
    backbone = Backbone(str(problem.dataset.backbone), resolve_device(device))
    train, test = (
        rows._replace(inputs=backbone.embed(rows.inputs)) for rows in (problem.train, problem.test)
    )
    return replace(problem, train=train, test=test)
