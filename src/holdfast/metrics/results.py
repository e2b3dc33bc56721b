"""What `evaluate` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.base.printing import Printed
from holdfast.metrics.decisions import class_table
from holdfast.metrics.goal import AUC_WITHIN, Goal
from holdfast.metrics.groups import Grouping, index_groups, metric_table, slice_table
from holdfast.metrics.labels import Classes, LabelKind, Predictions
from holdfast.metrics.sets import SetFigures


class _Printed(Printed):
    verdict: str
    metrics: dict[str, float]
    baselines: Mapping[str, "_Printed"]

    def _text(self) -> str:
        from holdfast.metrics.printing import evaluation_text

        # A baseline's figures have nothing to stand beside.
        return evaluation_text(cast(AnyEvaluation, self)) if self.baselines else str(self.metrics)

    def _headline(self) -> str:
        return self.verdict

    def _tables(self) -> dict[str, pd.DataFrame]:
        models = {"holdfast": self, **self.baselines}
        metrics = pd.DataFrame({name: own.metrics for name, own in models.items()})
        return {"metrics": metrics, **super()._tables()}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(_Printed):
    """`accuracy` is the plain mean over rows. `metrics` has every metric by its name.

    `groups` is indexed by the label and the grouping columns. It has the columns `rows`,
    `accuracy`, and `low` and `high` for a 90% interval. `slices` has every metric for each value of
    the grouping columns, with the classes together. `baselines` has the same for each baseline.

    `differences` is ours minus a rival's, by rival and metric, with the columns `value`, `low` and
    `high`. `verdict` sums up in three lines. `sets` is None unless a coverage is asked for.

    `classes` has each one's `rows`, `precision`, `recall`, the share `flagged`, `mean_prediction`
    and `mean_label`. For two classes, those of the positive one are attributes too.

    The rest is None unless causes are named. `causes` has a line for each that occurs alone.
    `subgroups` splits those by class, and adds the rows that have no cause, under a blank.
    """

    accuracy: float
    worst_group_accuracy: float
    groups: pd.DataFrame
    classes: pd.DataFrame
    precision: float | None = None
    recall: float | None = None
    flagged: float | None = None
    mean_prediction: float | None = None
    mean_label: float | None = None
    baselines: dict[str, "Evaluation"] = field(default_factory=dict)
    best_cause_accuracy: float | None = None
    worst_cause_accuracy: float | None = None
    worst_subgroup_accuracy: float | None = None
    causes: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    slices: pd.DataFrame | None = None
    differences: pd.DataFrame | None = None
    verdict: str = ""
    sets: SetFigures | None = None


@dataclass(frozen=True, eq=False, repr=False)
class RegressionEvaluation(_Printed):
    """`rmse` and `mae` are over all rows, in the label's units. `metrics` has every metric.

    `groups` is indexed by the label's bin and the grouping columns. It has the columns `rows`,
    `rmse`, and `low` and `high` for a 90% interval. The rest is as in `Evaluation`.
    """

    rmse: float
    mae: float
    worst_group_rmse: float
    groups: pd.DataFrame
    mean_prediction: float
    mean_label: float
    baselines: dict[str, "RegressionEvaluation"] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    slices: pd.DataFrame | None = None
    differences: pd.DataFrame | None = None
    verdict: str = ""
    sets: SetFigures | None = None


AnyEvaluation = Evaluation | RegressionEvaluation


def evaluate_predictions(
    kind: LabelKind,
    goal: Goal,
    truth: np.ndarray,
    predictions: Predictions,
    columns: Grouping,
    weights: Floats,
) -> AnyEvaluation:
    """The label's column comes first."""
    metrics = [*goal.metrics(kind), *goal.decision_metrics(kind)]
    main, beside = metrics[0], dict([*columns.items()][1:])
    figures = {metric.name: metric(truth, predictions, weights) for metric in metrics}
    groups = metric_table(main, truth, predictions, columns, weights)
    worst = main.worst(groups[main.name])
    slices = slice_table(metrics, truth, predictions, beside, weights) if beside else None
    shared: dict[str, Any] = {"groups": groups, "metrics": figures, "slices": slices}
    if not isinstance(kind, Classes):
        said, seen = (
            float(np.average(own, weights=weights)) for own in (predictions.scores, truth)
        )
        return RegressionEvaluation(
            figures["rmse"], figures["mae"], worst, mean_prediction=said, mean_label=seen, **shared
        )
    if slices is not None and len(slices) > 1:
        mass = np.bincount(index_groups(beside, len(truth))[0], weights) * slices.auc.notna()
        figures[AUC_WITHIN] = (
            float((slices.auc * mass).sum() / mass.sum()) if mass.any() else np.nan
        )
    classes = class_table(kind, truth, predictions, weights)
    if len(classes) == 2:
        shared |= classes.iloc[goal.positive_code(kind)].drop("rows").to_dict()
    return Evaluation(figures["accuracy"], worst, classes=classes, **shared)
