"""One job from start to record. It is the same function on the local cores and on Ray."""

import warnings
from importlib.metadata import version

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from holdfast.algorithms.lookup import code_digest
from holdfast.algorithms.presets import find_preset
from holdfast.base.seeds import generator
from holdfast.bench.folder import Entrant, Job, Record
from holdfast.bench.problem import Problem
from holdfast.bench.sources import RowSource
from holdfast.bench.trials import prepare_problem, run_constant, run_search, run_trial
from holdfast.errors import HoldfastError, HoldfastWarning
from holdfast.metrics.labels import Predictions


def run_job(job: Job, source: RowSource, device: str) -> Record:
    """On one thread, so that the result does not depend on how many cores there are."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # The warnings are advice on a user's own table, and a diverging trial overflows.
    quiet = warnings.catch_warnings(action="ignore", category=HoldfastWarning)
    with threadpool_limits(1), quiet, np.errstate(all="ignore"):
        _check_code(job.entrant)
        # A researcher's loss may draw from torch's global generator.
        torch.manual_seed(int(generator(job.seed, "loss", job.trial).integers(2**63)))
        return record_job(job, source.draw(job), device)


def record_job(job: Job, problem: Problem, device: str) -> Record:
    preset = find_preset(job.entrant.algorithm)
    run = run_search if preset.is_search else run_trial if preset.is_trained else run_constant
    prepared = prepare_problem(problem, job.entrant, job.seed, device)
    method, trials, choice = run(job, problem, prepared)
    causal = problem.test.causal
    return Record(
        job=job,
        test_domain=problem.dataset.test_domain,
        method=method,
        ceiling=None if causal is None else problem.target(Predictions.of_decisions(causal)),
        trials=trials,
        own_choice=choice,
        holdfast_version=version("holdfast"),
        metric=problem.metric.name,
        domains=problem.domain_count,
    )


def _check_code(entrant: Entrant) -> None:
    if entrant.code is not None and code_digest(entrant.algorithm) != entrant.code:
        raise HoldfastError(
            f"The code of {entrant.algorithm} is not what the sweep began with. Run the sweep "
            "again, with the same code on every machine."
        )
