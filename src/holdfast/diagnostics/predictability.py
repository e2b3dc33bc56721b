"""How well the features tell an attribute, over and above what the label tells of it."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from holdfast.base.groups import MISSING, Codes, combine, count, sizes
from holdfast.features.views import Matrix

_FOLDS = 3


class Predictability(NamedTuple):
    accuracy: float
    chance: float


def predictability(features: Matrix, value: Codes, y: Codes) -> Predictability | None:
    """Cross-validated logistic regression, with each value weighing the same in each class.

    Otherwise any feature that tells the label would seem to tell a tied attribute.
    """
    cell = combine([y, value], len(y))
    rows = np.flatnonzero((cell != MISSING) & (sizes(cell) >= _FOLDS))
    if count(cell[rows]) == count(y[rows]) or not features.shape[1]:
        return None
    features, value, y, cell = features[rows], value[rows], y[rows], cell[rows]
    values_in_class = np.bincount(y, 1 / sizes(cell))[y]
    weights = sizes(y) / sizes(cell) / values_in_class
    order = np.lexsort((np.random.default_rng(0).random(len(y)), cell))
    fold, right = np.argsort(order) % _FOLDS, np.zeros(len(y))
    for number in range(_FOLDS):
        train, scored = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        model = LogisticRegression(max_iter=1000, tol=1e-3)
        model.fit(features[train], value[train], weights[train])
        right[scored] = model.predict(features[scored]) == value[scored]
    accuracy, chance = np.average([right, 1 / values_in_class], axis=1, weights=weights)
    return Predictability(float(accuracy), float(chance))
