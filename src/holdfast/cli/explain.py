"""The command explain."""

from typing import Annotated

import typer
from typer import Option

from holdfast.cli import options as shared
from holdfast.errors import HoldfastError


def explain(
    folder: shared.ModelFolder,
    data: shared.Data,
    row: Annotated[
        list[int] | None,
        Option(
            metavar="N",
            help="Give the reasons for this row of data, counting from 1. Repeatable.",
            show_default="1",
        ),
    ] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Show the columns and words that a model uses, beside those of plain training."""
    from holdfast.api.loading import load
    from holdfast.cli.reading import read_rows
    from holdfast.diagnostics.explaining import advice
    from holdfast.tables.inputs import as_names, respell, without_unused_twins

    model = load(folder)
    label, needed = model._stored.label_column, model._model.encoder.names
    table = read_rows(data, model.get_params()["image"], encoding, separator, needed)
    named = [label, *as_names(model._model.graph.env), *as_names(model.time)]
    table = respell(without_unused_twins(table, [*needed, *named]), named)
    if beyond := [number for number in row or [] if not 1 <= number <= len(table)]:
        raise HoldfastError(f"{data} has rows 1 to {len(table)}, so there is no --row {beyond[0]}.")
    rows = [number - 1 for number in row or [1]]
    found = model.explain(table, table.get(label), rows=rows)
    typer.echo(shared.as_json(advice.as_json(found)) if as_json else advice.as_text(found))
    if named[1:] and not found.changes_with:
        typer.echo(
            f"To see whose tie changes, give rows with {label!r} and more than one "
            f"{' or '.join(map(repr, named[1:]))}, such as the training rows.",
            err=True,
        )
