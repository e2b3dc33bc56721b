"""A training problem as arrays: all that learners and the search know of the user's data."""

from dataclasses import dataclass, replace

import numpy as np

from holdfast.base.groups import Cells, Codes, Continuum, Floats
from holdfast.data.masking import VALIDATION_STRENGTH, Masks
from holdfast.data.weighting import Balancing
from holdfast.features.columns import Matrix
from holdfast.features.encoding import Features


@dataclass(frozen=True)
class Task:
    features: Features
    y: Codes
    classes: int
    # One entry for each constraint that compares something on these rows.
    constraints: tuple[Cells | Continuum, ...] = ()
    # How attributes, or else environments, go with the label in the training rows.
    tie: Balancing | None = None
    # The features with confounded attribute columns permuted, for validation.
    permuted: Matrix | None = None
    # What the rival algorithms compare and even out. A blank is a value of its own in both.
    domain: Codes | None = None
    group: Codes | None = None
    # For multicause: how to hide parts of a row, and each row under one mask, for validation.
    masks: Masks | None = None
    masked: Matrix | None = None
    # For regression, the standardised label. `y` and `classes` are then its bins.
    targets: Floats | None = None
    # Whether trees are among the models.
    for_trees: bool = False

    @property
    def outputs(self) -> int:
        return self.classes if self.targets is None else 1

    @property
    def truth(self) -> Codes | Floats:
        return self.y if self.targets is None else self.targets

    @property
    def prior(self) -> Floats:
        """The best outputs for a row of which nothing is known."""
        return np.log(np.bincount(self.y) / len(self.y)) if self.targets is None else np.zeros(1)

    def with_masks(self, masks: Masks, rng: np.random.Generator) -> "Task":
        shifted = self.features.matrix if self.permuted is None else self.permuted
        return replace(self, masks=masks, masked=masks.hide(shifted, VALIDATION_STRENGTH, rng))
