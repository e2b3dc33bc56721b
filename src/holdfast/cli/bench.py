"""The research commands: sweep, table, study, in-context and export."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from holdfast.algorithms.presets import SWEEP, names_for
from holdfast.cli import options as shared
from holdfast.cli.options import MACHINES, echo
from holdfast.errors import HoldfastError, one_of

BUDGET, OUTPUT = "Budget", "Table"

Out = Annotated[
    Path, Option("--out", metavar="DIR", help="The folder for the trials. An old one is resumed.")
]
Trials = Annotated[
    int, Option(metavar="N", min=1, help="Settings to try for each seed.", rich_help_panel=BUDGET)
]
Seeds = Annotated[
    int, Option(metavar="N", min=1, help="Repeats of the whole search.", rich_help_panel=BUDGET)
]
Steps = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        help="Steps of each trial.",
        show_default="the dataset's own",
        rich_help_panel=BUDGET,
    ),
]
LeaveOneOut = Annotated[
    bool,
    Option(
        "--leave-one-out",
        help="Add the runs for that rule: each trial again, without each training domain.",
        rich_help_panel=BUDGET,
    ),
]
SingleCause = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="The share of training rows that have only one cause.",
        show_default="0.04, or 0.25 on hatexplain",
    ),
]
DataFolder = Annotated[
    Path | None,
    Option(
        "--data",
        metavar="DIR",
        help="The folder with the datasets' files.",
        show_default="download MNIST, NORB and HateXplain",
        rich_help_panel=MACHINES,
    ),
]
Device = Annotated[
    str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.", rich_help_panel=MACHINES)
]
Select = Annotated[
    str,
    Option(
        metavar="RULE",
        help="reweighted, train-domain, average, worst-class, leave-one-out, oracle or "
        "oracle-early-stop.",
        rich_help_panel=OUTPUT,
    ),
]
Format = Annotated[
    str,
    Option(
        "--format",
        metavar="NAME",
        help="text, markdown, latex, csv or json.",
        rich_help_panel=OUTPUT,
    ),
]
Settings = Annotated[
    bool, Option("--settings", help="Add each seed's winning settings.", rich_help_panel=OUTPUT)
]


def sweep(
    datasets: Annotated[
        list[str],
        Argument(
            metavar="DATASET...",
            help="A task folder, with task.json, train.csv.gz and test.csv.gz. Or a name: "
            "slab-, mnist- or norb- with causal, independent or both; slab-confounded, "
            "slab-selected or slab-anti-causal; synthetic-nlp, hatexplain, playing-cards, "
            "odds-evens, celeba-jewelry or coco-bag.",
        ),
    ],
    out: Out,
    algorithm: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"{', '.join(names_for(SWEEP))}. Or your own, as package.module:name. Repeatable.",
            show_default="those of the dataset's paper, and ours",
        ),
    ] = None,
    domain: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Compare across an attribute: its name, or the word attribute for the first.",
            show_default="env",
        ),
    ] = None,
    fix: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=NUMBER", help="Fix a setting for all trials. Repeatable."),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For task folders, what to select and score by: accuracy, balanced-accuracy, "
            "auc, log-loss, rmse or mae.",
            show_default="accuracy, or rmse",
        ),
    ] = None,
    single_cause: SingleCause = None,
    annotations: Annotated[
        bool | None,
        Option(
            "--annotations/--no-annotations",
            help="Whether algorithms may know which causes each training row has.",
            show_default="on real data only",
        ),
    ] = None,
    trials: Trials = 20,
    seeds: Seeds = 3,
    steps: Steps = None,
    leave_one_out: LeaveOneOut = False,
    data: DataFolder = None,
    ray: shared.Ray = None,
    workers: shared.Workers = None,
    device: Device = "auto",
) -> None:
    """Train algorithms on tasks or benchmark datasets by random search, and keep every trial."""
    from holdfast.bench.plan import plan_entrants
    from holdfast.bench.sources import find_sources
    from holdfast.bench.sweep import Budget, Machines, run_sweep

    fixed = _parse_settings(fix or [])
    sources = find_sources(datasets, data, metric)
    entrants = plan_entrants(sources, algorithm or [], domain, fixed, single_cause, annotations)
    budget = Budget(trials, seeds, steps, leave_one_out)
    with resumable():
        run_sweep(entrants, sources, budget, Machines(device, workers, ray), out, say)
    say(f"Saved to {out}. For the results: holdfast table {out}")


def table(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that sweep wrote.")],
    select: Select = "reweighted",
    style: Format = "text",
    settings: Settings = False,
    as_json: shared.Json = False,
) -> None:
    """Show a sweep's test accuracy or error, as the mean and standard error over seeds."""
    from holdfast.bench.folder import SweepFolder
    from holdfast.bench.formats import format_rows
    from holdfast.bench.table import read_rows

    style = _style(style, as_json)
    rows = read_rows(SweepFolder(folder), select)
    echo(format_rows(list(rows.values()), style, settings))


def study(
    name: Annotated[str, Argument(metavar="NAME", help="constraints, swapped, domain or penalty.")],
    out: Out,
    datasets: Annotated[
        list[str] | None, Argument(metavar="[DATASET]...", help="In place of the study's own.")
    ] = None,
    trials: Trials = 20,
    seeds: Seeds = 3,
    steps: Steps = None,
    data: DataFolder = None,
    ray: shared.Ray = None,
    workers: shared.Workers = None,
    device: Device = "auto",
    select: Select = "reweighted",
    style: Format = "text",
    settings: Settings = False,
    as_json: shared.Json = False,
) -> None:
    """Run one of the CACM paper's studies as a sweep, and show its table."""
    from holdfast.bench.folder import SweepFolder
    from holdfast.bench.formats import format_rows
    from holdfast.bench.papers.studies import STUDIES, study_entrants
    from holdfast.bench.sources import find_sources
    from holdfast.bench.sweep import Budget, Machines, run_sweep
    from holdfast.bench.table import LEAVE_ONE_OUT, RULES, read_rows

    name, select = one_of(name, STUDIES, "study"), one_of(select, RULES, "selection rule")
    entrants, style = study_entrants(name, datasets or []), _style(style, as_json)
    sources = find_sources([entrant.dataset for entrant in entrants], data)
    budget, folder = Budget(trials, seeds, steps, select == LEAVE_ONE_OUT), SweepFolder(out)
    with resumable():
        run_sweep(entrants, sources, budget, Machines(device, workers, ray), out, say)
    found = read_rows(folder, select)
    rows = {entrant: found[entrant] for entrant in entrants}
    echo(format_rows(list(rows.values()), style, settings))
    if name == "penalty":
        from holdfast.bench.papers.plot import save_penalty_plots

        for path in save_penalty_plots(rows, folder):
            say(f"Saved the plot to {path}")


def _parse_settings(pairs: list[str]) -> dict[str, float]:
    settings = {}
    for pair in pairs:
        name, _, value = pair.partition("=")
        if (name := name.strip()) in settings:
            raise HoldfastError(f"--set names {name!r} twice. Run the sweep once for each value.")
        try:
            settings[name] = float(value)
        except ValueError:
            raise HoldfastError(
                f"--set takes NAME=NUMBER, as in learning_rate=0.001, not {pair!r}."
            ) from None
    return settings


def _style(style: str, as_json: bool) -> str:
    from holdfast.bench.formats import FORMATS

    style = one_of(style, FORMATS, "format")
    if as_json and style not in ("text", "json"):
        raise HoldfastError(f"--json and --format {style} disagree. Give one of them.")
    return "json" if as_json else style


@contextmanager
def resumable(saved: str = "Finished trials") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say(f"Stopped. {saved} are saved: run the same command to go on.")
        raise typer.Exit(130) from None


def say(message: str) -> None:
    echo(message, err=True)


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
    from holdfast.bench.papers.endpoint import Endpoint
    from holdfast.bench.papers.in_context import Plan, run_in_context
    from holdfast.bench.plan import check_share

    check_share(single_cause)
    if not math.isfinite(temperature or 0):
        raise HoldfastError(f"--temperature must be a number, not {temperature}.")
    endpoint = Endpoint(url, model, temperature, key_env, out)
    plan = Plan(shots, rows, seeds, single_cause, data)
    with resumable("Replies"):
        results = run_in_context(datasets, plan, endpoint, workers)
    echo(json.dumps(results, indent=2) if as_json else format_in_context(results))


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
