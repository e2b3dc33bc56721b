"""Whether holdfast is better than a rival, level with it or worse, in words."""

import numpy as np
import pandas as pd

from holdfast.metrics.goal import described
from holdfast.model.summary import BASELINE_TITLES

AGAINST = "against"
RIVAL_TITLES = BASELINE_TITLES | {AGAINST: "your predictions"}

# The first that a model has is the one that a user would ship in its place.
STRONGEST_FIRST = ("lightgbm", "balanced_linear", "plain")
# The other metrics are several, so their intervals are stretched from 90% to about 99%.
_STRICTER = 1.5


def verdict(differences: pd.DataFrame, aim: str) -> str:
    """A line for the usual baseline, any other that beats holdfast, and the user's predictions."""
    rivals = set(differences.index.get_level_values("rival"))
    baselines = [name for name in STRONGEST_FIRST if name in rivals]
    winners = [
        name
        for name in baselines[1:]
        if (name, aim) in differences.index
        and _standing(aim, differences.loc[name].loc[aim], 1) == "worse"
    ]
    shown = [*baselines[:1], *winners, *[AGAINST] * (AGAINST in rivals)]
    return "\n".join(_sentences(differences.loc[rival], rival, aim) for rival in shown)


def _sentences(gaps: pd.DataFrame, rival: str, aim: str) -> str:
    # Labels alone have no AUC, and few rows no worst group.
    aim = aim if aim in gaps.index else str(gaps.index[0])
    standing = {
        str(name): _standing(str(name), gap, 1 if name == aim else _STRICTER)
        for name, gap in gaps.iterrows()
    }
    metric, title, (value, low, high) = described(aim), RIVAL_TITLES[rival], gaps.loc[aim]
    if np.isnan(low):
        return f"These rows are too few to compare holdfast with {title}."
    scale, form, unit = (100, "+.1f", " points") if metric.is_share else (1, "+.3g", "")
    relation = {"better": "better than", "level": "level with", "worse": "worse than"}
    text = (
        f"On these rows holdfast is {relation[standing.pop(aim)]} {title} in {metric.title}: "
        f"{scale * value:{form}}{unit} "
        f"(90% interval {scale * low:{form}} to {scale * high:{form}})."
    )
    for side in ("better", "worse"):
        if titles := [described(name).title for name, found in standing.items() if found == side]:
            text += f" It is {side} in {', '.join(titles)}."
    return text


def _standing(name: str, gap: pd.Series, stretch: float) -> str:
    ends = gap["value"] + stretch * (gap[["low", "high"]].to_numpy() - gap["value"])
    ends = described(name).merit(ends)
    return "better" if ends.min() > 0 else "worse" if ends.max() < 0 else "level"
