"""The predict command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from holdfast.cli import options as shared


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
    threshold: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Give the positive class from this probability up.",
            show_default="the rule that fit saved",
        ),
    ] = None,
    coverage: shared.Coverage = None,
    copied: Annotated[
        list[str] | None,
        Option(
            "--with", metavar="COL", help="An input column, such as an id, to copy. Repeatable."
        ),
    ] = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
) -> None:
    """Write a prediction and class probabilities for each row, in order."""
    from holdfast.api.estimators import load
    from holdfast.cli.streaming import each_warning_once, predicted_parts
    from holdfast.tables.inputs import as_names
    from holdfast.tables.reading import column_types, read_parts
    from holdfast.tables.writing import check_output, write_parts

    model, names = load(folder), as_names(copied)
    if out is not None:
        check_output(out, [data, *filter(Path.is_file, folder.iterdir())])
    parts = read_parts(data, encoding, separator, [*model._model.encoder.names, *names])
    types = {name: kind for name, kind in column_types(data).items() if name in names}
    with each_warning_once(model._model.encoder.names) as counted:
        write_parts(
            predicted_parts(model, counted(parts), data, threshold, coverage, names), out, types
        )
