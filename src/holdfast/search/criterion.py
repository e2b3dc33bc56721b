"""The scores that choose among candidates. Lower is better."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import compress

import numpy as np

from holdfast.base.groups import MISSING, Cells, Codes, Floats, count
from holdfast.metrics.classes import Classes
from holdfast.metrics.label_kind import LabelKind
from holdfast.metrics.quantity import Quantity
from holdfast.search.scored_rows import ScoredRows

_LARGEST_SCALE = 4.0
# With two cells in each stratum, 0 scores the balanced distribution and 1 the worst tie.
_TIE_WEIGHT = 0.5
# What even error rates across groups are worth, against log-loss.
_EVENNESS_WEIGHT = 0.25
# Logits times this give probabilities that are close to right-or-wrong, but smooth.
_SHARPNESS = 4.0
_VIOLATION_WEIGHT = 10.0
_BIAS_SIZES = (0.0, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45)
# The most held-out accuracy that a class bias may give up.
_BIAS_COST = 0.001
_TINY = 1e-12


class Criterion(ABC):
    """A reweighted loss, plus terms for leaning on the tie and for violating a constraint.

    It reads only the positions `used` of the held-out rows. Its methods take *centred* outputs:
    [outputs, rows], less each row's prior, so that scaling them keeps the base rates.
    """

    def __init__(self, rows: ScoredRows, priors: Floats, used: Codes) -> None:
        self._used, self._rows = used, rows.take(used)
        self._prior = priors.T.take(used, axis=1).astype(np.float32)
        self._shares = self._rows.weights / max(self._rows.weights.sum(), _TINY)

    def centred(self, outputs: Floats) -> Floats:
        return outputs.T.take(self._used, axis=1) - self._prior

    def uncentred(self, centred: Floats) -> Floats:
        return (centred + self._prior).T

    @abstractmethod
    def __call__(self, centred: Floats) -> float: ...

    @abstractmethod
    def scale(self, centred: Floats) -> float:
        """The factor that minimises the loss.

        Penalties shrink outputs, and without this a good but shy candidate would lose.
        """

    def bias(self, centred: Floats) -> Floats:
        """What to add to each output."""
        return np.zeros(len(centred))

    def _with_shift_terms(self, losses: Floats, predictions: Callable[[], Floats]) -> float:
        score = losses @ self._shares
        if (cells := self._rows.balanced) is not None:
            score += _TIE_WEIGHT * _between_cells(losses, self._shares, cells) ** 0.5
        for cells in self._rows.watched:
            score += _VIOLATION_WEIGHT * violation(predictions(), cells)
        return float(score)


class LogLoss(Criterion):
    """For classes. It has a further term for uneven error rates."""

    def __init__(self, rows: ScoredRows, priors: Floats, used: Codes) -> None:
        super().__init__(rows, priors, used)
        self._truth = self._rows.targets * len(used) + np.arange(len(used))

    def __call__(self, centred: Floats) -> float:
        log_probabilities = _log_softmax(centred + self._prior)
        losses = -log_probabilities.take(self._truth)
        score = self._with_shift_terms(losses, lambda: np.exp(log_probabilities))
        if (cells := self._rows.balanced) is not None:
            groups = Cells(np.minimum(cells.cell, 0), cells.cell)
            errors = self._soft_errors(centred)
            score += _EVENNESS_WEIGHT * _between_cells(errors, self._shares, groups) ** 0.5
        return score

    def scale(self, centred: Floats) -> float:
        """Temperature scaling, by Newton's method."""
        scale, for_truth = 1.0, centred.take(self._truth)
        for _ in range(4):
            weighted = np.exp(_log_softmax(scale * centred + self._prior)) * centred
            mean = weighted.sum(axis=0)
            gradient = (mean - for_truth) @ self._shares
            hessian = max(((weighted * centred).sum(axis=0) - mean**2) @ self._shares, _TINY)
            step = min(max(scale - gradient / hessian, scale / 2), scale * 2)
            scale = float(min(step, _LARGEST_SCALE))
        return scale

    def bias(self, centred: Floats) -> Floats:
        """A small push towards the classes that are missed most, if it costs little."""
        errors = self._soft_errors(centred)
        excess = (errors - errors @ self._shares) * self._shares
        y = self._rows.targets
        totals, mass = (np.bincount(y, w, len(centred)) for w in (excess, self._shares))
        neglect = totals / np.maximum(mass, _TINY)
        biases = [size * neglect / (np.ptp(neglect) or 1) for size in _BIAS_SIZES]
        rates = np.array([self._soft_errors(centred + b[:, None]) @ self._shares for b in biases])
        affordable = compress(biases, rates <= rates[0] + _BIAS_COST)
        return min(affordable, key=lambda bias: self(centred + bias[:, None]))

    def _soft_errors(self, centred: Floats) -> Floats:
        sharp = _log_softmax(_SHARPNESS * (centred + self._prior))
        return 1 - np.exp(sharp.take(self._truth))


class SquaredError(Criterion):
    def __call__(self, centred: Floats) -> float:
        outputs = centred + self._prior
        losses = np.square(outputs[0] - self._rows.targets) / 2
        return self._with_shift_terms(losses, lambda: outputs)

    def scale(self, centred: Floats) -> float:
        weighted, targets = self._shares * centred[0], self._rows.targets - self._prior[0]
        best = weighted @ targets / max(weighted @ centred[0], _TINY)
        return float(np.clip(best, 0, _LARGEST_SCALE))


CRITERIA: dict[type[LabelKind], type[Criterion]] = {Classes: LogLoss, Quantity: SquaredError}


def violation(probabilities: Floats, cells: Cells) -> float:
    """The share of the predictions' variance that cells explain, past twice what chance would."""
    known = cells.cell != MISSING
    rows = max(known.sum(), 1)
    explained = sum(_between_cells(values, known / rows, cells) for values in probabilities)
    chance = (count(cells.cell) - count(cells.stratum)) / rows
    return max(explained / max(probabilities.var(axis=1).sum(), _TINY) - 2 * chance, 0.0)


def _between_cells(values: Floats, shares: Floats, cells: Cells) -> float:
    """The weighted variance of cell means around the means of their strata."""

    def means(codes: Codes) -> Floats:
        totals, mass = (np.bincount(codes - MISSING, w) for w in (values * shares, shares))
        return (totals / np.maximum(mass, _TINY))[codes - MISSING]

    return float((means(cells.cell) - means(cells.stratum)) ** 2 @ shares)


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))
