"""A quick model with and without balancing over some groups, scored on rows that it did not see."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from holdfast.base.groups import Codes, Floats, combine, count, group_rows, rank_of, sizes
from holdfast.features.views import Matrix
from holdfast.model.forest import lightgbm

_FOLDS, _HEAVIEST = 4, 30
_MOST_FEATURES_FOR_TREES, _MOST_CLASSES_FOR_TREES = 200, 10
_BINS, _LEAST_AUC, _SURE = 8, 0.55, 3.0
# Low, since the few rows against a tie are those that a shortcut fails.
_SMALLEST_GROUP = 5
_NORMAL_95 = 1.645


class Cost(NamedTuple):
    """Accuracy on rows like the training rows, where a shortcut still pays."""

    accuracy: float
    plain_accuracy: float
    # The 90% interval of the plain accuracy less the other.
    cost_low: float
    cost_high: float
    worst_group: float
    plain_worst_group: float


class Trial:
    def __init__(self, features: Matrix, y: Codes) -> None:
        self._features, self.y = features, y
        order = np.lexsort((np.random.default_rng(0).random(len(y)), y))
        self._fold = np.argsort(order) % _FOLDS

    def take(self, rows: Codes) -> "Trial":
        return Trial(self._features[rows], self.y[rows])

    def balanced(self, group: Codes) -> Floats:
        """Held-out probabilities, under weights that untie the groups from the label."""
        found = np.zeros((len(self.y), self.y.max() + 1))
        for number in range(_FOLDS):
            train, held = np.flatnonzero(self._fold != number), np.flatnonzero(self._fold == number)
            y, own = self.y[train], group[train]
            if count(y) < 2:
                continue
            weights = sizes(y) * sizes(own) / sizes(combine([y, own], len(y))) / len(y)
            model = self._model().fit(self._features[train], y, weights.clip(max=_HEAVIEST))
            found[np.ix_(held, model.classes_)] = model.predict_proba(self._features[held])
        return found

    def cost(self, group: Codes) -> Cost:
        ours, plain = (p.argmax(axis=1) == self.y for p in (self.balanced(group), self._plain))
        lost = plain.astype(float) - ours
        margin = _NORMAL_95 * lost.std() / np.sqrt(len(lost))
        cells = group_rows(combine([self.y, group], len(group)))
        cells = [rows for rows in cells if len(rows) >= _SMALLEST_GROUP] or cells
        worst = (min(right[rows].mean() for rows in cells) for right in (ours, plain))
        figures = ours.mean(), plain.mean(), lost.mean() - margin, lost.mean() + margin, *worst
        return Cost(*map(float, figures))

    def has_second_signal(self, side: Codes, signs: list[Floats], is_firm: np.ndarray) -> bool:
        """Whether the label can still be told among rows that are alike in the `signs` of a side.

        It cannot if the sides are the true classes, and the rows against the tie are mislabelled.
        """
        bins = [(_BINS * rank_of(sign[is_firm])).astype(np.int64) for sign in signs]
        strata = combine([side[is_firm], *bins], is_firm.sum())
        auc, surety = stratified_auc(self.balanced(side)[is_firm], self.y[is_firm], strata)
        return auc > _LEAST_AUC and surety > _SURE

    @cached_property
    def _plain(self) -> Floats:
        return self.balanced(0 * self.y)

    def _model(self) -> Any:
        features = self._features
        is_narrow = features.shape[1] <= _MOST_FEATURES_FOR_TREES and not sparse.issparse(features)
        if is_narrow and count(self.y) <= _MOST_CLASSES_FOR_TREES:
            return lightgbm().LGBMClassifier(n_estimators=60, num_leaves=8, n_jobs=1, verbose=-1)
        energy = (features * features).sum() / features.shape[0]
        return LogisticRegression(C=4 / max(energy, 1), max_iter=1000, tol=1e-3)


def stratified_auc(scores: Floats, y: Codes, strata: Codes) -> tuple[float, float]:
    """Of each class against the rest, over pairs of rows within a stratum; and its z (van Elteren).

    The classes' statistics are summed as if they moved together, which errs towards doubt.
    """
    excess, pairs, variance = np.zeros((3, scores.shape[1]))
    for rows in group_rows(strata):
        own, size = y[rows, None] == np.arange(scores.shape[1]), len(rows)
        between = own.sum(axis=0) * (size - own.sum(axis=0)) / (size + 1)
        excess += (own * (rankdata(scores[rows], axis=0) / (size + 1) - 0.5)).sum(axis=0)
        pairs += between
        variance += between / 12
    if not pairs.any():
        return 0.5, 0.0
    return float(0.5 + excess.sum() / pairs.sum()), float(excess.sum() / np.sqrt(variance).sum())
