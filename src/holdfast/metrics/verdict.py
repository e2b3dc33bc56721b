"""The three lines that say whether to ship a model. They speak of the chosen metric alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from holdfast.base.groups import Floats
from holdfast.metrics.decisions import class_table
from holdfast.metrics.goal import Goal, described
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP, effective_rows
from holdfast.metrics.labels import Classes, LabelKind, Predictions
from holdfast.metrics.metric import RMSE, Metric

CONSTANT, AGAINST = "constant", "against"
# In the order in which a user would ship them in holdfast's place.
RIVAL_TITLES = {
    "lightgbm": "LightGBM",
    "balanced_linear": "balanced linear",
    "plain": "ERM",
    CONSTANT: "no model",
    AGAINST: "your predictions",
}
_LEVEL = "no significant difference"
# A gap under this share of the rival's figure counts as none, however sure it is.
_SLIGHT = 0.005
# A mean is off past so many standard errors, and past this share of the label's deviation.
_ERRORS, _OFF = 3.0, 0.15
# A class is hardly predicted under this recall, if it also gets under half its share of the rows.
_LOW_RECALL, _ROWS_OF_A_CLASS = 0.25, 10


@dataclass(frozen=True)
class Comparison:
    ours: float
    theirs: float
    # Of ours minus theirs. None where the rows are too few.
    interval: tuple[float, float] | None


def verdict(aim: str, comparisons: Mapping[str, Comparison], flaws: list[str]) -> str:
    """The second line is against the user's own predictions, or else the best baseline."""
    metric = described(aim)
    baselines = [n for n in RIVAL_TITLES if n in comparisons and n not in (CONSTANT, AGAINST)]
    best = max(baselines, key=lambda name: metric.merit(comparisons[name].theirs), default="")
    first, second = (
        f"Against {RIVAL_TITLES.get(name, 'the baselines')}: "
        f"{_standing(metric, comparisons.get(name))}"
        for name in (CONSTANT, AGAINST if AGAINST in comparisons else best)
    )
    if AGAINST in comparisons and best and _side(metric, comparisons[best]) == "worse":
        second += f" But {RIVAL_TITLES[best]} has {metric.show(comparisons[best].theirs)}."
    return "\n".join([first, second, f"What is wrong: {'; '.join(flaws) or 'nothing found'}."])


def _side(metric: Metric, found: Comparison) -> str:
    if found.interval is None or abs(found.ours - found.theirs) < _SLIGHT * abs(found.theirs):
        return _LEVEL
    merits = metric.merit(np.array(found.interval))
    return "better" if merits.min() > 0 else "worse" if merits.max() < 0 else _LEVEL


def _standing(metric: Metric, found: Comparison | None) -> str:
    if found is None:
        return f"unknown, since these rows give no valid {metric.title}."
    figures = f"{metric.title} {metric.show(found.ours)} against {metric.show(found.theirs)}"
    if found.interval is None:
        return f"too few rows to tell, with {figures}."

    low, high = (
        f"{100 * end:+.1f}" if metric.is_share else f"{end:+.3g}" for end in found.interval
    )
    unit = " points" * metric.is_share
    return f"{_side(metric, found)}, with {figures} ({low} to {high}{unit})."


def flaws(
    kind: LabelKind, goal: Goal, truth: np.ndarray, predictions: Predictions, weights: Floats
) -> list[str]:
    """A mean prediction far from the truth, and a class that is hardly ever predicted."""
    if (rows := effective_rows(weights)) < ENOUGH_FOR_A_GROUP:
        return ["too few rows to tell"]

    def excess(said: Floats, seen: Floats) -> float:
        """Over 1 where the means are apart beyond chance, and by much."""
        errors = said - seen
        error, spread = (np.cov(own, aweights=weights, ddof=0) ** 0.5 for own in (errors, seen))
        least = max(_ERRORS * error / rows**0.5, _OFF * spread, 1e-12)
        return float(abs(np.average(errors, weights=weights)) / least)

    if not isinstance(kind, Classes):
        said, seen = (
            RMSE.show(float(np.average(x, weights=weights))) for x in (predictions.scores, truth)
        )
        is_off = excess(predictions.scores, truth) > 1
        return [f"the mean prediction is {said}, and the true mean {seen}"] * bool(is_off)
    classes, found = class_table(kind, truth, predictions, weights), []
    if unseen := np.average(truth >= len(classes), weights=weights):
        found.append(f"{unseen:.1%} of the rows have a label that training lacked")
    codes = (
        [goal.positive_code(kind)]
        if len(classes) == 2
        else np.flatnonzero(classes.rows >= _ROWS_OF_A_CLASS)
    )
    off = {code: excess(predictions.scores[:, code], 1.0 * (truth == code)) for code in codes}
    if max(off.values(), default=0) > 1:
        line = classes.iloc[max(off, key=off.__getitem__)]
        found.append(
            f"the mean probability of {str(line.name)!r} is {line.mean_prediction:.1%}, and its "
            f"true rate {line.mean_label:.1%}"
        )
    missed = classes[(classes.recall < _LOW_RECALL) & (classes.flagged < classes.mean_label / 2)]
    if len(missed := missed[missed.rows >= _ROWS_OF_A_CLASS].sort_values("recall")):
        others = f", and little of {len(missed) - 1} more" * (len(missed) > 1)
        found.append(
            f"it finds {missed.recall.iloc[0]:.0%} of the class {str(missed.index[0])!r}{others}"
        )
    if not found and (classes.rows < _ROWS_OF_A_CLASS).mean() > 0.5:
        return ["too few rows of each class to tell"]
    return found
