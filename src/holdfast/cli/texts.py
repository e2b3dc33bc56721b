"""The commands for the benchmark's text datasets: in-context and export."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from holdfast.cli import options as shared
from holdfast.cli.bench import DataFolder, SingleCause, resumable, say
from holdfast.errors import HoldfastError, one_of


def in_context(
    datasets: Annotated[
        list[str], Argument(metavar="DATASET...", help="synthetic-nlp or hatexplain.")
    ],
    url: Annotated[
        str,
        Option("--url", metavar="URL", help="An OpenAI-compatible API: http://localhost:8080/v1."),
    ],
    model: Annotated[str, Option("--model", metavar="NAME", help="The model's name there.")],
    out: Annotated[
        Path, Option("--out", metavar="DIR", help="The folder for replies. An old one is resumed.")
    ],
    shots: Annotated[int, Option(metavar="N", help="Training rows in each prompt.")] = 30,
    rows: Annotated[int, Option(metavar="N", help="The most test rows for each seed.")] = 120,
    seeds: Annotated[
        int, Option(metavar="N", min=1, max=1000, help="Repeats, with new shots.")
    ] = 3,
    temperature: Annotated[
        float | None, Option(metavar="T", min=0, show_default="the endpoint's own")
    ] = None,
    key_env: Annotated[
        str | None,
        Option(metavar="NAME", help="The variable with the key.", show_default="OPENAI_API_KEY"),
    ] = None,
    workers: Annotated[int, Option(metavar="N", min=1, max=64, help="Requests at a time.")] = 4,
    single_cause: SingleCause = None,
    data: DataFolder = None,
    as_json: shared.Json = False,
) -> None:
    """Ask a chat model few-shot questions, and score it on every cause."""
    from holdfast.bench.formats import format_in_context
    from holdfast.bench.papers.in_context.endpoint import Endpoint
    from holdfast.bench.papers.in_context.experiment import Plan, run_in_context
    from holdfast.bench.plan import check_share

    check_share(single_cause)
    if not math.isfinite(temperature or 0):
        raise HoldfastError(f"--temperature must be a number, not {temperature}.")
    endpoint = Endpoint(url, model, temperature, key_env, out)
    plan = Plan(shots, rows, seeds, single_cause, data)
    with resumable("Replies"):
        results = run_in_context(datasets, plan, endpoint, workers)
    typer.echo(json.dumps(results, indent=2) if as_json else format_in_context(results))


def export(
    dataset: Annotated[str, Argument(metavar="DATASET", help="synthetic-nlp.")],
    out: Annotated[Path, Option("--out", metavar="DIR", help="The folder for the files.")],
    seed: Annotated[int, Option(metavar="N", min=0, help="Which of a sweep's seeds.")] = 0,
    single_cause: SingleCause = None,
) -> None:
    """Write a generated dataset as CSV files, with its feature lists."""
    from holdfast.bench.papers.export import NAME, export_synthetic_nlp
    from holdfast.bench.plan import check_share

    one_of(dataset, [NAME], "dataset to export:")
    check_share(single_cause)
    say(f"Saved {', '.join(export_synthetic_nlp(seed, single_cause, out))} to {out}")
