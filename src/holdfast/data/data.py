"""The training rows, and what one fold learns from their labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Cells, Codes, Continuum, Floats, sizes
from holdfast.base.seeds import generator
from holdfast.data.coded_rows import CodedRows
from holdfast.data.masking import ImageMasks, Masks, PartMasks
from holdfast.data.metadata import Metadata
from holdfast.data.spec import Spec
from holdfast.data.weighting import Balancing
from holdfast.features.module_inputs import ModuleInputs
from holdfast.features.views import Encoder, Parts, Views
from holdfast.metrics.labels import Classes, Quantity
from holdfast.model.predictors import Predictor, Rescaled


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


@dataclass(frozen=True, kw_only=True)
class TrainSet:
    """Arrays have an entry for each training row."""

    # Positions in the data.
    rows: Codes
    # As these rows define it.
    label_kind: Classes | Quantity
    # The label's strata, a bound on their number, and its targets.
    y: Codes
    classes: int
    targets: np.ndarray
    # The best outputs for a row of which nothing is known.
    prior: Floats
    # The rows' own weights, the factors on them that remove the tie, and the tie as logits.
    row_weights: Floats
    weights: Floats
    offsets: Floats | None
    # By attribute: one entry for each constraint that compares something on these rows.
    constraints: Mapping[str, Cells | Continuum]
    # From 0 for the newest row to 1 for the oldest. 0 where no time is declared.
    age: Floats
    # What algorithms compare and even out. A blank is a value of its own in both.
    domain: Codes
    group: Codes
    masks: Masks | None
    # The factor and the shift from outputs for these targets to outputs for the data's.
    conversion: tuple[float, float]

    @classmethod
    def fit(cls, data: Data, rows: Codes) -> "TrainSet":
        metadata = data.metadata.take(rows)
        spec, graph, kind = data.spec, metadata.graph, metadata.label_kind
        coded, masks = CodedRows.fit(metadata).usable(), None
        if data.has_features:
            coded = coded.imputed(
                lambda: data.views["scaled"].matrix[rows], generator(spec.seed, "blanks")
            )
        if data.has_masks:
            masks = data.fit_masks(rows, coded.y, generator(spec.seed, "masks"))
        classes = kind.most_strata(len(data))
        balancing = coded.for_training or Balancing(np.ones(len(rows)), None)
        offsets = None
        if balancing.offsets is not None:
            # A class that these rows lack gets none.
            offsets = np.zeros((len(rows), classes))
            offsets[:, np.unique(metadata.strata)] = balancing.offsets
        return cls(
            rows=rows,
            y=metadata.strata,
            classes=classes,
            targets=kind.targets(metadata.label),
            prior=metadata.prior,
            label_kind=kind,
            row_weights=metadata.row_weights,
            weights=balancing.training_weights,
            offsets=offsets,
            constraints={
                name: Continuum(cells.stratum, coded.ranks[name]) if name in coded.ranks else cells
                for name, cells in coded.cells.items()
            },
            age=np.zeros(len(rows)) if metadata.origins.time is None else metadata.origins.age,
            domain=coded.domains(spec.domain),
            group=coded.groups(
                [spec.domain] if spec.domain else graph.attributes or graph.nuisances
            ),
            masks=masks,
            conversion=kind.conversion(data.label_kind),
        )

    @property
    def outputs(self) -> int:
        return len(self.prior)

    def thinned(self, most: int, rng: np.random.Generator) -> tuple[Codes, Floats]:
        """Positions of about `most` rows, and factors on their weights that make up for the rest.

        Rows of a rare class, and heavy ones, are likelier to be among them.
        """
        if len(self.y) <= most:
            return np.arange(len(self.y)), np.ones(len(self.y))
        own = self.row_weights
        shares = [w / w.sum() for w in (own, own * self.weights, 1 / sizes(self.y))]
        chances = (most * np.mean(shares, axis=0)).clip(max=1)
        used = np.flatnonzero(rng.random(len(chances)) < chances)
        return used, 1 / chances[used]

    def converted(self, outputs: Floats) -> Floats:
        factor, shift = self.conversion
        return factor * outputs + shift

    def for_data(self, predictor: Any) -> Predictor:
        """A predictor that was trained on this set, as one whose outputs all folds can share."""
        return predictor if self.conversion == (1, 0) else Rescaled(predictor, *self.conversion)


class JoinedSets(NamedTuple):
    """Several folds' training sets end to end, so that one lookup serves a batch from each.

    Codes mean something within a fold only. No trial sees two folds.
    """

    train: TrainSet
    # Each fold's positions in `train`, and its masks.
    folds: list[Codes]
    masks: list[Masks | None]

    @classmethod
    def of(cls, sets: Sequence[TrainSet]) -> "JoinedSets":
        arrays = ("rows", "y", "targets", "row_weights", "weights", "age", "domain", "group")
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(s, name) for s in sets]) for name in arrays
        }
        train = replace(sets[0], **joined, offsets=_offsets(sets), constraints=_constraints(sets))
        ends = np.cumsum([len(s.rows) for s in sets])
        return cls(train, np.split(np.arange(ends[-1]), ends[:-1]), [s.masks for s in sets])

    def of_columns(self, columns: Codes) -> "JoinedSets":
        """For a network that reads only these of the features."""
        masks = [m.of_columns(columns) if isinstance(m, PartMasks) else m for m in self.masks]
        return self._replace(masks=masks)


def _offsets(sets: Sequence[TrainSet]) -> Floats | None:
    if all(s.offsets is None for s in sets):
        return None
    parts = [np.zeros((len(s.rows), s.classes)) if s.offsets is None else s.offsets for s in sets]
    return np.concatenate(parts, dtype=np.float32)


def _constraints(sets: Sequence[TrainSet]) -> dict[str, Cells | Continuum]:
    """A fold that lacks a constraint, or has it in the other form, is blank in it."""
    joined: dict[str, Cells | Continuum] = {}
    forms = dict.fromkeys((name, type(c)) for s in sets for name, c in s.constraints.items())
    for name, form in forms:
        parts = [
            own if isinstance(own := s.constraints.get(name), form) else form.blank(len(s.rows))
            for s in sets
        ]
        key = name if name not in joined else f"{name} as {form.__name__}"
        joined[key] = form(*map(np.concatenate, zip(*parts, strict=True)))
    return joined
