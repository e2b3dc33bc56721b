"""A trained model and its baselines on labelled rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from holdfast.data.columns import Matrix
from holdfast.data.guides import Guide
from holdfast.data.labels import match_labels
from holdfast.data.tables import require, respell
from holdfast.errors import listing, warn
from holdfast.groups import Codes
from holdfast.metrics.groups import Evaluation, evaluate_groups
from holdfast.model import Model, probabilities
from holdfast.search.contest import Blend


def evaluate(
    model: Model, features: Matrix, labels: pd.Series, table: pd.DataFrame, by: Sequence[str]
) -> Evaluation:
    """`table` holds the columns to group by: those in `by`, or else the model's attributes."""
    y, names = match_labels(labels, model.classes)
    grouping = {model.graph.label: (y, names), **_grouping(model, table, by)}

    def score(blend: Blend) -> Evaluation:
        return evaluate_groups(np.argmax(probabilities(blend, features), axis=1) == y, grouping)

    baselines = {name: score(blend) for name, blend in model.outcome.baselines.items()}
    return replace(score(model.outcome.chosen), baselines=baselines)


def _grouping(
    model: Model, table: pd.DataFrame, by: Sequence[str]
) -> Mapping[str, tuple[Codes, list[str]]]:
    wanted = [
        n for n in by or model.graph.attributes or model.graph.guides if n != model.graph.label
    ]
    table = respell(table, wanted)
    if by:
        require(table, wanted, "is named to group by")
    present = [name for name in wanted if name in table]
    if absent := [name for name in wanted if name not in table]:
        others = f" and {listing(present)}" if present else " only"
        warn(f"The data has no column {listing(absent)}, so the groups are by class{others}.")
    fitted = {guide.name: guide for guide in model.guides}
    return {n: (fitted.get(n) or Guide.fit(table[n])).encode(table[n]) for n in present}
