"""Prediction sets for classes, and intervals for a regression, from stored limits.

A class is in a row's set if its probability reaches a limit (Sadinle et al., 2019). An interval is
a limit times the row's expected error (Lei et al., 2018). Both widen far from training, where a
model is often surest. Nothing here depends on another row.
"""

import numbers
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError
from holdfast.features.views import Matrix, dense

# Limits are kept for these. A coverage between two gets the higher.
COVERAGES = np.r_[10:990:5, 990:1000, 999.5, 999.9] / 1000
# An interval grows as this power of a row's squared distance.
STRETCHING = 0.5
# The most by which the log of a row's expected error differs from the usual one.
NOISE_RANGE = 2.0
BEYOND_THE_EDGE = 0.05


@dataclass(frozen=True, eq=False)
class Distance:
    """The squared Mahalanobis distance from training's rows, under their main directions."""

    # The scaled features that it reads.
    columns: np.ndarray
    # [columns, directions]
    directions: np.ndarray
    # The factors of a row's squares along those, and of its whole squared length.
    along: np.ndarray
    overall: float

    def of(self, features: Matrix) -> Floats:
        """It is 1 at the edge of training, past which one held-out row in twenty lies."""
        return self.of_own(dense(features[:, self.columns]))

    def reaching(self, distances: Floats) -> "Distance":
        """With its edge moved out, so that no more of these lie past it than of training's."""
        return self.with_edge(max(float(np.quantile(distances, 1 - BEYOND_THE_EDGE)), 1))

    def with_edge(self, edge: float) -> "Distance":
        return replace(self, along=self.along / edge, overall=float(self.overall / edge))

    def of_own(self, values: Floats) -> Floats:
        """For rows that have only its columns."""
        along = np.square(values @ self.directions) @ self.along
        return along + self.overall * np.einsum("ij,ij->i", values, values)


@dataclass(frozen=True, eq=False)
class Noise:
    """A linear model of the log of a regression's error, on the scaled features."""

    weights: np.ndarray
    bias: float

    def of(self, features: Matrix) -> Floats:
        return np.exp((features @ self.weights + self.bias).clip(-NOISE_RANGE, NOISE_RANGE))


@dataclass(frozen=True, eq=False)
class Conformal:
    # [the coverages that the rows support, outputs]: the least probability, or the half-width.
    limits: np.ndarray
    distance: Distance | None = None
    noise: Noise | None = None
    # Whether the limits are for the outputs of an adapted model, and not for those that fit saw.
    follows_repair: bool = False

    def limit(self, coverage: object) -> Floats:
        if not (isinstance(coverage, numbers.Real) and 0 < float(coverage) < 1):
            raise HoldfastError(
                f"The coverage is a share between 0 and 1, such as 0.9, not {coverage!r}."
            )
        if (place := COVERAGES.searchsorted(float(coverage) - 1e-9)) >= len(self.limits):
            rows, remedy = "The model's held-out rows", "fit it on more rows"
            if self.follows_repair:
                rows, remedy = "The rows that adapt had labels for", "adapt with more labels"
            raise HoldfastError(
                f"{rows} support a coverage of {COVERAGES[len(self.limits) - 1]:g} at most, not "
                f"{coverage}. Ask for less, or {remedy}."
            )
        return self.limits[place]

    def excess(self, features: Matrix) -> Floats:
        """[rows, 1]: the distance, but 1 within training's range."""
        if self.distance is None:
            return np.ones((1, 1))
        return np.maximum(self.distance.of(features), 1)[:, None]

    def plausibility(self, outputs: Floats, features: Matrix, decisions: Codes) -> Floats:
        """Each class's probability, raised for a row far from training. 1 for the decision."""
        excess = self.excess(features)
        softened = softmax(outputs / excess, axis=1)
        found = excess * np.maximum(softmax(outputs, axis=1), softened)

        found[np.arange(len(found)), decisions] = 1
        return found

    def spread(self, features: Matrix) -> Floats:
        """[rows, 1], the factor of a regression's half-width."""
        noise = 1.0 if self.noise is None else self.noise.of(features)[:, None]
        return noise * self.excess(features) ** STRETCHING
