"""How prediction sets or intervals do on labelled rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from holdfast.base.groups import Floats
from holdfast.errors import rounded
from holdfast.metrics.groups import Grouping, index_groups


@dataclass(frozen=True, eq=False)
class SetFigures:
    """`coverage` is the share of rows whose label is in its set or interval, where `asked` was.

    `size` is the mean number of classes, or the mean width. For classes, `single` is the share of
    rows with one answer, and `single_accuracy` how often that is right. `groups` has `rows` and the
    same figures for each group.
    """

    asked: float
    coverage: float
    size: float
    groups: pd.DataFrame
    single: float | None = None
    single_accuracy: float | None = None


def set_figures(
    sets: np.ndarray, truth: np.ndarray, grouping: Grouping, weights: Floats, asked: float
) -> SetFigures:
    """`sets` is [rows, classes], or else each row's low and high end."""
    if are_classes := sets.dtype == bool:
        # A label that the model never saw is in no set.
        holds, size = (sets & (truth[:, None] == np.arange(sets.shape[1]))).any(1), sets.sum(1)
    else:
        holds, size = (sets[:, 0] <= truth) & (truth <= sets[:, 1]), np.diff(sets)[:, 0]
    columns = {"coverage": holds, "size": size}
    if are_classes:
        columns |= {"single": size == 1, "single_accuracy": holds & (size == 1)}
    group, keys = index_groups(grouping, len(truth))
    totals = pd.DataFrame(columns).mul(weights, axis=0).groupby(group).sum()
    mass = np.bincount(group, weights)
    groups, overall = totals.div(mass, axis=0), totals.sum() / mass.sum()
    for figures in (groups, overall) if are_classes else ():
        with np.errstate(invalid="ignore"):
            figures["single_accuracy"] /= figures["single"]
    groups.insert(0, "rows", np.bincount(group))
    return SetFigures(asked, groups=groups.set_axis(keys), **overall.to_dict())


def set_titles(sets: SetFigures) -> list[str]:
    if sets.single is None:
        return ["rows", "coverage", "mean width"]
    return ["rows", "coverage", "mean size", "single answer", "right if single"]


def set_cells(sets: SetFigures) -> list[list[str]]:
    """The figures as text, under `set_titles`: a line for each group, and then for all rows."""
    overall = {**vars(sets), "rows": sets.groups.rows.sum()}

    def shown(name: str, figure: float) -> str:
        if name in ("rows", "size"):
            return str(figure) if name == "rows" else rounded(figure, 3)
        return "-" if np.isnan(figure) else f"{figure:.1%}"

    lines = [*sets.groups.to_dict("records"), overall]
    return [[shown(name, line[name]) for name in sets.groups] for line in lines]
