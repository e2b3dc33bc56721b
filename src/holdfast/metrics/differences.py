"""By how much one model beats another on the same rows, and how much of that may be chance."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy import stats

from holdfast.base.groups import Codes, count, renumber
from holdfast.metrics.intervals import CONFIDENCE, ENOUGH_FOR_A_GROUP
from holdfast.metrics.labels import Predictions

# A model's figures by name, on some positions of the rows.
Figures = Callable[[Predictions, Codes], dict[str, float]]

_CHUNKS = 50
# With more scores than this, one chunk has enough rows to be measured by itself.
_MOST_SCORES_FOR_JACKKNIFE = 100_000


def differences(
    figures: Figures, ours: Predictions, rivals: Mapping[str, Predictions], unit: Codes
) -> pd.DataFrame:
    """Ours minus theirs, by rival and metric: `value`, and `low` and `high` of its interval.

    Rows of one `unit` may be alike, so they are left out together. The interval is paired: a row
    that both models get wrong adds no doubt.
    """
    rows, chunks = np.arange(len(unit)), min(count(unit), _CHUNKS)
    chunk = np.random.default_rng(0).permutation(count(unit))[renumber(unit)] % chunks
    leaves_out = ours.scores.size <= _MOST_SCORES_FOR_JACKKNIFE or count(unit) < len(unit)
    # On a handful of rows two models may never differ, and the interval would have no width.
    are_enough = chunks > 1 and len(rows) >= ENOUGH_FOR_A_GROUP
    samples = [rows[(chunk == n) != leaves_out] for n in range(chunks if are_enough else 0)]

    def measured(predictions: Predictions) -> pd.DataFrame:
        return pd.DataFrame([figures(predictions, some) for some in (rows, *samples)])

    own, lines = measured(ours), {}
    for rival, predictions in rivals.items():
        for metric, gaps in (own - measured(predictions)).items():
            value, found = gaps.iloc[0], gaps.iloc[1:].dropna()
            if not np.isnan(value):
                half = half_width(found.to_numpy(), leaves_out)
                # A correction for continuity, for a gap that rests on a few rows.
                half += leaves_out * abs(found - value).max() / 2
                lines[rival, metric] = value, value - half, value + half
    index = pd.MultiIndex.from_tuples(list(lines), names=["rival", "metric"])
    return pd.DataFrame(list(lines.values()), index, ["value", "low", "high"])


def half_width(gaps: np.ndarray, is_jackknife: bool) -> float:
    if len(gaps) < 2:
        return np.nan
    error = stats.sem(gaps) * (len(gaps) - 1 if is_jackknife else 1)
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, len(gaps) - 1) * error)
