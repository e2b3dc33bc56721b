"""The commands for a model in use: onnx, check and adapt."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from holdfast.cli import options as shared
from holdfast.cli.options import echo
from holdfast.errors import HoldfastError, naming

if TYPE_CHECKING:
    import pandas as pd

    from holdfast.api.base import InvariantEstimator


def onnx(
    folder: shared.ModelFolder,
    out: Annotated[Path, Option("--out", metavar="FILE.onnx", help="The file to write.")],
    coverage: shared.Coverage = None,
    as_json: shared.Json = False,
) -> None:
    """Write the model as one file that predicts with onnxruntime alone."""
    from holdfast.api.estimators import load
    from holdfast.tables.kinds import describe_kinds

    model = load(folder)
    inputs, kinds = model.to_onnx(out, coverage=coverage), model._model.encoder.kinds
    text = "\n  ".join(
        ["Inputs: doubles with NaN for numbers, and strings for the rest", *describe_kinds(kinds)]
    )
    echo(shared.as_json({"inputs": inputs.to_dict()}) if as_json else text)
    echo(f"Saved to {out}. Serve it with onnxruntime 1.24 or later.", err=True)


def check(
    folder: shared.ModelFolder,
    data: shared.Data,
    strict: Annotated[
        bool, Option("--strict", help="Exit with status 1 if there is a fault.")
    ] = False,
    report: shared.Report = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """With no labels: find the columns that have changed, and estimate the accuracy."""
    from holdfast.api.estimators import load
    from holdfast.monitoring.printing import check_json

    model = load(folder)
    result = model.check(_read(model, data, encoding, separator), report=report)
    echo(shared.as_json(check_json(result)) if as_json else str(result))
    if report is not None:
        echo(f"Saved the report to {report}", err=True)
    raise typer.Exit(int(strict and result.problems.is_fault.any()))


def adapt(
    folder: shared.ModelFolder,
    data: shared.Data,
    out: Annotated[Path, Option("--out", metavar="DIR", help="The folder for the new model.")],
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Write a new model that suits new rows, where that is safe. It uses any labels they have."""
    from holdfast.api.adaptation import adaptation_json
    from holdfast.api.estimators import load
    from holdfast.model.storage import check_destination
    from holdfast.tables.inputs import as_table, respell

    model = load(folder)
    if out.exists() and out.samefile(folder):
        raise HoldfastError(f"adapt leaves the old model in {folder}. Choose another --out.")
    check_destination(out)
    label, table = model._stored.label_column, _read(model, data, encoding, separator)
    table = respell(as_table(table, [label, *model._model.encoder.names]), [label])
    if label not in table:
        echo(f"{data} has no column {label!r}, so adapt goes without labels.", err=True)
    with naming(data):
        result = model.adapt(table, table.get(label))
    result.model.save(out)
    echo(shared.as_json(adaptation_json(result)) if as_json else str(result))
    echo(f"Saved {'a model that predicts the same ' * (result.method == 'none')}to {out}", err=True)


def _read(
    model: "InvariantEstimator", data: Path, encoding: str | None, separator: str | None
) -> "pd.DataFrame":
    from holdfast.cli.reading import read_rows

    images, needed = model.get_params()["image"], model._model.encoder.names
    table = read_rows(data, images, encoding, separator, needed)
    if not len(table):
        raise HoldfastError(f"{data} has no rows of data.")
    return table
