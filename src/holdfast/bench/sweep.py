"""A sweep: find the jobs that have no record yet, run them, and write each as it finishes."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import joblib
import torch

from holdfast.base.devices import resolve_device
from holdfast.base.progress import show_progress
from holdfast.bench.datasets import DATASETS
from holdfast.bench.executors import on_local_cores, on_ray
from holdfast.bench.folder import SweepFolder
from holdfast.bench.papers.backbone import Backbone
from holdfast.bench.problem import draw_problem
from holdfast.bench.records import Entrant, Job, Record, Request
from holdfast.errors import HoldfastError, warn

MAX_JOBS = 200_000


@dataclass(frozen=True)
class Budget:
    trials: int
    seeds: int
    # None gives each dataset its paper's.
    steps: int | None
    leave_one_out: bool = False


@dataclass(frozen=True)
class Machines:
    data: Path | None
    device: str
    workers: int | None
    ray: str | None


def run_sweep(
    entrants: Sequence[Entrant],
    budget: Budget,
    machines: Machines,
    out: Path,
    say: Callable[[str], None],
) -> None:
    if len(entrants) * budget.seeds * budget.trials > MAX_JOBS:
        raise HoldfastError(
            f"That is more than {MAX_JOBS} trials, the limit for one sweep. Lower --trials or "
            "--seeds."
        )
    if machines.workers and machines.ray not in (None, "local"):
        raise HoldfastError("A Ray cluster has its own number of workers. Leave out --workers.")
    requests = [_request(entrant, budget) for entrant in entrants]
    # Trials of one dataset and seed come together, since a worker keeps their rows.
    order = list(dict.fromkeys(map(_source, entrants)))
    jobs = [job for request in requests for job in request.jobs()]
    jobs.sort(key=lambda job: (job.seed, order.index(_source(job.entrant))))
    data = machines.data and machines.data.absolute()
    device, folder = _device(machines), SweepFolder(out)
    for name, single_cause in dict.fromkeys((e.dataset, e.single_cause) for e in entrants):
        _check_files(name, single_cause, data)

    with folder.locked():
        records = folder.records()
        _check_steps(requests, records, out)
        folder.add_requests(requests)
        done = {record.job for record in records}
        todo = [job for job in jobs if job not in done]
        say(f"{len(jobs)} runs: {len(jobs) - len(todo)} done before, {len(todo)} to do.")
        failed = _run(todo, data, device, machines, folder) if todo else 0
    if failed:
        warn(f"{failed} of these trials diverged. They are recorded as failed, and never chosen.")


def _run(
    jobs: list[Job], data: Path | None, device: str, machines: Machines, folder: SweepFolder
) -> int:
    if machines.ray is None:
        workers = machines.workers or (joblib.cpu_count() if device == "cpu" else 1)
        records = on_local_cores(jobs, data, device, workers)
    else:
        records = on_ray(jobs, data, device, machines.ray, machines.workers)
    failed = 0
    with closing(records), show_progress(verbose=True) as progress:
        for record in records:
            folder.add_record(record)
            failed += sum(trial.failure is not None for trial in record.trials)
            progress(1 / len(jobs))
    return failed


def _source(entrant: Entrant) -> tuple[str, float | None, float | None]:
    return entrant.dataset, entrant.tie, entrant.single_cause


def _request(entrant: Entrant, budget: Budget) -> Request:
    steps = budget.steps or DATASETS[entrant.dataset].steps
    return Request(entrant, steps, budget.seeds, budget.trials, budget.leave_one_out)


def _device(machines: Machines) -> str:
    # A cluster may have GPUs where this machine has none.
    on_cluster = machines.ray is not None and machines.device.strip().casefold() == "cuda"
    return "cuda" if on_cluster else str(resolve_device(machines.device))


def _check_files(name: str, single_cause: float | None, data: Path | None) -> None:
    """Fail before any work, and download once rather than once for each worker."""
    backbone = draw_problem(name, 0, None, data, single_cause).dataset.backbone
    draw_problem.cache_clear()
    if backbone:
        Backbone(backbone, torch.device("cpu"))


def _check_steps(requests: Sequence[Request], records: Sequence[Record], out: Path) -> None:
    stored = {record.job.entrant.dataset: record.job.steps for record in records}
    for request in requests:
        name = request.entrant.dataset
        if stored.get(name, request.steps) != request.steps:
            raise HoldfastError(
                f"{out} holds trials of {stored[name]} steps on {name}, which cannot be compared "
                f"with trials of {request.steps}. Use --steps {stored[name]}, or another --out."
            )
