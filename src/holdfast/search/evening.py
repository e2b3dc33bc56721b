"""The cut between the classes at which the worst group does best."""

from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats, renumber

# Errors are smoothed over this many standard deviations of the outputs.
_SMOOTHING = 0.1
# Groups whose errors are within about this of the worst one's could be the worst on new rows.
_NEAR = 0.01
_ROUNDS, _THOROUGH_ROUNDS = 6, 40


class Cut(NamedTuple):
    # What to add to each class's output.
    bias: Floats
    worst_error: float


class GroupEvener:
    """Each group lies within one class."""

    def __init__(self, y: Codes, group: Codes) -> None:
        self._y, self._group = y, renumber(group)
        self._rows = np.bincount(self._group)
        self._class = y[np.unique(self._group, return_index=True)[1]]

    def cut(self, outputs: Floats, thorough: bool = False) -> Cut:
        """Raise the classes whose worst group is behind, until they are level. [classes, rows]."""
        outputs = outputs - outputs.mean(axis=0)
        centre = outputs.mean(axis=1, keepdims=True)
        spread = max(float((outputs - centre).std()), 1e-6)
        standard, bias = (outputs - centre) / spread, np.zeros(len(outputs), np.float32)
        present, step, last = np.unique(self._class), 1.5, np.zeros(len(outputs))
        best = Cut(bias, np.inf)
        for _ in range(_THOROUGH_ROUNDS if thorough else _ROUNDS):
            mass = np.bincount(self._class, np.exp(self._errors(standard + bias[:, None]) / _NEAR))
            worst = _NEAR * np.log(mass.sum())
            if worst < best.worst_error:
                best = Cut(spread * bias - centre[:, 0], float(worst))
            behind = np.zeros(len(outputs))
            behind[present] = _NEAR * (np.log(mass[present]) - np.log(mass[present]).mean())
            step *= 0.5 if behind @ last < 0 else 1.3
            bias, last = (bias + step * behind).astype(np.float32), behind
        return best

    def _errors(self, outputs: Floats) -> Floats:
        sharp = np.exp((outputs - outputs.max(axis=0)) / (2 * _SMOOTHING))
        right = sharp[self._y, np.arange(len(self._y))] / sharp.sum(axis=0)
        return 1 - np.bincount(self._group, right) / self._rows
