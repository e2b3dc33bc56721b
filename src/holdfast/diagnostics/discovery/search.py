"""From candidate splits to the few attributes that a quick model gains by balancing."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from holdfast.base.groups import Codes, Floats, combine, count, group_rows, rank_of, sizes
from holdfast.data.independence import dependence
from holdfast.diagnostics.discovery.spaces import ALIKE, Space
from holdfast.diagnostics.discovery.splits import Bisection, CandidateSplit, likeness
from holdfast.features.views import Matrix
from holdfast.model.predictors import lightgbm

_FOLDS, _HEAVIEST = 4, 30
_MOST_FEATURES_FOR_TREES, _MOST_CLASSES_FOR_TREES = 200, 10
_BINS, _LEAST_AUC, _SURE = 8, 0.55, 3.0
# Low, since the few rows against a tie are those that a shortcut fails.
_SMALLEST_GROUP = 5
_NORMAL_95 = 1.645

FEWEST_ROWS = 100

_MOST_PROPOSALS, _MOST_GROUPS = 3, 10
_MOST_EXAMINED, _MOST_TRIALS = 24, 6
_LEAST_TIE, _LEAST_TIE_WITHIN, _SURE_TIE = 0.2, 0.5, 1e-4
_THE_SAME, _AS_CLEAR = 0.95, 0.95


class Cost(NamedTuple):
    """Accuracy on rows like the training rows, where a shortcut still pays."""

    accuracy: float
    plain_accuracy: float
    # The 90% interval of the plain accuracy less the other.
    cost_low: float
    cost_high: float
    worst_group: float
    plain_worst_group: float


class QuickFit:
    def __init__(self, features: Matrix, y: Codes) -> None:
        self._features, self.y = features, y
        order = np.lexsort((np.random.default_rng(0).random(len(y)), y))
        self._fold = np.argsort(order) % _FOLDS

    def take(self, rows: Codes) -> "QuickFit":
        return QuickFit(self._features[rows], self.y[rows])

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


class Hidden(NamedTuple):
    """A rule that gives each row a group, from its inputs alone."""

    space: Space
    # In turn, each split takes rows from the group that it names, and makes a new group of them.
    splits: list[tuple[int, Bisection]]

    def groups(self, table: pd.DataFrame) -> Codes:
        return self.groups_in(self.space.matrix(table))

    def groups_in(self, matrix: Matrix) -> Codes:
        group = np.zeros(matrix.shape[0], dtype=np.int64)
        for new, (parent, split) in enumerate(self.splits, 1):
            group[(group == parent) & split.side(matrix)] = new
        return group


def find_hidden(spaces: Sequence[Space], table: pd.DataFrame, trial: QuickFit) -> list[Hidden]:
    """The likeliest first."""
    matrices = {space: space.matrix(table) for space in spaces}
    found: list[tuple[Hidden, Codes]] = []
    for space, candidate in islice(_confirmed(matrices, trial, _LEAST_TIE), _MOST_PROPOSALS):
        side = candidate.side.astype(np.int64)
        if all(dependence(side, group).strength < ALIKE for _, group in found):
            hidden = _subdivided(space, candidate, matrices[space], trial)
            found.append((hidden, hidden.groups_in(matrices[space])))
    return [hidden for hidden, _ in found]


def _confirmed(
    matrices: dict[Space, Matrix], trial: QuickFit, least_tie: float
) -> Iterator[tuple[Space, CandidateSplit]]:
    ranked = []
    for space, matrix in matrices.items():
        for candidate in space.candidates(matrix):
            tie = dependence(candidate.side.astype(np.int64), trial.y)
            if tie.strength >= least_tie and tie.p_value < _SURE_TIE:
                ranked.append((tie.strength * candidate.clarity, space, candidate))
    # Each side that was examined, and how like it another must be to go unexamined.
    examined: list[tuple[np.ndarray, float]] = []
    trials = 0
    for _, space, candidate in sorted(ranked, key=lambda entry: -entry[0]):
        side = candidate.side
        if len(examined) == _MOST_EXAMINED or trials == _MOST_TRIALS:
            return
        if any(likeness(side, other) > limit for other, limit in examined):
            continue
        signs = space.signs(matrices[space], candidate, trial.y)
        if signs is None:
            examined.append((side, _THE_SAME))
            continue
        # A blurred version of the true classes would pass the test that they themselves fail.
        examined.append((side, ALIKE))
        trials += 1
        if trial.has_second_signal(side.astype(np.int64), signs, candidate.is_firm):
            yield space, candidate


def _subdivided(space: Space, first: CandidateSplit, matrix: Matrix, trial: QuickFit) -> Hidden:
    """With more than two classes, each may have a group of its own, as distinct as the first."""
    hidden = Hidden(space, [(0, first.split)])
    most, parent = min(count(trial.y), _MOST_GROUPS), 0
    while parent <= len(hidden.splits) < most - 1:
        rows = np.flatnonzero(hidden.groups_in(matrix) == parent)
        within = _confirmed({space: matrix[rows]}, trial.take(rows), _LEAST_TIE_WITHIN)
        best = next(within, None) if len(rows) >= FEWEST_ROWS else None
        if best and best[1].clarity >= _AS_CLEAR * first.clarity:
            hidden.splits.append((parent, best[1].split))
        else:
            parent += 1
    return hidden
