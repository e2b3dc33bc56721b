"""The score that chooses among candidates. Lower is better."""

import numpy as np

from holdfast.base.groups import MISSING, Cells, Codes, Floats, count
from holdfast.search.validation import HeldOut

LARGEST_SCALE = 4.0

# With two cells in each stratum, 0 scores the balanced distribution and 1 the worst tie.
_TIE_WEIGHT = 0.5
# What even error rates across groups are worth, against log-loss.
_EVENNESS_WEIGHT = 0.25
# Logits times this give probabilities that are close to right-or-wrong, but smooth.
_SHARPNESS = 4.0
_VIOLATION_WEIGHT = 10.0
_TINY = 1e-12


class Criterion:
    """Reweighted log-loss, plus terms for leaning on the tie, uneven errors and violation.

    It reads only `rows` of the held-out rows. `prior` holds the log of each class's share.
    """

    def __init__(self, held_out: HeldOut, prior: Floats, rows: Codes) -> None:
        self._rows, self._prior = rows, prior[:, None].astype(np.float32)
        self._held_out = held_out.take(rows)
        self._shares = self._held_out.weights / max(self._held_out.weights.sum(), _TINY)
        self._truth = self._held_out.y * len(rows) + np.arange(len(rows))

    def evidence(self, logits: Floats) -> Floats:
        """Logits less the prior, so that scaling keeps the base rates, as [classes, rows]."""
        return logits.T.take(self._rows, axis=1) - self._prior

    def __call__(self, evidence: Floats) -> float:
        log_probabilities = _log_softmax(evidence + self._prior)
        losses = -log_probabilities.take(self._truth)
        score = self._with_shift_terms(losses, np.exp(log_probabilities))
        if (cells := self._held_out.balanced) is not None:
            groups = Cells(np.minimum(cells.cell, 0), cells.cell)
            errors = self._soft_errors(evidence)
            score += _EVENNESS_WEIGHT * _between_cells(errors, self._shares, groups) ** 0.5
        return score

    def outcomes(self, evidence: Floats) -> Floats:
        """What the estimate averages: here, 1 for each row that is right."""
        return ((evidence + self._prior).argmax(axis=0) == self._held_out.y).astype(float)

    def scale(self, evidence: Floats) -> float:
        """The factor that minimises the loss, by Newton's method: temperature scaling.

        Penalties shrink logits, and without this a good but shy candidate would lose.
        """
        scale, for_truth = 1.0, evidence.take(self._truth)
        for _ in range(4):
            weighted = np.exp(_log_softmax(scale * evidence + self._prior)) * evidence
            mean = weighted.sum(axis=0)
            gradient = (mean - for_truth) @ self._shares
            curvature = max(((weighted * evidence).sum(axis=0) - mean**2) @ self._shares, _TINY)
            step = min(max(scale - gradient / curvature, scale / 2), scale * 2)
            scale = float(min(step, LARGEST_SCALE))
        return scale

    def error(self, evidence: Floats) -> float:
        """A smooth stand-in for the reweighted error rate."""
        return float(self._soft_errors(evidence) @ self._shares)

    def neglect(self, evidence: Floats) -> Floats:
        """How far each class's error rate lies above the mean."""
        errors = self._soft_errors(evidence)
        excess = (errors - errors @ self._shares) * self._shares
        totals, mass = (
            np.bincount(self._held_out.y, w, len(evidence)) for w in (excess, self._shares)
        )
        return totals / np.maximum(mass, _TINY)

    def _with_shift_terms(self, losses: Floats, predictions: Floats) -> float:
        score = losses @ self._shares
        if (cells := self._held_out.balanced) is not None:
            score += _TIE_WEIGHT * _between_cells(losses, self._shares, cells) ** 0.5
        for cells in self._held_out.watched:
            score += _VIOLATION_WEIGHT * violation(predictions, cells)
        return float(score)

    def _soft_errors(self, evidence: Floats) -> Floats:
        sharp = _log_softmax(_SHARPNESS * (evidence + self._prior))
        return 1 - np.exp(sharp.take(self._truth))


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
