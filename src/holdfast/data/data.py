"""The training rows: all that learners and the search know of the user's data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.data.coded_rows import CodedRows
from holdfast.data.masking import ImageMasks, Masks, PartMasks
from holdfast.data.metadata import Metadata
from holdfast.data.spec import Spec
from holdfast.features.module_inputs import ModuleInputs
from holdfast.features.views import Encoder, Parts, Views
from holdfast.metrics.classes import Classes
from holdfast.metrics.quantity import Quantity


@dataclass(frozen=True, eq=False)
class Data:
    spec: Spec
    metadata: Metadata
    # All rows together. They decide which candidates run and score them, but train none.
    coded: CodedRows
    # A table, a matrix or a module's rows.
    inputs: Any
    encoder: Encoder | ModuleInputs
    # Whether parts of a row may be hidden in training.
    has_masks: bool = False

    def __len__(self) -> int:
        return len(self.metadata.label)

    @property
    def label_kind(self) -> Classes | Quantity:
        return self.metadata.label_kind

    @property
    def prior(self) -> Floats:
        return self.metadata.prior

    @property
    def has_features(self) -> bool:
        """A module reads its inputs by itself."""
        return not isinstance(self.encoder, ModuleInputs)

    @cached_property
    def views(self) -> Views:
        return self.views_of(self.inputs)

    def views_of(self, inputs: Any) -> Views:
        assert not isinstance(self.encoder, ModuleInputs)
        return self.encoder.views(inputs)

    def fit_masks(self, rows: Codes, y: Codes, rng: np.random.Generator) -> Masks:
        if self._parts is None:
            return ImageMasks()
        return PartMasks.fit(self._parts, self.views["scaled"].matrix[rows], y, rng)

    @cached_property
    def _parts(self) -> Parts | None:
        assert not isinstance(self.encoder, ModuleInputs)
        return self.encoder.parts(self.inputs)
