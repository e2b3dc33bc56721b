"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from holdfast.errors import HoldfastError, one_of, printable

GRAPH = "Causal graph"
COLUMNS = "Columns"
GOAL = "What to aim at"
SEARCH = "Search"
ENCODERS = "Pretrained encoders"
FILES = "Reading files"
MACHINES = "Where to run"

Ray = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="A Ray cluster's HOST:PORT, or local.",
        show_default="the local cores",
        rich_help_panel=MACHINES,
    ),
]
Workers = Annotated[
    int | None,
    Option(
        metavar="N",
        min=1,
        help="Jobs at a time on this machine.",
        show_default="one for each core",
        rich_help_panel=MACHINES,
    ),
]
Label = Annotated[str, Option("--label", metavar="COL", help="The column to predict.")]
Texts = Annotated[
    list[str] | None,
    Option(metavar="COL", help="A column of prose. Repeatable.", rich_help_panel=COLUMNS),
]
Images = Annotated[
    list[str] | None,
    Option(
        metavar="COL",
        help="A column of image paths, absolute or relative to the table. Repeatable.",
        rich_help_panel=COLUMNS,
    ),
]
Drops = Annotated[
    list[str] | None,
    Option(metavar="COL", help="A column to ignore. Repeatable.", rich_help_panel=COLUMNS),
]
Subject = Annotated[
    str | None,
    Option(
        "--subject",
        metavar="COL",
        help="A person, device or shop with several rows. New rows come from new ones.",
        rich_help_panel=COLUMNS,
    ),
]
Time = Annotated[
    str | None,
    Option(
        "--time",
        metavar="COL",
        help="A date or a number. New rows come later.",
        rich_help_panel=COLUMNS,
    ),
]
Weight = Annotated[
    str | None,
    Option(
        "--weight",
        metavar="COL",
        help="How many rows of the population each row stands for. It is no feature.",
        rich_help_panel=COLUMNS,
    ),
]

Coverage = Annotated[
    float | None,
    Option(
        "--coverage",
        metavar="P",
        help="Give each row a set of classes, or an interval, that holds its label this often.",
    ),
]
Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="COL=KIND",
        help="number, category or date, in place of what is inferred. Repeatable.",
        rich_help_panel=COLUMNS,
    ),
]
Task = Annotated[
    str, Option(metavar="NAME", help="classification or regression.", rich_help_panel=COLUMNS)
]
Encoders = Annotated[
    list[str] | None,
    Option(
        metavar="MODEL",
        help="A Hugging Face name or a folder. Give one for text, one for images, or both.",
        show_default="tf-idf for text, google/siglip-base-patch16-224 for images",
        rich_help_panel=ENCODERS,
    ),
]
Shifts = Annotated[
    list[str] | None,
    Option(
        "--shift",
        metavar="COL=TYPE",
        help="An attribute, and how it relates to the label: independent, causal, confounded, "
        "selected or rater. Repeatable.",
        rich_help_panel=GRAPH,
    ),
]
Env = Annotated[
    str | None,
    Option("--env", metavar="COL", help="The environment of each row.", rich_help_panel=GRAPH),
]
Graph = Annotated[
    Path | None,
    Option(
        "--graph", metavar="FILE", help="A DOT graph, in place of --shift.", rich_help_panel=GRAPH
    ),
]
AntiCausal = Annotated[
    bool, Option("--anti-causal", help="The label causes the features.", rich_help_panel=GRAPH)
]
SamePopulation = Annotated[
    bool,
    Option(
        "--same-population", help="Environments draw on the same objects.", rich_help_panel=GRAPH
    ),
]
Domain = Annotated[
    str | None,
    Option(
        "--domain",
        metavar="COL",
        help="An attribute for another algorithm to compare across.",
        show_default="the environment",
        rich_help_panel=SEARCH,
    ),
]
Causes = Annotated[
    list[str] | None,
    Option(
        "--cause",
        metavar="COL",
        help="A column that says whether a row has one cause of the label. Repeatable.",
        rich_help_panel=COLUMNS,
    ),
]
Encoding = Annotated[
    str | None,
    Option(
        "--encoding",
        metavar="NAME",
        help="Such as cp1252.",
        show_default="utf-8",
        rich_help_panel=FILES,
    ),
]
Separator = Annotated[
    str | None,
    Option(
        "--separator",
        metavar="CHAR",
        help="Such as ';' or tab.",
        show_default="the one that parts the column names",
        rich_help_panel=FILES,
    ),
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a page to hand to a colleague.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
ModelFolder = Annotated[Path, Argument(metavar="DIR", help="The folder that fit wrote.")]
Data = Annotated[Path, Argument(metavar="DATA", help="CSV, TSV, Parquet, xlsx or JSON Lines.")]


def as_json(result: object) -> str:
    return json.dumps(result, indent=2, allow_nan=False)


def echo(text: str, err: bool = False) -> None:
    """All of a command's words go through here, since they may quote the user's data."""
    typer.echo(printable(text), err=err)


def is_regression(task: str) -> bool:
    return one_of(task, ("classification", "regression"), "task") == "regression"


def parse_types(pairs: list[str] | None) -> dict[str, str] | None:
    types: dict[str, str] = {}
    for pair in pairs or []:
        name, _, kind = (part.strip() for part in pair.rpartition("="))
        if not name or types.setdefault(name, kind.lower()) != kind.lower():
            raise HoldfastError(
                f"--type takes COL=KIND, once for a column, as in zip=category, not {pair!r}."
            )
    return types or None


def parse_shifts(pairs: list[str] | None) -> dict[str, str] | None:
    shifts = {}
    for pair in pairs or []:
        name, _, shift = (part.strip() for part in pair.rpartition("="))
        if not name:
            raise HoldfastError(f"--shift takes COL=TYPE, as in sex=selected, not {pair!r}.")
        if name in shifts:
            raise HoldfastError(
                f"--shift names {name!r} twice. For two types at once, draw them with --graph."
            )
        shifts[name] = shift
    return shifts or None
