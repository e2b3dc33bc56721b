"""The scores that choose among candidates. Lower is better."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from itertools import compress

import numpy as np

from holdfast.base.groups import MISSING, Cells, Codes, Floats, count
from holdfast.metrics.goal import COST, WORST_GROUP
from holdfast.metrics.ranking import auc, over_classes
from holdfast.search.evening import GroupEvener
from holdfast.search.policy import POLICY, SearchPolicy
from holdfast.search.scored_rows import ScoredRows

_LARGEST_SCALE = 4.0
# Logits times this give probabilities that are close to right-or-wrong, but smooth.
_SHARPNESS = 4.0
# Near a good model, log-loss changes about this many times as fast as AUC does.
_LOSS_PER_AUC = 1.5
_TINY = 1e-12


class Criterion(ABC):
    """A reweighted loss, plus terms for leaning on the tie and for violating a constraint.

    It reads only the positions `used` of the held-out rows. Its methods take *centred* outputs:
    [outputs, rows], less each row's prior, so that scaling them keeps the base rates.
    """

    def __init__(
        self, rows: ScoredRows, priors: Floats, used: Codes, policy: SearchPolicy = POLICY
    ) -> None:
        self._used, self._rows, self.policy = used, rows.take(used), policy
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

    def vote(self, centred: Floats) -> Floats:
        """The outputs in the form that an ensemble averages."""
        return centred

    def pooled(self, votes: Floats) -> Floats:
        """A mean of votes as centred outputs."""
        return votes

    def tilt(self, centred: Floats) -> Floats:
        """What to add to each of an ensemble's outputs."""
        return np.zeros(len(centred))

    def bias(self, centred: Floats) -> Floats:
        """What to add to each output before deciding. It takes no part in the probabilities."""
        return np.zeros(len(centred))

    def _shift_terms(self, losses: Floats, predictions: Callable[[], Floats]) -> float:
        score = 0.0
        if (cells := self._rows.balanced) is not None:
            score += self.policy.tie_weight * _between_cells(losses, self._shares, cells) ** 0.5
        for cells in self._rows.watched:
            score += self.policy.violation_weight * violation(predictions(), cells)
        return float(score)


class LogLoss(Criterion):
    """Every criterion for classes scales by log-loss, so that probabilities stay calibrated."""

    def __call__(self, centred: Floats) -> float:
        log_probabilities = _log_softmax(centred + self._prior)
        losses = -log_probabilities.take(self._truth)
        terms = self._shift_terms(losses, lambda: np.exp(log_probabilities))
        return self._loss(centred, losses) + terms

    def _loss(self, centred: Floats, losses: Floats) -> float:
        return float(losses @ self._shares)

    @cached_property
    def _truth(self) -> Codes:
        """Where each row's class is in the flattened outputs."""
        return self._rows.targets * len(self._used) + np.arange(len(self._used))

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
        return scale**self.policy.temperature_power

    def vote(self, centred: Floats) -> Floats:
        mixes = self.policy.mixes_probabilities
        return np.exp(_log_softmax(centred + self._prior)) if mixes else centred

    def pooled(self, votes: Floats) -> Floats:
        mixes = self.policy.mixes_probabilities
        return np.log(votes + np.finfo(votes.dtype).tiny) - self._prior if mixes else votes


class Accuracy(LogLoss):
    """Log-loss, as the smooth stand-in for errors, with a term for uneven error rates."""

    def _loss(self, centred: Floats, losses: Floats) -> float:
        loss = super()._loss(centred, losses)
        if (cells := self._rows.balanced) is None:
            return loss
        groups = Cells(np.minimum(cells.cell, 0), cells.cell)
        spread = _between_cells(self._soft_errors(centred), self._shares, groups) ** 0.5
        return loss + self.policy.evenness_weight * spread

    def tilt(self, centred: Floats) -> Floats:
        """Towards the classes that are missed most, where that evens the groups at no cost."""
        if self._rows.balanced is None:
            return super().tilt(centred)
        errors = self._soft_errors(centred)
        excess = (errors - errors @ self._shares) * self._shares
        y = self._rows.targets
        totals, mass = (np.bincount(y, w, len(centred)) for w in (excess, self._shares))
        neglect = totals / np.maximum(mass, _TINY)
        tilts = [size * neglect / (np.ptp(neglect) or 1) for size in self.policy.tilt_sizes]
        rates = np.array([self._soft_errors(centred + t[:, None]) @ self._shares for t in tilts])
        affordable = compress(tilts, rates <= rates[0] + self.policy.tilt_cost)
        return min(affordable, key=lambda tilt: self(centred + tilt[:, None]))

    def _soft_errors(self, centred: Floats) -> Floats:
        sharp = _log_softmax(_SHARPNESS * (centred + self._prior))
        return 1 - np.exp(sharp.take(self._truth))


class BalancedAccuracy(LogLoss):
    """Log-loss as it would be with classes of one size."""

    def _loss(self, centred: Floats, losses: Floats) -> float:
        evened = _log_softmax(centred + self._prior + self.bias(centred)[:, None])
        shares = self._shares * np.exp(self.bias(centred))[self._rows.targets]
        return float(-evened.take(self._truth) @ shares / max(shares.sum(), _TINY))

    def bias(self, centred: Floats) -> Floats:
        """For calibrated outputs this is the best cut, and a tuned one would only add noise."""
        mass = np.bincount(self._rows.targets, self._shares, len(centred))
        return -np.log(np.where(mass > 0, mass, 1 / len(mass))).astype(np.float32)


class Ranking(LogLoss):
    def _loss(self, centred: Floats, losses: Floats) -> float:
        # Without the folds' own priors, which differ and would shuffle their rows.
        scores = _log_softmax(centred + self._prior.mean(axis=1, keepdims=True)).T
        found = over_classes(auc, self._rows.targets, scores, self._shares)
        return super()._loss(centred, losses) if np.isnan(found) else _LOSS_PER_AUC * (1 - found)


class WorstGroup(LogLoss):
    """The error of the worst group at the best cut, both smoothed."""

    def __call__(self, centred: Floats) -> float:
        outputs = centred + self._prior
        watched = (violation(np.exp(_log_softmax(outputs)), c) for c in self._rows.watched)
        return self._evener.cut(outputs).worst_error + self.policy.violation_weight * sum(watched)

    def bias(self, centred: Floats) -> Floats:
        return self._evener.cut(centred + self._prior, thorough=True).bias

    @cached_property
    def _evener(self) -> GroupEvener:
        assert self._rows.groups is not None
        return GroupEvener(self._rows.targets, self._rows.groups)


class SquaredError(Criterion):
    def __call__(self, centred: Floats) -> float:
        outputs = centred + self._prior
        losses = self._losses(outputs[0] - self._rows.targets)
        return float(losses @ self._shares) + self._shift_terms(losses, lambda: outputs)

    def _losses(self, errors: Floats) -> Floats:
        return np.square(errors) / 2

    def scale(self, centred: Floats) -> float:
        weighted, targets = self._shares * centred[0], self._rows.targets - self._prior[0]
        best = weighted @ targets / max(weighted @ centred[0], _TINY)
        return float(np.clip(best, 0, _LARGEST_SCALE))


class AbsoluteError(SquaredError):
    def _losses(self, errors: Floats) -> Floats:
        return abs(errors - self._median(errors))

    def bias(self, centred: Floats) -> Floats:
        """Training aims at the mean, and absolute error is least at the median."""
        return -np.array([self._median(centred[0] + self._prior[0] - self._rows.targets)])

    def _median(self, errors: Floats) -> float:
        if not self._shares.any():
            return 0.0
        return float(np.quantile(errors, 0.5, weights=self._shares, method="inverted_cdf"))


# By the metric that a fit aims at.
CRITERIA: dict[str, type[Criterion]] = {
    "accuracy": Accuracy,
    "balanced_accuracy": BalancedAccuracy,
    WORST_GROUP: WorstGroup,
    "auc": Ranking,
    "log_loss": LogLoss,
    COST: LogLoss,
    "rmse": SquaredError,
    "mae": AbsoluteError,
}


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
