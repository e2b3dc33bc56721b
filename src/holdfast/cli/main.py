"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Annotated

import typer
from typer import Option

from holdfast.cli import bench, shipping
from holdfast.cli import options as shared
from holdfast.cli.diagnostics import audit, discover, explain
from holdfast.cli.evaluate import evaluate
from holdfast.cli.fit import fit
from holdfast.cli.help import HELP, OVERVIEW
from holdfast.cli.options import echo
from holdfast.cli.predict import predict
from holdfast.errors import HoldfastError, HoldfastWarning, as_a_command

app = typer.Typer(
    help="Train classifiers that keep working when the data shifts.",
    epilog=OVERVIEW.epilog,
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


def demo() -> None:
    """Train on the embedded census task, and test where a spurious correlation is reversed."""
    from holdfast.api.census import load_census
    from holdfast.api.estimators import InvariantClassifier

    echo(
        "Predicting income from census records (UCI Adult; Becker and Kohavi, CC BY 4.0).\n"
        "In training, 90% of high earners are men. In the test, 10% are. This runs:\n\n"
        "  holdfast fit train.csv --label income --shift sex=selected --env site --out model\n"
        "  holdfast evaluate model test.csv\n"
    )
    model = InvariantClassifier({"sex": "selected"}, env="site", verbose=True)
    train, test = load_census()
    model.fit(train, train["income"])
    echo(model.summary() + "\n\nOn the test file, which took no part in any choice:\n")
    echo(str(model.evaluate(test, test["income"])))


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


_COMMANDS: list[Callable[..., None]] = [demo, audit, discover, constraints, fit, evaluate, explain]
_COMMANDS += [predict, shipping.onnx, shipping.check, shipping.adapt]
_COMMANDS += [bench.sweep, bench.table, bench.study, bench.in_context, bench.export]
for command in _COMMANDS:
    own = HELP[command.__name__.replace("_", "-")]
    app.command(rich_help_panel=own.group, epilog=own.epilog)(command)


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
