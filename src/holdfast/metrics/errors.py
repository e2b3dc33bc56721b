"""A regression's error in every group that occurs."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.metrics.groups import Grouping, index_groups
from holdfast.metrics.intervals import rmse_interval


@dataclass(frozen=True, eq=False)
class RegressionEvaluation:
    """`rmse` and `mae` are plain means over rows, in the label's units.

    `groups` is indexed by the label's bin and the grouping columns. It has the columns `rows`,
    `rmse`, and `low` and `high` for a 90% interval. `baselines` has the same for "plain" training
    and, where there was something to balance, the "balanced_linear" model.
    """

    rmse: float
    mae: float
    worst_group_rmse: float
    groups: pd.DataFrame
    baselines: dict[str, "RegressionEvaluation"] = field(default_factory=dict, repr=False)


def evaluate_errors(errors: Floats, columns: Grouping) -> RegressionEvaluation:
    (group, index), squares = index_groups(columns, len(errors)), np.square(errors)
    lines = [
        (len(part), part.mean() ** 0.5, *rmse_interval(part, np.ones(len(part))))
        for part in np.split(squares[np.argsort(group)], np.bincount(group).cumsum()[:-1])
    ]
    groups = pd.DataFrame(lines, index, ["rows", "rmse", "low", "high"])
    rmse, mae = squares.mean() ** 0.5, abs(errors).mean()
    return RegressionEvaluation(float(rmse), float(mae), float(groups.rmse.max()), groups)
