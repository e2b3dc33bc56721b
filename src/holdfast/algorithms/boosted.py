"""Reweighted algorithms as objectives for gradient boosting: weights, offsets and the penalty."""

from collections.abc import Sequence

import numpy as np

from holdfast.base.groups import TWO_LOGITS, Cells, Codes, Continuum, Floats
from holdfast.penalties.layout import Dependence


class BoostedObjective:
    """The weighted sum of the rows' losses, plus the penalty times the sum of the weights.

    Whole numbers in `y` are classes, with cross-entropy. Floats get half the squared error.
    """

    def __init__(
        self,
        y: Codes | Floats,
        outputs: int,
        weights: Floats,
        offsets: Floats | float,
        constraints: Sequence[Cells | Continuum],
        penalty: float,
        learning_rate: float,
    ) -> None:
        self._outputs, self._weights, self._offsets = outputs, weights[:, None], offsets
        if outputs == 2:
            # One score, the log-odds, stands for two logits of half its size.
            self._offsets = (offsets * np.array([-1, 1])).reshape(-1, 2).sum(axis=1, keepdims=True)
            penalty *= TWO_LOGITS @ TWO_LOGITS
        self._truth = y[:, None] if outputs <= 2 else np.equal.outer(y, np.arange(outputs))
        self._terms = [Dependence(constraint, weights) for constraint in constraints if penalty]
        self._penalty = penalty * weights.sum()
        # Undamped, a tree that splits off a cell overshoots. The full curvature would slow all
        # other splits too. This much keeps the shrunken step from passing the penalty's minimum.
        curvature = sum((term.curvature for term in self._terms), np.zeros(len(y)))
        self._damping = learning_rate * self._penalty * curvature[:, None]

    def __call__(self, scores: Floats, _: object = None) -> tuple[Floats, Floats]:
        """The gradient and the damped Hessian, in the shape of the scores."""
        own = scores.reshape(len(scores), -1)
        fitted, hessian = own + self._offsets, np.ones(1)
        if self._outputs == 2:
            fitted = (1 + np.tanh(fitted / 2)) / 2
            hessian = fitted * (1 - fitted)
        elif self._outputs > 2:
            # With the classes first, NumPy's reductions are several times quicker.
            fitted = np.ascontiguousarray(fitted.T)
            fitted = np.exp(fitted - fitted.max(axis=0))
            fitted = (fitted / fitted.sum(axis=0)).T
            hessian = fitted * (1 - fitted) * (self._outputs / (self._outputs - 1))
        gradient = self._weights * (fitted - self._truth)
        for term in self._terms:
            gradient += self._penalty * term.gradient(own)
        hessian = self._weights * hessian + self._damping
        return gradient.reshape(scores.shape), hessian.reshape(scores.shape)
