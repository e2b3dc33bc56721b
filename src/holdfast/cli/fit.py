"""The command fit."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from holdfast.algorithms.presets import FIT, names_for
from holdfast.cli import options as shared
from holdfast.cli.options import COLUMNS, ENCODERS, FILES, GOAL, MACHINES, SEARCH, echo
from holdfast.errors import HoldfastError, listing, warn

# Options that Python calls by another name.
_ARGUMENTS = {"shift": "shifts", "cause": "causes", "seed": "random_state", "workers": "n_jobs"}


def fit(
    context: Context,
    train: Annotated[
        Path, Argument(metavar="TRAIN", help="CSV, TSV, Parquet, xlsx or JSON Lines.")
    ],
    out: Annotated[Path, Option("--out", metavar="DIR", help="The folder to save the model in.")],
    label: Annotated[str | None, Option(metavar="COL", help="The column to predict.")] = None,
    like: Annotated[
        Path | None,
        Option(metavar="DIR", help="Take this model's label and options, except those given here."),
    ] = None,
    shift: shared.Shifts = None,
    env: shared.Env = None,
    graph: shared.Graph = None,
    anti_causal: shared.AntiCausal = False,
    same_population: shared.SamePopulation = False,
    text: shared.Texts = None,
    image: shared.Images = None,
    types: shared.Types = None,
    drop: shared.Drops = None,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="Use this column as a feature, even if it is declared or looks like an id or a "
            "leak. It then changes no fold. Repeatable.",
            rich_help_panel=COLUMNS,
        ),
    ] = None,
    cause: shared.Causes = None,
    subject: shared.Subject = None,
    time: shared.Time = None,
    weight: shared.Weight = None,
    task: shared.Task = "classification",
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="accuracy, balanced-accuracy, worst-group, auc or log-loss. For regression, rmse "
            "or mae.",
            show_default="accuracy, or rmse",
            rich_help_panel=GOAL,
        ),
    ] = None,
    positive: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="Of two classes, the one to find.",
            show_default="yes, true or 1; or a rare class",
            rich_help_panel=GOAL,
        ),
    ] = None,
    miss_cost: Annotated[
        float | None,
        Option(
            metavar="N",
            help="How many false alarms one missed --positive costs.",
            rich_help_panel=GOAL,
        ),
    ] = None,
    encoder: shared.Encoders = None,
    finetune: Annotated[
        bool, Option("--finetune", help="Train the encoders too.", rich_help_panel=ENCODERS)
    ] = False,
    learning_rate: Annotated[
        float | None,
        Option(
            metavar="RATE", help="For --finetune.", show_default="5e-5", rich_help_panel=ENCODERS
        ),
    ] = None,
    batch_size: Annotated[
        int | None,
        Option(metavar="N", help="For --finetune.", show_default="32", rich_help_panel=ENCODERS),
    ] = None,
    algorithm: Annotated[
        str,
        Option(
            metavar="NAME",
            help=f"{', '.join(names_for(FIT))}. Or your own, as package.module:name.",
            rich_help_panel=SEARCH,
        ),
    ] = "auto",
    domain: shared.Domain = None,
    trials: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Budget: how many candidates to train.",
            show_default="all",
            rich_help_panel=SEARCH,
        ),
    ] = None,
    steps: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Budget: steps for each candidate.",
            show_default="suited to the rows",
            rich_help_panel=SEARCH,
        ),
    ] = None,
    seed: Annotated[
        int,
        Option(
            metavar="N", help="Sets folds, batches and starting weights.", rich_help_panel=SEARCH
        ),
    ] = 0,
    device: Annotated[
        str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.", rich_help_panel=MACHINES)
    ] = "auto",
    workers: shared.Workers = None,
    ray: shared.Ray = None,
    max_rows: Annotated[
        int | None,
        Option(
            metavar="N",
            min=100,
            help="A longer table is sampled down to about this many rows.",
            show_default="500,000, or 50 million cells",
            rich_help_panel=FILES,
        ),
    ] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Train under the graph's constraints, choose a model without target data, and save it."""
    from holdfast.api.estimators import InvariantClassifier, InvariantRegressor, load
    from holdfast.cli.reading import labelled, read_training
    from holdfast.model import storage, summary

    arguments = {_ARGUMENTS.get(name, name): value for name, value in context.params.items()}
    arguments |= {"shifts": shared.parse_shifts(shift), "types": shared.parse_types(types)}
    known = InvariantClassifier().get_params().keys() - {"label"}
    arguments = {
        name: None if value == () else value for name, value in arguments.items() if name in known
    }
    is_regression = shared.is_regression(task)
    if like is not None:
        earlier, given = load(like), _given(context)
        was_regression = isinstance(earlier, InvariantRegressor)
        is_regression = is_regression if "task" in given else was_regression
        # What to aim at is of one label.
        if is_regression != was_regression or label not in (None, earlier._stored.label_column):
            given |= {"metric", "positive", "miss_cost"}
        arguments = _like(earlier.get_params(deep=False), arguments, given)
        label, weight = (
            label or earlier._stored.label_column,
            weight or earlier._stored.weight_column,
        )
        max_rows = max_rows or earlier._stored.max_rows
    if label is None:
        raise HoldfastError("Name the column to predict with --label, or a model with --like.")
    model = (InvariantRegressor if is_regression else InvariantClassifier)(**arguments)
    model.set_params(verbose=True)
    storage.check_destination(out)
    with ExitStack() as machines:
        if ray is not None:
            from holdfast.algorithms.lookup import checked_name, own_modules
            from holdfast.base.cluster import jobs_on_ray

            modules = own_modules([checked_name(model.algorithm, FIT)])
            machines.enter_context(jobs_on_ray(ray, workers, int("cuda" in device), modules))
            model.set_params(n_jobs=None)
        sample = read_training(train, model, label, weight, max_rows, encoding, separator)
        rows = labelled(sample.table, train, label, model.types)
        model._fit(*rows, None, None, weight, sample._replace(table=None))
    model.set_params(verbose=None).save(out)
    counts = {"rows_used": len(rows[1]), "rows_read": sample.drawn_from or len(rows[1])}
    echo(shared.as_json(summary.as_json(model._model) | counts) if as_json else model.summary())
    echo(f"Saved to {out}", err=True)


def _given(context: Context) -> set[str]:
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {_ARGUMENTS.get(n, n) for n, own in sources.items() if own and own.name == "COMMANDLINE"}


def _like(earlier: dict[str, Any], arguments: dict[str, Any], given: set[str]) -> dict[str, Any]:
    # Shifts and a graph say the same, so either replaces both. The device is this machine's.
    wins = given | {"device"} | ({"shifts", "graph"} if given & {"shifts", "graph"} else set())
    if "drop" in given and (back := set(earlier["drop"] or ()) - set(arguments["drop"])):
        warn(
            f"--drop replaces that model's list, so {listing(sorted(back))} is no longer left out."
        )
    return earlier | {name: value for name, value in arguments.items() if name in wins}
