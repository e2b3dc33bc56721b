"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from holdfast.cli import bench, texts
from holdfast.cli import options as shared
from holdfast.cli.options import COLUMNS, SEARCH
from holdfast.errors import HoldfastError, HoldfastWarning

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(
    help="Train classifiers that keep working when the data shifts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("holdfast"))
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


@app.command()
def demo() -> None:
    """Train on the embedded census task, and test where the tie of sex to income is reversed."""
    from holdfast.cli.printing import evaluation_text
    from holdfast.estimator import InvariantClassifier

    folder = Path(__file__).parents[1] / "data" / "census"
    typer.echo(
        "Predicting income from census records (UCI Adult; Becker and Kohavi, CC BY 4.0).\n"
        "In training, 90% of high earners are men. In the test, 10% are. This runs:\n\n"
        "  holdfast fit train.csv --label income --shift sex=selected --env site --out model\n"
        "  holdfast evaluate model test.csv\n"
    )
    model = InvariantClassifier({"sex": "selected"}, env="site", verbose=True)
    model.fit(*_labelled(folder / "train.csv.gz", "income"))
    typer.echo(model.summary() + "\n\nOn the test file, which took no part in any choice:\n")
    typer.echo(evaluation_text(model.evaluate(*_labelled(folder / "test.csv.gz", "income"))))


@app.command()
def fit(
    train: Annotated[
        Path, Argument(metavar="TRAIN", help="CSV, TSV, Parquet, xlsx or JSON Lines.")
    ],
    label: Annotated[str, Option("--label", metavar="COL", help="The column to predict.")],
    out: Annotated[Path, Option("--out", metavar="DIR", help="The folder to save the model in.")],
    shift: shared.Shifts = None,
    env: shared.Env = None,
    graph: shared.Graph = None,
    anti_causal: shared.AntiCausal = False,
    same_population: shared.SamePopulation = False,
    text: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column of prose. Repeatable.", rich_help_panel=COLUMNS),
    ] = None,
    drop: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column to ignore. Repeatable.", rich_help_panel=COLUMNS),
    ] = None,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="An attribute, cause or environment to use as a feature too. Repeatable.",
            rich_help_panel=COLUMNS,
        ),
    ] = None,
    cause: shared.Causes = None,
    algorithm: Annotated[
        str, Option(metavar="NAME", help=f"{shared.ALGORITHMS}.", rich_help_panel=SEARCH)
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
        str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.", rich_help_panel=SEARCH)
    ] = "auto",
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Train under the graph's constraints, choose a model without target data, and save it."""
    from holdfast import storage, summary
    from holdfast.estimator import InvariantClassifier

    model = InvariantClassifier(
        shared.parse_shifts(shift),
        env=env,
        graph=graph,
        anti_causal=anti_causal,
        same_population=same_population,
        text=text,
        drop=drop,
        keep=keep,
        causes=cause,
        algorithm=algorithm,
        domain=domain,
        trials=trials,
        steps=steps,
        device=device,
        random_state=seed,
        verbose=True,
    )
    storage.check_destination(out)
    model.fit(*_labelled(train, label, encoding, separator))
    model.set_params(verbose=None).save(out)
    typer.echo(_json(summary.as_json(model._stored.model)) if as_json else model.summary())
    typer.echo(f"Saved to {out}", err=True)


@app.command()
def predict(
    folder: shared.ModelFolder,
    data: shared.Data,
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="CSV, TSV, Parquet or JSON Lines.",
            show_default="CSV on standard output",
        ),
    ] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
) -> None:
    """Write a prediction and class probabilities for each row, in order."""
    from holdfast.data.reading import read_table
    from holdfast.data.writing import write_predictions
    from holdfast.estimator import load

    model, table = load(folder), read_table(data, encoding, separator)
    if out is not None and out.exists() and any(map(out.samefile, [data, *folder.iterdir()])):
        raise HoldfastError(f"--out would overwrite {out}, which is an input. Choose another name.")
    write_predictions(model.predict_proba(table), model.classes_, out)


@app.command()
def evaluate(
    folder: shared.ModelFolder,
    data: shared.Data,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="Group by this column and the class. Repeatable.",
            show_default="the attributes",
        ),
    ] = None,
    cause: shared.Causes = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Show accuracy overall, in every group and on every cause, beside that of the baselines."""
    from holdfast.cli.printing import evaluation_json, evaluation_text
    from holdfast.estimator import load

    model = load(folder)
    result = model.evaluate(
        *_labelled(data, model._stored.label_column, encoding, separator), by=by, causes=cause
    )
    typer.echo(_json(evaluation_json(result)) if as_json else evaluation_text(result))


@app.command()
def constraints(
    label: Annotated[str, Option("--label", metavar="COL", help="The label's name.")] = "label",
    shift: shared.Shifts = None,
    env: shared.Env = None,
    graph: shared.Graph = None,
    anti_causal: shared.AntiCausal = False,
    same_population: shared.SamePopulation = False,
    as_json: shared.Json = False,
) -> None:
    """Print the independence constraints that a graph implies for the causal features, Xc."""
    from dataclasses import asdict

    from holdfast.causal.constraints import derive_constraints, why_no_constraint
    from holdfast.causal.declaration import declare
    from holdfast.errors import warn

    declared = declare(
        shared.parse_shifts(shift),
        graph,
        label=label,
        env=env,
        anti_causal=anti_causal,
        same_population=same_population,
    )
    found = derive_constraints(declared)
    if not found and not declared.attributes:
        warn(why_no_constraint(declared))
    lines = "\n".join(map(str, found)) or "No constraints."
    typer.echo(_json([asdict(constraint) for constraint in found]) if as_json else lines)


for command in (bench.sweep, bench.table, bench.study, texts.in_context, texts.export):
    app.command()(command)


def run() -> None:
    """Run a command, with warnings and a user's mistakes as plain lines on standard error."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", HoldfastWarning)
        warnings.showwarning = lambda message, *_, **__: typer.echo(f"Warning: {message}", err=True)
        try:
            app(prog_name="holdfast")
        except HoldfastError as error:
            typer.echo(f"Error: {error}", err=True)
            raise SystemExit(2) from None


def _labelled(
    path: Path, label: str, encoding: str | None = None, separator: str | None = None
) -> tuple["pd.DataFrame", "pd.Series"]:
    from holdfast.data.labelled import split_labels
    from holdfast.data.reading import read_table

    return split_labels(read_table(path, encoding, separator), label)


def _json(result: object) -> str:
    return json.dumps(result, indent=2, allow_nan=False)
