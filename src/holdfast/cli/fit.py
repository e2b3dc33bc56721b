"""The command fit."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from holdfast.cli import options as shared
from holdfast.cli.options import COLUMNS, ENCODERS, SEARCH
from holdfast.errors import one_of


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
    image: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="A column of image paths, absolute or relative to the table. Repeatable.",
            rich_help_panel=COLUMNS,
        ),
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
    task: Annotated[
        str, Option(metavar="NAME", help="classification or regression.", rich_help_panel=COLUMNS)
    ] = "classification",
    encoder: Annotated[
        list[str] | None,
        Option(
            metavar="MODEL",
            help="A Hugging Face name or a folder. Give one for text, one for images, or both.",
            show_default="tf-idf for text, microsoft/resnet-50 for images",
            rich_help_panel=ENCODERS,
        ),
    ] = None,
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
    from holdfast.cli.reading import read_labelled
    from holdfast.estimators.classifier import InvariantClassifier
    from holdfast.estimators.regressor import InvariantRegressor

    tasks = {"classification": InvariantClassifier, "regression": InvariantRegressor}
    model = tasks[one_of(task, tasks, "task")](
        shared.parse_shifts(shift),
        env=env,
        graph=graph,
        anti_causal=anti_causal,
        same_population=same_population,
        text=text,
        image=image,
        drop=drop,
        keep=keep,
        causes=cause,
        encoder=encoder,
        finetune=finetune,
        algorithm=algorithm,
        domain=domain,
        trials=trials,
        steps=steps,
        learning_rate=learning_rate,
        batch_size=batch_size,
        device=device,
        random_state=seed,
        verbose=True,
    )
    storage.check_destination(out)
    model.fit(*read_labelled(train, label, image, encoding, separator))
    model.set_params(verbose=None).save(out)
    typer.echo(shared.as_json(summary.as_json(model._model)) if as_json else model.summary())
    typer.echo(f"Saved to {out}", err=True)
