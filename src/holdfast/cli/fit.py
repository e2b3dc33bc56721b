"""The command fit."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from holdfast.algorithms.presets import FIT, names_for
from holdfast.cli import options as shared
from holdfast.cli.options import COLUMNS, ENCODERS, GOAL, SEARCH, echo


def fit(
    train: Annotated[
        Path, Argument(metavar="TRAIN", help="CSV, TSV, Parquet, xlsx or JSON Lines.")
    ],
    label: shared.Label,
    out: Annotated[Path, Option("--out", metavar="DIR", help="The folder to save the model in.")],
    shift: shared.Shifts = None,
    env: shared.Env = None,
    graph: shared.Graph = None,
    anti_causal: shared.AntiCausal = False,
    same_population: shared.SamePopulation = False,
    text: shared.Texts = None,
    image: shared.Images = None,
    types: shared.Types = None,
    drop: shared.Drops = None,
    keep: Annotated[
        list[str] | None,
        Option(
            metavar="COL",
            help="A column to take as it is: a feature though it is declared or looks like an id "
            "or a leak, with new rows from the same people and period. Repeatable.",
            rich_help_panel=COLUMNS,
        ),
    ] = None,
    cause: shared.Causes = None,
    subject: shared.Subject = None,
    time: shared.Time = None,
    weight: shared.Weight = None,
    task: shared.Task = "classification",
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="accuracy, balanced-accuracy, worst-group, auc or log-loss. For regression, rmse "
            "or mae.",
            show_default="accuracy, or rmse",
            rich_help_panel=GOAL,
        ),
    ] = None,
    positive: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            help="Of two classes, the one to find.",
            show_default="yes, true or 1; or a rare class",
            rich_help_panel=GOAL,
        ),
    ] = None,
    miss_cost: Annotated[
        float | None,
        Option(
            metavar="N",
            help="How many false alarms one missed --positive costs.",
            rich_help_panel=GOAL,
        ),
    ] = None,
    encoder: shared.Encoders = None,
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
        str,
        Option(
            metavar="NAME",
            help=f"{', '.join(names_for(FIT))}. Or your own, as package.module:name.",
            rich_help_panel=SEARCH,
        ),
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
    from holdfast.api.estimators import InvariantClassifier, InvariantRegressor
    from holdfast.cli.reading import declared_columns, read_labelled
    from holdfast.model import storage, summary

    model = (InvariantRegressor if shared.is_regression(task) else InvariantClassifier)(
        shared.parse_shifts(shift),
        env=env,
        graph=graph,
        anti_causal=anti_causal,
        same_population=same_population,
        text=text,
        image=image,
        types=shared.parse_types(types),
        drop=drop,
        keep=keep,
        causes=cause,
        subject=subject,
        time=time,
        metric=metric,
        positive=positive,
        miss_cost=miss_cost,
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
    needed = [*declared_columns(model, label), *filter(None, [weight])]
    rows = read_labelled(train, label, image, encoding, separator, needed, model.types)
    model.fit(*rows, sample_weight=weight)
    model.set_params(verbose=None).save(out)
    echo(shared.as_json(summary.as_json(model._model)) if as_json else model.summary())
    echo(f"Saved to {out}", err=True)
