"""What differs between classification and regression, behind one interface.

A label has three forms. Its *values* are class codes, or numbers in the user's units. Its
*targets* are what a model's outputs are trained towards. Its *strata* are codes that weights,
constraints and folds are given: the classes, or bins of the numbers.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from holdfast.base.groups import Coded, Codes, Floats


class Predictions(NamedTuple):
    # Class probabilities as [rows, classes], or numbers.
    scores: Floats
    # In the form of the label's values.
    decisions: np.ndarray

    @classmethod
    def of_decisions(cls, decisions: np.ndarray) -> "Predictions":
        return cls(decisions, decisions)

    @property
    def has_scores(self) -> bool:
        """Numbers are their own scores. Class codes are not."""
        return self.scores.dtype.kind == "f"

    def take(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.scores[rows], self.decisions[rows])


class LabelKind(ABC):
    # What a message calls the label's part in a group.
    group_noun: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(cls, labels: pd.Series) -> tuple[Self, np.ndarray]:
        """The kind as the training labels define it, and their values."""

    @abstractmethod
    def refit(self, values: np.ndarray, weights: Floats) -> Self:
        """The kind as one fold's training values define it."""

    @abstractmethod
    def read(self, labels: pd.Series) -> tuple[np.ndarray, Coded]:
        """The values of new labels, and the groups that they are reported in."""

    @abstractmethod
    def strata(self, values: np.ndarray) -> Codes: ...

    @abstractmethod
    def most_strata(self, rows: int) -> int:
        """A bound on the strata of so many rows or fewer, whatever their labels."""

    @abstractmethod
    def ranks(self, values: np.ndarray) -> Floats | None:
        """Where the label has an order, each row's place in it."""

    @abstractmethod
    def targets(self, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def prior(self, values: np.ndarray, weights: Floats) -> Floats:
        """The best outputs for a row of which nothing is known. The weights have a mean of 1."""

    @abstractmethod
    def conversion(self, other: Any) -> tuple[float, float]:
        """The factor and the shift that turn outputs under this kind into those under `other`."""

    @abstractmethod
    def link(self, outputs: Floats) -> Floats:
        """[..., rows, outputs] as scores."""

    @abstractmethod
    def decide(self, scores: Floats) -> np.ndarray:
        """The likeliest value for each row."""

    def predictions(self, outputs: Floats, bias: Floats | float = 0.0) -> Predictions:
        """`bias` moves the decisions, and leaves the scores as they are."""
        scores = self.link(outputs)
        return Predictions(
            scores, self.decide(self.link(outputs + bias) if np.any(bias) else scores)
        )
