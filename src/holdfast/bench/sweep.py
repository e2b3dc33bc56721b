"""A sweep: find the jobs that have no record yet, run them, and write each as it finishes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import joblib
import torch

from holdfast.base.devices import resolve_device
from holdfast.base.progress import show_progress
from holdfast.bench.datasets import DATASETS
from holdfast.bench.executors import on_local_cores, on_ray
from holdfast.bench.folder import Entrant, Job, Record, Request, SweepFolder
from holdfast.bench.papers.images import Backbone
from holdfast.bench.problem import draw_problem
from holdfast.bench.sources import RowSource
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
    device: str
    workers: int | None
    ray: str | None


def run_sweep(
    entrants: Sequence[Entrant],
    sources: Mapping[str, RowSource],
    budget: Budget,
    machines: Machines,
    out: Path,
    say: Callable[[str], None],
) -> None:
    _check_size(len(entrants) * budget.seeds * budget.trials)
    if machines.workers and machines.ray not in (None, "local"):
        raise HoldfastError("A Ray cluster has its own number of workers. Leave out --workers.")
    device, folder, requests = _device(machines), SweepFolder(out), []
    alike = defaultdict(list)
    for entrant in entrants:
        alike[_rows_of(entrant)].append(entrant)
    for (name, *_), some in alike.items():
        steps, domains = _inspect(sources[name], some[0], budget)
        for entrant in some:
            request = Request(
                entrant, steps, budget.seeds, budget.trials, budget.leave_one_out, domains
            )
            requests.append(request)
    _check_size(sum(r.seeds * r.trials * max(r.domains * r.leave_one_out, 1) for r in requests))
    # Trials of one dataset and seed come together, since a worker keeps their rows.
    jobs = sorted((job for request in requests for job in request.jobs()), key=lambda job: job.seed)
    requests.sort(key=lambda request: entrants.index(request.entrant))

    with folder.locked():
        records = folder.records()
        _check_comparable(requests, records, out)
        folder.add_requests(requests)
        done = {record.job for record in records}
        todo = [job for job in jobs if job not in done]
        say(f"{len(jobs)} runs: {len(jobs) - len(todo)} done before, {len(todo)} to do.")
        failed = _run(todo, sources, device, machines, folder) if todo else 0
    if failed:
        warn(f"{failed} of these trials diverged. They are recorded as failed, and never chosen.")


def _run(
    jobs: list[Job],
    sources: Mapping[str, RowSource],
    device: str,
    machines: Machines,
    folder: SweepFolder,
) -> int:
    if machines.ray is None:
        workers = machines.workers or (joblib.cpu_count() if device == "cpu" else 1)
        records = on_local_cores(jobs, sources, device, workers)
    else:
        records = on_ray(jobs, sources, device, machines.ray, machines.workers)
    failed = 0
    with closing(records), show_progress(verbose=True) as progress:
        for record in records:
            folder.add_record(record)
            failed += sum(trial.failure is not None for trial in record.trials)
            progress(1 / len(jobs))
    return failed


def _rows_of(entrant: Entrant) -> tuple[str, float | None, float | None]:
    return entrant.dataset, entrant.tie, entrant.single_cause


def _device(machines: Machines) -> str:
    # A cluster may have GPUs where this machine has none.
    on_cluster = machines.ray is not None and machines.device.strip().casefold() == "cuda"
    return "cuda" if on_cluster else str(resolve_device(machines.device))


def _check_size(trials: int) -> None:
    if trials > MAX_JOBS:
        raise HoldfastError(
            f"That is more than {MAX_JOBS} trials, the limit for one sweep. Lower --trials or "
            "--seeds."
        )


def _inspect(source: RowSource, entrant: Entrant, budget: Budget) -> tuple[int, int]:
    """The steps of a trial, and the number of domains.

    This fails before any work, and downloads once rather than once for each worker.
    """
    problem = source.draw(Job(entrant, 0, 0, 0))
    draw_problem.cache_clear()
    if backbone := problem.dataset.backbone:
        Backbone(backbone, torch.device("cpu"))
    if budget.leave_one_out and problem.domain_count < 2:
        raise HoldfastError(
            f"{source.name} has one domain, so none can be left out. Name an env in its task.json, "
            "or leave out --leave-one-out."
        )
    return budget.steps or problem.dataset.steps, problem.domain_count


def _check_comparable(requests: Sequence[Request], records: Sequence[Record], out: Path) -> None:
    stored = {record.job.entrant.dataset: record.job for record in records}
    for request in requests:
        name = request.entrant.dataset
        if (job := stored.get(name)) is None:
            continue
        if job.entrant.data != request.entrant.data and name in DATASETS:
            raise HoldfastError(
                f"{out} holds trials on another version of {name}, which cannot be compared with "
                "these. holdfast table still reads them. Choose another --out."
            )
        if job.entrant.data != request.entrant.data:
            raise HoldfastError(
                f"{out} holds trials on other files of {name}, or for another --metric, which "
                "cannot be compared with these. Put those files back, or choose another --out."
            )
        if job.steps != request.steps:
            raise HoldfastError(
                f"{out} holds trials of {job.steps} steps on {name}, which cannot be compared "
                f"with trials of {request.steps}. Use --steps {job.steps}, or another --out."
            )
