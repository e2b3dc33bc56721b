"""The scores that choose among candidates, and greedy ensemble selection by them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from holdfast.base.groups import (
    MISSING,
    Cells,
    Codes,
    Floats,
    combine,
    count,
    group_rows,
    renumber,
    sizes,
)
from holdfast.metrics.goal import COST, WORST_GROUP
from holdfast.metrics.held_out import WorstGroupSearch, weighted_median
from holdfast.metrics.metric import auc, over_classes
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

    @property
    def _sites(self) -> Codes:
        return np.zeros(len(self._used), int) if self._rows.sites is None else self._rows.sites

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

    def class_bias(self, centred: Floats) -> Floats:
        """What to add to each of an ensemble's outputs."""
        return np.zeros(len(centred))

    @cached_property
    def _spreads(self) -> list["_Spread"]:
        """Within strata and over all rows, where rows are reweighted."""
        if (cells := self._rows.balanced) is None:
            return []
        together = Cells(np.minimum(cells.cell, 0), cells.cell)
        return [_Spread(self._shares, own) for own in (cells, together)]

    def _shift_terms(self, losses: Floats, predictions: Callable[[], Floats]) -> float:
        score = 0.0
        if self._spreads:
            score += self.policy.tie_weight * self._spreads[0](losses) ** 0.5
        for cells in self._rows.watched:
            score += self.policy.violation_weight * violation(predictions(), cells)
        return float(score)

    def _agreed(self, scale: float, gradients: Floats, hessians: Floats) -> float:
        """The scale, drawn towards 1 as far as the sites disagree on it, by the jackknife.

        The arguments are each row's derivatives of the loss, at that scale.
        """
        if self._rows.sites is None or scale == 1:
            return scale
        gradient, hessian = (
            np.bincount(self._rows.sites, self._shares * own) for own in (gradients, hessians)
        )
        if (sites := np.count_nonzero(hessian)) < 2:
            return scale
        moves = (gradient - gradient.sum()) / np.maximum(hessian.sum() - hessian, _TINY)
        variance = (sites - 1) * moves[hessian != 0].var()
        return float(1 + (scale - 1) * max(1 - variance / (scale - 1) ** 2, 0))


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
            gradients, hessians = mean - for_truth, (weighted * centred).sum(axis=0) - mean**2
            gradient, hessian = gradients @ self._shares, max(hessians @ self._shares, _TINY)
            step = min(max(scale - gradient / hessian, scale / 2), scale * 2)
            scale = float(min(step, _LARGEST_SCALE))
        return self._agreed(scale, gradients, hessians) ** self.policy.temperature_power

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
        if not self._spreads:
            return loss
        spread = self._spreads[1](self._soft_errors(centred)) ** 0.5
        return loss + self.policy.evenness_weight * spread

    def class_bias(self, centred: Floats) -> Floats:
        """Towards the classes that are missed most, where that evens the groups at no cost."""
        if self._rows.balanced is None:
            return super().class_bias(centred)
        errors = self._soft_errors(centred)
        excess = (errors - errors @ self._shares) * self._shares
        y = self._rows.targets
        totals, mass = (np.bincount(y, w, len(centred)) for w in (excess, self._shares))
        neglect = totals / np.maximum(mass, _TINY)
        biases = [size * neglect / (np.ptp(neglect) or 1) for size in self.policy.bias_sizes]
        rates = np.array([self._soft_errors(centred + t[:, None]) @ self._shares for t in biases])
        affordable = compress(biases, rates <= rates[0] + self.policy.bias_cost)
        return min(affordable, key=lambda bias: self(centred + bias[:, None]))

    def _soft_errors(self, centred: Floats) -> Floats:
        sharp = _log_softmax(_SHARPNESS * (centred + self._prior))
        return 1 - np.exp(sharp.take(self._truth))


class BalancedAccuracy(LogLoss):
    """Log-loss as it would be with classes of one size at every site."""

    def _loss(self, centred: Floats, losses: Floats) -> float:
        return float(-_log_softmax(centred).take(self._truth) @ self._balanced_shares)

    @cached_property
    def _balanced_shares(self) -> Floats:
        site, shares = self._sites, self._shares
        cell = combine([site, self._rows.targets], len(site))
        even = shares / np.maximum(sizes(cell, shares), _TINY)
        return even / np.maximum(sizes(site, even), _TINY) * sizes(site, shares)


class Ranking(LogLoss):
    def _loss(self, centred: Floats, losses: Floats) -> float:
        # Without the folds' own priors, which differ and would shuffle their rows.
        scores = _log_softmax(centred + self._prior.mean(axis=1, keepdims=True)).T
        y, shares = self._rows.targets, self._shares
        found, mass = np.transpose(
            [
                (over_classes(auc, y[r], scores[r], shares[r]), shares[r].sum())
                for r in self._by_site
            ]
        )
        if not (known := ~np.isnan(found)).any():
            return super()._loss(centred, losses)
        return _LOSS_PER_AUC * (1 - np.average(found[known], weights=mass[known]))

    @cached_property
    def _by_site(self) -> list[Codes]:
        return group_rows(self._sites)


class WorstGroup(LogLoss):
    """The error of the worst group at the best threshold, both smoothed."""

    def __call__(self, centred: Floats) -> float:
        outputs = centred + self._prior
        watched = (violation(np.exp(_log_softmax(outputs)), c) for c in self._rows.watched)
        error = self._search.threshold(outputs).worst_error
        return error + self.policy.violation_weight * sum(watched)

    @cached_property
    def _search(self) -> WorstGroupSearch:
        assert self._rows.groups is not None
        return WorstGroupSearch(self._rows.targets, self._rows.groups, self._rows.row_weights)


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
        gradients = (best * centred[0] - targets) * centred[0]
        agreed = self._agreed(best, gradients, np.square(centred[0]))
        return float(np.clip(agreed, *self.policy.scales))


class AbsoluteError(SquaredError):
    def _losses(self, errors: Floats) -> Floats:
        return abs(errors - weighted_median(errors, self._shares))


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
    explained = sum(map(_Spread(known / rows, cells), probabilities))
    chance = (count(cells.cell) - count(cells.stratum)) / rows
    return max(explained / max(probabilities.var(axis=1).sum(), _TINY) - 2 * chance, 0.0)


class _Spread:
    """The weighted variance of some values' cell means around the means of their strata."""

    def __init__(self, shares: Floats, cells: Cells) -> None:
        cell = renumber(cells.cell - MISSING)
        self._stratum = np.zeros(cell.max(initial=0) + 1, int)
        self._stratum[cell] = cells.stratum - MISSING
        self._totals = sparse.csr_array(
            (shares, (cell, np.arange(len(cell)))), (len(self._stratum), len(cell))
        )
        self._mass = self._totals.sum(axis=1)

    def __call__(self, values: Floats) -> float:
        totals, stratum = self._totals @ values, self._stratum
        centres = np.bincount(stratum, totals) / np.bincount(stratum, self._mass).clip(_TINY)
        return float((totals / self._mass.clip(_TINY) - centres[stratum]) ** 2 @ self._mass)


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


class Pick(NamedTuple):
    position: int
    share: float
    scale: float


class Rating(NamedTuple):
    score: float
    position: int
    scale: float


def rate(criterion: Criterion, outputs: Floats, position: int) -> Rating:
    centred = criterion.centred(outputs)
    scale = criterion.scale(centred)
    return Rating(criterion(scale * centred), position, scale)


def select(criterion: Criterion, outputs: Sequence[Floats], rated: Sequence[Rating]) -> list[Pick]:
    """Add whichever helps most, again and again. One may be added several times."""
    votes = {r: criterion.vote(r.scale * criterion.centred(outputs[r.position])) for r in rated}
    members = [min(rated)]
    total = votes[members[0]]
    while len(rated) > 1 and len(members) < criterion.policy.ensemble_size:
        means = ((total + votes[r]) / (len(members) + 1) for r in rated)
        members.append(rated[int(np.argmin([criterion(criterion.pooled(m)) for m in means]))])
        total = total + votes[members[-1]]
    taken = Counter(members).most_common()
    return [Pick(r.position, times / len(members), r.scale) for r, times in taken]


def blend(criterion: Criterion, outputs: Sequence[Floats], picks: Sequence[Pick]) -> Floats:
    """The picks' centred outputs together, on the criterion's rows."""
    each = [pick.scale * criterion.centred(outputs[pick.position]) for pick in picks]
    if len(picks) == 1:
        return each[0]
    votes = [pick.share * criterion.vote(own) for pick, own in zip(picks, each, strict=True)]
    return criterion.pooled(np.sum(votes, axis=0))
