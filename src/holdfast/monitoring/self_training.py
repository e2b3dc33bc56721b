"""Adapting a model of embedded texts or images to unlabelled rows, by self-training.

Rows that lie close together in a new domain mostly share a class. So a ridge regression learns the
model's own probabilities from the new rows' embeddings, and is added to its logits. Each row is
judged by a regression without it, or the model would only confirm itself.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from holdfast.base.groups import Codes, Floats, group_rows
from holdfast.features.encoding import TableEncoder
from holdfast.metrics.held_out import HeldOut
from holdfast.model.reference import Rehearsal

SELF_TRAINED = "self-trained"
# It moves no class's share of the decisions, so it gains less, and risks less.
SHARE_KEEPING = "share-keeping"
METHODS = ("free", SHARE_KEEPING)
# Logits for a unit of probability; and the ridge, in rows of usual length.
_WEIGHT, _RIDGE, _ROUNDS = 4.0, 1.5, 5
# Logits times this give probabilities that count as decisions do.
_SHARPNESS = 3.0
_FEWEST_ROWS, _MOST_ROWS, _MOST_SITES = 100, 3000, 8
# In a skewed sample, the rarest class keeps this share of its rows.
_SKEW = 0.1


def rehearse(held_out: HeldOut, vectors: Floats) -> list[Rehearsal]:
    """`vectors` are those of the held-out rows. Each site plays the new domain in turn."""
    site = 0 * held_out.part if held_out.site is None else held_out.site
    large = [rows for rows in group_rows(site) if len(rows) >= _FEWEST_ROWS]
    rng, gains = np.random.default_rng(0), []
    for rows in sorted(large, key=len, reverse=True)[:_MOST_SITES]:
        rows = rng.permutation(rows)[:_MOST_ROWS]
        samples = (rows, *(rows[kept] for kept in _skewed(held_out.truth[rows], rng)))
        gains.append([_gains(held_out.take(own), vectors[own]) for own in samples])
    if not gains:
        return []
    sites = 0 if held_out.site is None else len(gains)
    return [
        Rehearsal(method, own[0].mean(), own[0].min(), own[1:].mean(axis=0).min(), sites)
        for method, own in zip(METHODS, np.transpose(gains), strict=True)
    ]


def embedded_places(encoder: object) -> Codes:
    spans = encoder.embedded_spans() if isinstance(encoder, TableEncoder) else []
    return np.r_[np.empty(0, int), *(span for _, span in spans)]


def _skewed(y: Codes, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Which rows to keep, for a few orders of the classes and their reverses."""
    for _ in range(2):
        chances = rng.permutation(np.geomspace(1, _SKEW, y.max() + 1))
        for own in (chances, _SKEW / chances):
            yield rng.random(len(y)) < own[y]


def _gains(rows: HeldOut, vectors: Floats) -> list[float]:
    def accuracy(outputs: Floats) -> float:
        return float(np.mean((outputs + rows.decision_bias).argmax(axis=1) == rows.truth))

    ridge = SelfTraining(vectors)
    found = (ridge.corrected(rows.outputs, method) for method in METHODS)
    return [accuracy(rows.outputs + vectors @ w + b) - accuracy(rows.outputs) for w, b in found]


class SelfTraining:
    def __init__(self, vectors: Floats) -> None:
        self._centre = vectors.mean(axis=0)
        self._left, lengths, self._right = np.linalg.svd(
            vectors - self._centre, full_matrices=False
        )
        ridge = max(_RIDGE * np.square(lengths).sum() / len(vectors), 1e-9)
        self._lengths, self._inverse = lengths[:, None], 1 / (np.square(lengths)[:, None] + ridge)
        self._leverage = np.square(self._left) @ (self._lengths**2 * self._inverse)

    def corrected(self, outputs: Floats, method: str) -> tuple[Floats, Floats]:
        """The weights of the vectors, and the bias, that are added to the outputs."""
        current, bias = outputs, 0 * outputs[0]
        for _ in range(_ROUNDS):
            targets = softmax(current, axis=1)
            targets -= targets.mean(axis=0)
            weights, predicted = self.left_out(_WEIGHT * targets)
            current = outputs + predicted
            if method == SHARE_KEEPING:
                bias = _keeping_shares(current, outputs)
                current = current + bias
        return weights, bias - self._centre @ weights

    def left_out(self, targets: Floats) -> tuple[Floats, Floats]:
        """The ridge's weights, and what it predicts for each row once that is left out."""
        solution = self._lengths * self._inverse * (self._left.T @ targets)
        fitted = self._left @ (self._lengths * solution)
        return self._right.T @ solution, (fitted - self._leverage * targets) / (1 - self._leverage)


def _keeping_shares(outputs: Floats, before: Floats) -> Floats:
    """The bias under which each class has the share of the decisions that it had."""

    def shares(logits: Floats) -> Floats:
        return softmax(_SHARPNESS * logits, axis=1).mean(axis=0) + 1e-9

    wanted, bias = shares(before), np.zeros(outputs.shape[1])
    for _ in range(30):
        bias += np.log(wanted / shares(outputs + bias)) / _SHARPNESS
    return bias
