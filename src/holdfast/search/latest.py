"""The latest training rows, and how far a model is from the label's level on them."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from holdfast.base.groups import Codes, Floats
from holdfast.base.seeds import generator
from holdfast.data.data import Data
from holdfast.features.views import Views
from holdfast.model.ensemble import Ensemble
from holdfast.search.scored_rows import ScoredRows

# As a share of the time that the rows span.
_HALF_LIFE = 0.03
_MOST_ROWS = 4000
# The model's own level counts as so many rows, so that a handful of late ones cannot rule.
_ROWS_OF_INERTIA = 10
_ROUNDS = 20


class Latest(NamedTuple):
    """The latest of some training rows. The very newest have a weight of 1."""

    views: Views
    targets: np.ndarray
    weights: Floats

    @classmethod
    def of(cls, data: Data, rows: Codes, scored: ScoredRows) -> "Latest":
        weights = 0.5 ** (data.metadata.origins.take(rows).age / _HALF_LIFE)
        # Many rows may share one time, and their order in the file must not matter.
        chance = generator(data.spec.seed, "latest").random(len(rows))
        kept = np.lexsort((chance, -weights))[:_MOST_ROWS]
        rows = rows[kept]
        return cls(
            data.views.take(rows), scored.targets[rows], weights[kept] * scored.weights[rows]
        )

    def gap(self, ensemble: Ensemble) -> Floats:
        """What to add to its outputs, so that on these rows they are right on average."""
        outputs = ensemble.outputs(self.views)
        if outputs.shape[1] == 1:
            errors = self.weights @ (self.targets - outputs[:, 0])
            return np.array([errors / (self.weights.sum() + _ROWS_OF_INERTIA)])
        inertia = _ROWS_OF_INERTIA / outputs.shape[1]
        seen = np.bincount(self.targets, self.weights, outputs.shape[1]) + inertia
        gap = np.zeros(len(seen))
        for _ in range(_ROUNDS):
            expected = self.weights @ softmax(outputs + gap, axis=1) + inertia * np.exp(gap)
            gap += np.log(seen / expected)
        return gap
