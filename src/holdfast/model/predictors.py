"""Trained predictors as plain arrays, so that predicting and loading need no torch."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from holdfast.base.groups import Floats
from holdfast.features.views import Matrix, Views
from holdfast.model.forest import Forest


@dataclass(frozen=True, eq=False)
class Predictor:
    """Linear layers with ReLU between them, on some of the feature columns."""

    columns: np.ndarray
    # [inputs, outputs] and [outputs] for each layer.
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    # Whether tanh takes the place of the last ReLU.
    bounded: bool = False

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (*self.weights, *self.biases)

    @property
    def layout(self) -> Hashable:
        """Networks with the same one can be stacked."""
        return self.columns.tobytes(), self.bounded, *(weight.shape for weight in self.weights)

    def outputs(self, views: Views) -> Floats:
        return self.logits(views["scaled"].matrix)

    def logits(self, features: Matrix) -> Floats:
        """[rows, classes], in the precision of `features`."""
        # Columns are sorted, and leading ones need no copy.
        leading = self.columns[-1] == len(self.columns) - 1
        columns = slice(len(self.columns)) if leading else self.columns
        values = features if len(self.columns) == features.shape[1] else features[:, columns]
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if layer:
                squash = self.bounded and layer == len(self.weights) - 1
                values = np.tanh(values) if squash else np.maximum(values, 0)
            values = values @ weight + bias
        return values


@dataclass(frozen=True, eq=False)
class Tuned:
    """A head on features that come from a trained network: the user's own, or tuned encoders."""

    head: Predictor
    # That network's state, by name.
    state: dict[str, np.ndarray]

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        # A network's buffers may rightly be infinite, as attention masks are.
        return self.head.arrays

    def outputs(self, views: Views) -> Floats:
        return self.head.outputs(views)


@dataclass(frozen=True, eq=False)
class Binned:
    """A number, as the expectation over a classifier of its bins."""

    classifier: Predictor
    means: np.ndarray

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.classifier.arrays

    def outputs(self, views: Views) -> Floats:
        return softmax(self.classifier.outputs(views), axis=1) @ self.means[:, None]


@dataclass(frozen=True, eq=False)
class Rescaled:
    """A regression's predictor, whose fold standardised the label by its own rows."""

    inner: Predictor | Forest | Tuned | Binned
    factor: float
    shift: float

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.inner.arrays

    def outputs(self, views: Views) -> Floats:
        return self.factor * self.inner.outputs(views) + self.shift


AnyPredictor = Predictor | Forest | Tuned | Binned | Rescaled
