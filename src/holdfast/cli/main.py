"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import io
import os
import signal
import sys
import threading
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from holdfast.cli import bench, shipping
from holdfast.cli import options as shared
from holdfast.cli.diagnostics import audit, discover, explain
from holdfast.cli.fit import fit
from holdfast.cli.options import echo
from holdfast.cli.predict import predict
from holdfast.errors import HoldfastError, HoldfastWarning, as_a_command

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

        echo(version("holdfast"))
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
    from holdfast.api.estimators import InvariantClassifier
    from holdfast.cli.reading import read_labelled

    folder = Path(__file__).parents[1] / "data" / "census"
    echo(
        "Predicting income from census records (UCI Adult; Becker and Kohavi, CC BY 4.0).\n"
        "In training, 90% of high earners are men. In the test, 10% are. This runs:\n\n"
        "  holdfast fit train.csv --label income --shift sex=selected --env site --out model\n"
        "  holdfast evaluate model test.csv\n"
    )
    model = InvariantClassifier({"sex": "selected"}, env="site", verbose=True)
    model.fit(*read_labelled(folder / "train.csv.gz", "income"))
    echo(model.summary() + "\n\nOn the test file, which took no part in any choice:\n")
    echo(str(model.evaluate(*read_labelled(folder / "test.csv.gz", "income"))))


app.command()(audit)
app.command()(discover)
app.command()(fit)


app.command()(predict)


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
    weight: shared.Weight = None,
    coverage: shared.Coverage = None,
    against: Annotated[
        Path | None,
        Option(
            metavar="PREDICTIONS_OR_DIR",
            help="Another model's folder, or its predictions for these rows, to compare with.",
        ),
    ] = None,
    report: shared.Report = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Show how a model does overall, in every group and on every cause, beside the baselines."""
    from holdfast.api.estimators import load
    from holdfast.cli.reading import labelled, read_rows
    from holdfast.metrics.printing import evaluation_json
    from holdfast.tables.cells import spelling
    from holdfast.tables.inputs import as_names, without_unused_twins
    from holdfast.tables.reading import read_table

    model = load(folder)
    if cause and not hasattr(model, "classes_"):
        raise HoldfastError("--cause is for classes, and this model is a regression.")
    label, images = model._stored.label_column, model.get_params()["image"]
    named = [*model._model.graph.nuisances, *model._model.causes, *(by or []), *(cause or [])]
    needed = [*model._model.encoder.names, *named, *as_names(model.subject), *as_names(weight)]
    table = read_rows(data, images, encoding, separator, [label, *needed])
    has_blank_word = any(spelling(name) is None for name in getattr(model, "classes_", ()))
    types = {label: "category"} if has_blank_word else model.types
    rows = labelled(without_unused_twins(table, [label, *needed]), data, label, types)
    rival: Any = None
    if against is not None and (against / "model.json").is_file():
        rival = load(against)
    elif against is not None:
        # --encoding is the data's. What predict writes is UTF-8, whatever it read.
        rival = read_table(against, needed=["prediction"], has_options=False)
        rival = rival.loc[rows[0].index] if len(rival) == len(table) else rival
    rows[0].attrs["file"] = data.name

    causes = {"causes": cause} if cause else {}
    result = model.evaluate(
        *rows,
        by=by,
        sample_weight=weight,
        coverage=coverage,
        against=rival,
        report=report,
        **causes,
    )
    echo(shared.as_json(evaluation_json(result)) if as_json else str(result))
    if report is not None:
        echo(f"Saved the report to {report}", err=True)


app.command()(explain)
app.command()(shipping.onnx)
app.command()(shipping.check)
app.command()(shipping.adapt)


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
    echo(shared.as_json([asdict(constraint) for constraint in found]) if as_json else lines)


for command in (bench.sweep, bench.table, bench.study, bench.in_context, bench.export):
    app.command()(command)


def run() -> None:
    """Run a command, with warnings and a user's mistakes as plain lines on standard error."""
    # On Windows, redirected output has an encoding that lacks most scripts.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        # A scheduler's stop then unwinds like an error, and leaves no partial file.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with warnings.catch_warnings(), as_a_command():
        warnings.simplefilter("default", HoldfastWarning)
        warnings.showwarning = lambda message, *_, **__: echo(f"Warning: {message}", err=True)
        try:
            app(prog_name="holdfast")
        except HoldfastError as error:
            echo(f"Error: {error}", err=True)
            raise SystemExit(2) from None
        except OSError as error:
            place = error.filename or "the output"
            echo(f"Error: Cannot use {place}: {error.strerror or error}.", err=True)
            _drop_unwritten_output()
            raise SystemExit(2) from None


def _drop_unwritten_output() -> None:
    """Python would try it again as it exits, and end with another status."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
