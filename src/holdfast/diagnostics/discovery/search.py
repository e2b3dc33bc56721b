"""From candidate splits to the few attributes worth a person's time. Labels only choose."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, count
from holdfast.data.independence import dependence
from holdfast.diagnostics.discovery.spaces import ALIKE, Space
from holdfast.diagnostics.discovery.splits import Candidate, Split, likeness
from holdfast.diagnostics.discovery.trial import Trial
from holdfast.features.views import Matrix

FEWEST_ROWS = 100

_MOST_PROPOSALS, _MOST_GROUPS = 3, 10
_MOST_EXAMINED, _MOST_TRIALS = 24, 6
_LEAST_TIE, _LEAST_TIE_WITHIN, _SURE = 0.2, 0.5, 1e-4
_THE_SAME, _AS_CLEAR = 0.95, 0.95


class Hidden(NamedTuple):
    """A rule that gives each row a group, from its inputs alone."""

    space: Space
    # In turn, each split takes rows from the group that it names, and makes a new group of them.
    splits: list[tuple[int, Split]]

    def groups(self, table: pd.DataFrame) -> Codes:
        return self.groups_in(self.space.matrix(table))

    def groups_in(self, matrix: Matrix) -> Codes:
        group = np.zeros(matrix.shape[0], dtype=np.int64)
        for new, (parent, split) in enumerate(self.splits, 1):
            group[(group == parent) & split.side(matrix)] = new
        return group


def find_hidden(spaces: Sequence[Space], table: pd.DataFrame, trial: Trial) -> list[Hidden]:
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
    matrices: dict[Space, Matrix], trial: Trial, least_tie: float
) -> Iterator[tuple[Space, Candidate]]:
    ranked = []
    for space, matrix in matrices.items():
        for candidate in space.candidates(matrix):
            tie = dependence(candidate.side.astype(np.int64), trial.y)
            if tie.strength >= least_tie and tie.p_value < _SURE:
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


def _subdivided(space: Space, first: Candidate, matrix: Matrix, trial: Trial) -> Hidden:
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
