"""The command evaluate."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from holdfast.cli import options as shared
from holdfast.cli.options import echo
from holdfast.errors import HoldfastError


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
    from holdfast.cli.reading import labelled
    from holdfast.cli.streaming import label_types, stream_labelled
    from holdfast.metrics.printing import evaluation_json
    from holdfast.tables.inputs import as_names
    from holdfast.tables.reading import read_parts, read_table
    from holdfast.tables.sampling import Strata

    model = load(folder)
    if cause and not hasattr(model, "classes_"):
        raise HoldfastError("--cause is for classes, and this model is a regression.")
    rival: Any = None
    if against is not None and (against / "model.json").is_file():
        rival = load(against)
    elif against is not None:
        # --encoding is the data's. What predict writes is UTF-8, whatever it read.
        rival = read_table(against, needed=["prediction"], has_options=False)
    label, trained = model._stored.label_column, model._model
    groups = [*trained.graph.nuisances, *trained.causes, *(by or []), *(cause or [])]
    strata = Strata(label, groups, model.subject, None, weight, bool(label_types(model)))
    parts = read_parts(data, encoding, separator, [*strata.names, *trained.encoder.names])

    options = {"to group by": by, "as a cause": cause, "as the weight": weight}
    required = {f"is named {purpose}": as_names(own) for purpose, own in options.items()}
    table, streamed, rival = stream_labelled(model, parts, data, strata, required, coverage, rival)
    rows, labels = labelled(table, data, label, label_types(model))
    rows.attrs["file"] = data.name
    result = model._evaluate(
        rows, labels, by, cause, None, weight, coverage, rival, report, streamed
    )
    echo(shared.as_json(evaluation_json(result)) if as_json else str(result))
    if report is not None:
        echo(f"Saved the report to {report}", err=True)
