"""The criterion for a numeric label. Lower is better."""

import numpy as np

from holdfast.base.groups import Floats
from holdfast.search.criterion import LARGEST_SCALE, Criterion


class SquaredError(Criterion):
    """Reweighted squared error, plus the terms for leaning on the tie and for violation."""

    def __call__(self, evidence: Floats) -> float:
        return self._with_shift_terms(self.outcomes(evidence) / 2, evidence)

    def outcomes(self, evidence: Floats) -> Floats:
        return np.square(evidence[0] - self._held_out.targets)

    def scale(self, evidence: Floats) -> float:
        weighted = self._shares * evidence[0]
        assert self._held_out.targets is not None
        best = weighted @ self._held_out.targets / max(weighted @ evidence[0], 1e-12)
        return float(np.clip(best, 0, LARGEST_SCALE))

    def error(self, evidence: Floats) -> float:
        return float(self.outcomes(evidence) @ self._shares)

    def neglect(self, evidence: Floats) -> Floats:
        """There is no class to tilt towards."""
        return np.zeros(1)
