"""Weighted logistic or least-squares regressions with quadratic penalties, many at once."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from holdfast.base.groups import Floats

_ROWS_FOR_CURVATURE = 5000
_ITERATIONS, _HALVINGS = 25, 12
# Of the mean loss, in one step.
_LEAST_GAIN = 2e-5
# Keeps a class that has no rows, or a column of zeros, from making a step infinite.
_LEAST_CURVATURE = 1e-7


class Trials(NamedTuple):
    """Each minimises its rows' mean loss, plus w'Qw / 2 for the weights w of each score."""

    # [trials, rows], adding up to 1.
    shares: Floats
    # [trials, scores, rows], where the weights are 0. Two classes have one score: the log-odds.
    scores: Floats
    # Q, as [trials, columns, columns].
    quadratics: Floats


def solve(inputs: Floats, y: np.ndarray, trials: Trials) -> Floats:
    """The weights as [trials, scores, columns]. No trial depends on the others.

    It is Polak-Ribière's method, with Newton's step along each direction. The preconditioner is
    the Hessian as it would be if all rows were equally uncertain.
    """
    loss, (shares, scores, quadratics) = _Loss(y, trials.scores.shape[1]), trials
    sample = inputs[:: len(inputs) // _ROWS_FOR_CURVATURE + 1].astype(float)
    gram = sample.T @ sample / len(sample) + _LEAST_CURVATURE * np.eye(inputs.shape[1])
    value, fitted = loss(scores, shares)
    typical = loss.typical_curvature(fitted, shares) + _LEAST_CURVATURE
    factors = [linalg.cho_factor(h * gram + q) for h, q in zip(typical, quadratics, strict=True)]
    found = np.zeros((*scores.shape[:2], inputs.shape[1]))
    direction, before, active = 0 * found, 0 * found, np.arange(len(found))
    size = np.full(len(found), np.inf)
    for _ in range(_ITERATIONS):
        pull = found[active] @ quadratics
        gradient = _product((fitted - loss.truth) * shares[:, None], inputs) + pull
        pairs = zip(active, gradient, strict=True)
        scaled = np.array(
            [linalg.cho_solve(factors[n], g.T, check_finite=False).T for n, g in pairs]
        )
        direction = _each(_dot(scaled, gradient - before).clip(0) / size) * direction - scaled
        moves, bend = _product(direction, inputs.T), _dot(direction @ quadratics, direction)
        curvature = loss.curvature(fitted, moves, shares) + bend + np.finfo(float).tiny
        step = -_dot(gradient, direction) / curvature
        for _ in range(_HALVINGS):
            moved = scores + _each(step).astype(np.float32) * moves
            reached, fitted = loss(moved, shares)
            gain = value - reached - step * _dot(pull, direction) - step**2 * bend / 2
            if not (has_overshot := ~(gain > -_LEAST_GAIN / 10)).any():
                break
            step = np.where(has_overshot, step / 2, step)
        found[active] += _each(step * ~has_overshot) * direction
        if not (go_on := gain > _LEAST_GAIN).any():
            break
        state: list[Any] = [active, shares, moved, quadratics, reached, fitted, direction, gradient]
        state.append(_dot(scaled, gradient))
        kept = state if go_on.all() else [part[go_on] for part in state]
        active, shares, scores, quadratics, value, fitted, direction, before, size = kept
    return found


class _Loss:
    """Log-loss, or for floats half the squared error. Arrays are [trials, scores, rows]."""

    def __init__(self, y: np.ndarray, scores: int) -> None:
        self._is_regression, self._is_binary = y.dtype.kind == "f", scores == 1
        self.truth = (y if scores == 1 else np.equal.outer(np.arange(scores), y)).astype(np.float32)

    def __call__(self, scores: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Each trial's mean, and the fitted numbers or probabilities."""
        if self._is_regression:
            losses, fitted = np.square(scores - self.truth)[:, 0] / 2, scores
        elif self._is_binary:
            total = np.maximum(scores, 0) + np.log(1 + np.exp(-abs(scores)))
            losses, fitted = (total - scores * self.truth)[:, 0], np.exp(scores - total)
        else:
            scores = scores - scores.max(axis=1, keepdims=True)
            total = (fitted := np.exp(scores)).sum(axis=1, keepdims=True)
            losses, fitted = np.log(total[:, 0]) - (scores * self.truth).sum(1), fitted / total
        return (losses * shares).sum(axis=1).astype(float), fitted

    def curvature(self, fitted: Floats, moves: Floats, shares: Floats) -> Floats:
        """The second derivative along these moves of the scores."""
        if self._is_regression:
            return np.vecdot(np.square(moves[:, 0]), shares)
        weighted = fitted * moves
        variance = (weighted * moves).sum(axis=1) - np.square(weighted.sum(axis=1))
        return np.vecdot(variance, shares).clip(0)

    def typical_curvature(self, fitted: Floats, shares: Floats) -> Floats:
        if self._is_regression:
            return np.ones(len(shares))
        # Half of that at the start, since a trained model is surer.
        return np.vecdot((fitted * (1 - fitted)).mean(axis=1), shares).astype(float) / 2


def _product(values: Floats, matrix: Floats) -> Floats:
    flat = values.reshape(-1, values.shape[-1]).astype(np.float32, copy=False)
    return (flat @ matrix).reshape(*values.shape[:2], -1)


def _dot(first: Floats, second: Floats) -> Floats:
    return (first * second).sum(axis=(1, 2))


def _each(numbers: Floats) -> Floats:
    return numbers[:, None, None]
