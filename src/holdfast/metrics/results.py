"""What `evaluate` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.metrics.groups import Grouping, metric_table, slice_table
from holdfast.metrics.labels import Classes, Predictions
from holdfast.metrics.metric import Metric
from holdfast.metrics.sets import SetFigures


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`accuracy` is the plain mean over rows. `metrics` has every metric by its name.

    `groups` is indexed by the label and the grouping columns. It has the columns `rows`,
    `accuracy`, and `low` and `high` for a 90% interval. `slices` has every metric for each value of
    the grouping columns, with the classes together. `baselines` has the same for each baseline.

    `differences` is ours minus a rival's, by rival and metric, with the columns `value`, `low` and
    `high`. `verdict` says it in words. `sets` is None unless a coverage is asked for.

    The rest is None unless causes are named. `causes` has a line for each that occurs alone.
    `subgroups` splits those by class, and adds the rows that have no cause, under a blank.
    """

    accuracy: float
    worst_group_accuracy: float
    groups: pd.DataFrame
    baselines: dict[str, "Evaluation"] = field(default_factory=dict, repr=False)
    best_cause_accuracy: float | None = None
    worst_cause_accuracy: float | None = None
    worst_subgroup_accuracy: float | None = None
    causes: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    metrics: dict[str, float] = field(default_factory=dict, repr=False)
    slices: pd.DataFrame | None = field(default=None, repr=False)
    differences: pd.DataFrame | None = field(default=None, repr=False)
    verdict: str = ""
    sets: SetFigures | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class RegressionEvaluation:
    """`rmse` and `mae` are over all rows, in the label's units. `metrics` has every metric.

    `groups` is indexed by the label's bin and the grouping columns. It has the columns `rows`,
    `rmse`, and `low` and `high` for a 90% interval. The rest is as in `Evaluation`.
    """

    rmse: float
    mae: float
    worst_group_rmse: float
    groups: pd.DataFrame
    baselines: dict[str, "RegressionEvaluation"] = field(default_factory=dict, repr=False)
    metrics: dict[str, float] = field(default_factory=dict, repr=False)
    slices: pd.DataFrame | None = field(default=None, repr=False)
    differences: pd.DataFrame | None = field(default=None, repr=False)
    verdict: str = ""
    sets: SetFigures | None = field(default=None, repr=False)


AnyEvaluation = Evaluation | RegressionEvaluation


def evaluate_predictions(
    metrics: Sequence[Metric],
    truth: np.ndarray,
    predictions: Predictions,
    columns: Grouping,
    weights: Floats,
) -> AnyEvaluation:
    """The main metric and the label's column come first."""
    main, beside = metrics[0], dict([*columns.items()][1:])
    figures = {metric.name: metric(truth, predictions, weights) for metric in metrics}
    groups = metric_table(main, truth, predictions, columns, weights)
    worst = main.worst(groups[main.name])
    slices = slice_table(metrics, truth, predictions, beside, weights) if beside else None
    shared: dict[str, Any] = {"groups": groups, "metrics": figures, "slices": slices}
    if main.label_kind is Classes:
        return Evaluation(figures["accuracy"], worst, **shared)
    return RegressionEvaluation(figures["rmse"], figures["mae"], worst, **shared)
