"""The commands that look for shortcuts: audit, discover and explain."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from holdfast.cli import options as shared
from holdfast.cli.options import echo
from holdfast.errors import HoldfastError

if TYPE_CHECKING:
    import pandas as pd

    from holdfast.diagnostics.discovery.proposals import Discovery


def audit(
    data: shared.Data,
    label: shared.Label,
    attribute: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column that ought not to decide the label. Repeatable."),
    ] = None,
    env: shared.Env = None,
    text: shared.Texts = None,
    image: shared.Images = None,
    types: shared.Types = None,
    drop: shared.Drops = None,
    subject: shared.Subject = None,
    time: shared.Time = None,
    task: shared.Task = "classification",
    encoder: shared.Encoders = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Show which columns correlate with the label, and suggest a fit command."""
    from holdfast.cli.reading import read_labelled
    from holdfast.data.spec import Roles
    from holdfast.diagnostics import advice
    from holdfast.diagnostics.audit import audit as audit_table
    from holdfast.metrics.labels import Classes, Quantity
    from holdfast.tables.inputs import as_names
    from holdfast.tables.kinds import checked_types

    kind, encoders = Quantity if shared.is_regression(task) else Classes, as_names(encoder)
    roles = Roles(as_names(text), as_names(drop), image=as_names(image), subject=subject, time=time)
    kinds = checked_types(shared.parse_types(types))
    needed = [*as_names(attribute), *as_names(env), *roles.names, *kinds]
    rows = read_labelled(data, label, image, encoding, separator, needed, kinds)
    options = {"label_kind": kind, "encoders": encoders, "types": kinds, "verbose": True}
    found = audit_table(*rows, as_names(attribute), env, roles, **options)
    passed = [("--encoding", encoding), ("--separator", separator)]
    passed += [("--encoder", name) for name in encoders] + [("--type", t) for t in types or []]
    words = [word for option, value in passed if value for word in (option, value)]
    command = advice.fit_command(found, str(data), words)
    echo(
        shared.as_json(advice.as_json(found, command))
        if as_json
        else advice.as_text(found, command)
    )


def discover(
    data: shared.Data,
    label: shared.Label,
    words: Annotated[
        list[str] | None,
        Option(
            metavar="WORD,WORD",
            help="Make an attribute: whether the text has any of these. Repeatable.",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write DATA with a column for each attribute.")
    ] = None,
    apply: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write these rows to --out, grouped as those of DATA are."),
    ] = None,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Also write a page with example texts or pictures."),
    ] = None,
    text: shared.Texts = None,
    image: shared.Images = None,
    types: shared.Types = None,
    drop: shared.Drops = None,
    task: shared.Task = "classification",
    encoder: shared.Encoders = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    as_json: shared.Json = False,
) -> None:
    """Propose attributes that have no column, and that correlate with the label."""
    from holdfast.api.discovering import discover as discover_in
    from holdfast.cli.reading import labelled, with_image_paths
    from holdfast.diagnostics.discovery import advice
    from holdfast.tables.inputs import as_names
    from holdfast.tables.reading import read_table
    from holdfast.tables.writing import check_output, write_table

    if out is not None:
        check_output(out, [data, apply or data])
    elif apply is not None:
        raise HoldfastError("--apply needs --out, the file to write its rows to.")
    kinds = shared.parse_types(types)
    named = [*as_names(text), *as_names(image)]
    table = read_table(data, encoding, separator, [label, *named, *as_names(drop), *(kinds or ())])
    written = table if apply is None else read_table(apply, encoding, separator, named)
    found = discover_in(
        *labelled(with_image_paths(table, image, data), data, label, kinds),
        text=text,
        image=image,
        encoder=encoder,
        drop=drop,
        types=kinds,
        words=words,
        task=task,
        report=report,
        verbose=True,
    )
    if out is not None:
        write_table(_with_groups(found, written, as_names(image), apply or data, out), out)
    passed = {"--task": ["regression"] * shared.is_regression(task), "--text": text}
    passed |= {"--image": image, "--encoder": encoder, "--type": types, "--drop": drop}
    command = _fit_command(found, out, passed) if found.proposals and not apply else None
    if as_json:
        echo(shared.as_json(advice.as_json(found) | {"command": command}))
    else:
        echo(advice.as_text(found))
        if command:
            first = "" if out else "Write the columns with --out grouped.csv. "
            echo(f"\n{first}To declare {found.proposals[0].column}:\n  {command}")
    if report is None and any(proposal.medium == "image" for proposal in found.proposals):
        echo("To see each group's pictures, add --report groups.html", err=True)
    for path in filter(None, (out, report)):
        echo(f"Saved {path}", err=True)


def _with_groups(
    found: "Discovery", table: "pd.DataFrame", images: Sequence[str], source: Path, out: Path
) -> "pd.DataFrame":
    """The cells stay as they were, but for image paths that must now start from another folder."""
    from holdfast.cli.reading import with_image_paths
    from holdfast.features.embedded import items_of
    from holdfast.tables.inputs import respell

    table, grouped = respell(table, images), found.assign(with_image_paths(table, images, source))
    way = Path(os.path.relpath(source.parent.resolve(), out.parent.resolve()))
    for name in [name for name in images if name in table and way != Path()]:
        paths = [item and (way / item).as_posix() for item in items_of(table[name], "image")]
        table = table.assign(**{name: paths})
    return table.assign(**{p.column: grouped[p.column].array for p in found.proposals})


def _fit_command(found: "Discovery", out: Path | None, passed: dict[str, list[str] | None]) -> str:
    first, *others = (proposal.column for proposal in found.proposals)
    words = ["holdfast", "fit", str(out or "grouped.csv"), "--label", found.label]
    words += ["--shift", f"{first}=selected"]
    for option, values in (*passed.items(), ("--drop", others)):
        words += [word for value in values or [] for word in (option, value)]
    return shlex.join([*words, "--out", "model"])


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
    """Show the columns and words that a model uses, beside those of ERM."""
    from holdfast.api.estimators import load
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
    echo(shared.as_json(advice.as_json(found)) if as_json else advice.as_text(found))
    if named[1:] and not found.changes_with:
        echo(
            f"To see whose correlation changes, give rows with {label!r} and more than one "
            f"{' or '.join(map(repr, named[1:]))}, such as the training rows.",
            err=True,
        )
