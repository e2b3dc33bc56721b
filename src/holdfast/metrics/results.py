"""What `evaluate` returns."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from holdfast.metrics.classes import Classes
from holdfast.metrics.groups import Grouping, metric_table
from holdfast.metrics.label_kind import LabelKind, Predictions
from holdfast.metrics.metric import main_metric, metrics_for


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`accuracy` is the plain mean over rows. `metrics` has every metric by its name.

    `groups` is indexed by the label and the grouping columns. It has the columns `rows`,
    `accuracy`, and `low` and `high` for a 90% interval. `baselines` has the same for "plain"
    training and, where there was something to balance, the "balanced_linear" model.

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


@dataclass(frozen=True, eq=False)
class RegressionEvaluation:
    """`rmse` and `mae` are over all rows, in the label's units. `metrics` has every metric.

    `groups` is indexed by the label's bin and the grouping columns. It has the columns `rows`,
    `rmse`, and `low` and `high` for a 90% interval. `baselines` has the same for "plain" training
    and, where there was something to balance, the "balanced_linear" model.
    """

    rmse: float
    mae: float
    worst_group_rmse: float
    groups: pd.DataFrame
    baselines: dict[str, "RegressionEvaluation"] = field(default_factory=dict, repr=False)
    metrics: dict[str, float] = field(default_factory=dict, repr=False)


AnyEvaluation = Evaluation | RegressionEvaluation


def evaluate_predictions(
    kind: LabelKind, truth: np.ndarray, predictions: Predictions, columns: Grouping
) -> AnyEvaluation:
    main = main_metric(kind)
    figures = {metric.name: metric(truth, predictions) for metric in metrics_for(kind)}
    groups = metric_table(main, truth, predictions, columns)
    worst = main.worst(groups[main.name])
    if isinstance(kind, Classes):
        return Evaluation(figures["accuracy"], worst, groups, metrics=figures)
    return RegressionEvaluation(figures["rmse"], figures["mae"], worst, groups, metrics=figures)
