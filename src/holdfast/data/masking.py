"""Hiding parts of the input at random: columns, words, or a side of an image."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from holdfast.base.groups import Codes, Floats
from holdfast.features.views import Matrix, Parts

# How hard held-out rows are masked, whatever a trial was trained with.
VALIDATION_STRENGTH = 1.0

_LEVELS = 256
# Bounds the memory of the pool of masks, which has a byte for each order and part.
_MOST_BYTES, _MOST_ORDERS, _FEWEST_ORDERS = 2**25, 4096, 256
_MOST_ANCHORS, _ROWS_FOR_CORRELATION = 512, 2000
_LINK_STEPS = 4
_HIDDEN_SIDE = (0.3, 0.8)


class Masks(Protocol):
    def hide(self, inputs: Matrix, strength: float, rng: np.random.Generator) -> Matrix:
        """A copy of these rows, each under a mask of its own. `strength` runs from 0 to 1."""


@dataclass(frozen=True)
class PartMasks:
    """A row hides a share of its parts that is uniform up to `strength`.

    So a cause that is spread over k parts is wholly hidden in 1 of k + 1 rows, however large k
    is. At a fixed share, that chance would fall exponentially. Hidden features are 0: a number
    is at its mean, and a category or a word is absent.
    """

    of_feature: Codes
    # [orders, parts], uniform bytes. A mask hides the parts that are below a level in one order.
    orders: np.ndarray

    @classmethod
    def fit(cls, parts: Parts, matrix: Matrix, y: Codes, rng: np.random.Generator) -> "PartMasks":
        count = int(parts.of_feature.max()) + 1
        pool = int(np.clip(_MOST_BYTES // count, _FEWEST_ORDERS, _MOST_ORDERS))
        orders = rng.integers(_LEVELS, size=(pool, count), dtype=np.uint8)
        if len(parts.numeric) > 1:
            rows = rng.permutation(len(y))[:_ROWS_FOR_CORRELATION]
            numbers = matrix[rows][:, parts.numeric]
            numbers = numbers.toarray() if sparse.issparse(numbers) else numbers
            linked = _linked_orders(numbers, y[rows], pool // 2, rng)
            orders[: len(linked), parts.of_feature[0, parts.numeric]] = linked
        return cls(parts.of_feature, orders)

    def of_columns(self, columns: Codes) -> "PartMasks":
        return replace(self, of_feature=self.of_feature[:, columns])

    def hide(self, inputs: Matrix, strength: float, rng: np.random.Generator) -> Matrix:
        rows = inputs.shape[0]
        order = rng.integers(len(self.orders), size=rows)
        level = (rng.random(rows) * strength * _LEVELS).astype(np.uint8)
        if not sparse.issparse(inputs):
            shown = self.orders[order] >= level[:, None]
            return inputs * (shown[:, self.of_feature[0]] & shown[:, self.of_feature[1]])
        row = np.repeat(np.arange(rows), np.diff(inputs.indptr))
        shown = (
            self.orders[order[row], self.of_feature[:, inputs.indices]].min(axis=0) >= level[row]
        )
        return sparse.csr_array((inputs.data * shown, inputs.indices, inputs.indptr), inputs.shape)


class ImageMasks:
    """A share `strength` of the images have one side painted over, in a random colour.

    Scattered patches would not do: an easy cause can be read from any scrap of it.
    """

    def hide(self, inputs: Matrix, strength: float, rng: np.random.Generator) -> Matrix:
        hidden = inputs.copy()
        for number in np.flatnonzero(rng.random(len(inputs)) < strength):
            turned = np.rot90(hidden[number], int(rng.integers(4)))
            depth = round(rng.uniform(*_HIDDEN_SIDE) * len(turned))
            turned[:depth] = rng.integers(_LEVELS, size=inputs.shape[3:])
        return hidden


def _linked_orders(numbers: Floats, y: Codes, count: int, rng: np.random.Generator) -> np.ndarray:
    """Orders in which columns go together if they vary together within a class.

    Such columns are likely to show one cause: the pixels of an object, or the items of a scale.
    """
    residuals = numbers.astype(np.float32)
    for label in np.unique(y):
        residuals[y == label] -= residuals[y == label].mean(axis=0)
    residuals /= np.linalg.norm(residuals, axis=0).clip(min=1e-6)
    anchors = rng.permutation(numbers.shape[1])[:_MOST_ANCHORS]
    links = np.square(residuals[:, anchors].T @ residuals)
    own = (1 - links.max(axis=0)).clip(min=0)
    # Links are followed for a few steps, so that a cause goes as a whole and not in patches.
    step = links[:, anchors] / links[:, anchors].sum(axis=0).clip(min=1e-6)
    links = np.linalg.matrix_power(step, _LINK_STEPS) @ links
    scores = rng.standard_normal((count, len(links)), dtype=np.float32) @ links
    scores += own * rng.standard_normal(scores.shape, dtype=np.float32)
    uniform = ndtr(scores / np.sqrt(np.square(links).sum(axis=0) + own**2))
    return (uniform * _LEVELS).clip(max=_LEVELS - 1).astype(np.uint8)
