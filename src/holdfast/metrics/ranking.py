"""How well scores put a class's rows ahead of the others. NaN where either kind is absent."""

from collections.abc import Callable

import numpy as np

from holdfast.base.groups import Codes, Floats

# Of whether each row has the class, its score and its weight.
OfOneClass = Callable[[np.ndarray, Floats, Floats], float]

# Each class takes a sort of all the rows.
_MOST_CLASSES = 100


def auc(has: np.ndarray, scores: Floats, weights: Floats) -> float:
    """The chance that a row with the class outscores one without. A draw counts as half."""
    found, others = _by_score(has, scores, weights)
    pairs = found.sum() * others.sum()
    return float(others @ (found.cumsum() - found / 2) / pairs) if pairs else np.nan


def average_precision(has: np.ndarray, scores: Floats, weights: Floats) -> float:
    found, others = _by_score(has, scores, weights)
    if not (found.any() and others.any()):
        return np.nan
    precision = found.cumsum() / (found + others).cumsum().clip(min=1e-300)
    return float(found @ precision / found.sum())


def over_classes(
    function: OfOneClass, y: Codes, scores: Floats, weights: Floats, positive: int = 1
) -> float:
    """For two classes, that of `positive`. For more, the mean of each against the rest."""
    classes = scores.shape[1]
    if classes > _MOST_CLASSES:
        return np.nan
    wanted = [positive] if classes == 2 else np.unique(y[y < classes])
    figures = np.array([function(y == code, scores[:, code], weights) for code in wanted])
    return float(figures[~np.isnan(figures)].mean()) if not np.isnan(figures).all() else np.nan


def _by_score(has: np.ndarray, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weight of the rows with the class and of the others, at each score from the highest.

    scikit-learn's functions check their input, which in a search takes longer than the sorting.
    """
    level = np.unique(-scores, return_inverse=True)[1]
    found, others = (np.bincount(level, weights * rows).astype(float) for rows in (has, ~has))
    return found, others
