"""The command audit."""

from typing import Annotated

import typer
from typer import Option

from holdfast.cli import options as shared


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
    """Before training: show which columns are tied to the label, and suggest a fit command."""
    from holdfast.cli.reading import read_labelled
    from holdfast.data.roles import Roles
    from holdfast.diagnostics import advice
    from holdfast.diagnostics.audit import audit as audit_table
    from holdfast.metrics.classes import Classes
    from holdfast.metrics.quantity import Quantity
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
    typer.echo(
        shared.as_json(advice.as_json(found, command))
        if as_json
        else advice.as_text(found, command)
    )
