"""Where a line chart's marks go. The template draws them, so that their text stays text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from holdfast.base.groups import Floats

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 440, 270, 76, 30, 10, 46


class Chart(NamedTuple):
    # For each model, its points.
    lines: list[list[tuple[float, float]]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    # The ends of the line on which x equals y, where that is the ideal.
    diagonal: list[tuple[float, float]]
    left: int = _LEFT
    right: int = _WIDTH - _RIGHT
    bottom: int = _HEIGHT - _BOTTOM
    width: int = _WIDTH
    height: int = _HEIGHT


def draw_chart(
    xs: Sequence[Floats],
    ys: Sequence[Floats],
    percent: bool,
    x_names: dict[float, str] | None = None,
) -> Chart:
    """Without `x_names`, both axes have one scale. NaN points are left out."""
    values = np.concatenate([*ys, *([] if x_names else xs)])
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.01 * (abs(high) or 1) if high - low < 0.02 * abs(high) + 1e-12 else 0
    least, most = (0, 1) if percent else (-np.inf, np.inf)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(
        max(low - margin, least), min(high + margin, most)
    )
    decimals = max(math.ceil(-math.log10(ticks[1] - ticks[0]) - 1e-6) - 2 * percent, 0)
    y_names = {float(tick): f"{tick:,.{decimals}{'%' if percent else 'f'}}" for tick in ticks}
    first, *_, last = x_names or y_names

    def across(x: float) -> float:
        return round(_LEFT + (x - first) / (last - first) * (_WIDTH - _LEFT - _RIGHT), 1)

    def up(y: float) -> float:
        share = (y - ticks[0]) / (ticks[-1] - ticks[0])
        return round(_HEIGHT - _BOTTOM - share * (_HEIGHT - _BOTTOM - _TOP), 1)

    return Chart(
        [
            [(across(x), up(y)) for x, y in zip(*line, strict=True) if not np.isnan(y)]
            for line in zip(xs, ys, strict=True)
        ],
        [(across(x), name) for x, name in (x_names or y_names).items()],
        [(up(y), name) for y, name in y_names.items()],
        [] if x_names else [(across(end), up(end)) for end in (first, last)],
    )
