"""What a learner is, what goes into one and what comes out. The search reads only these."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from holdfast.algorithms.algorithm import Algorithm, GridContext
from holdfast.algorithms.needs import Need, provided_by
from holdfast.algorithms.presets import find_preset
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Codes, Floats
from holdfast.base.progress import Progress
from holdfast.data.data import Data, TrainSet
from holdfast.features.views import Features, View, Views
from holdfast.metrics.labels import LabelKind
from holdfast.model.predictors import Predictor

_DRAWS = 6


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A model and its training budget. A learner adds the fields that it needs."""

    name: str
    steps: int
    # Shares of the steps after which to keep the model.
    checkpoints: tuple[float, ...] = (1.0,)

    @property
    def stops(self) -> list[int]:
        """The steps of the checkpoints."""
        return sorted({max(round(share * self.steps), 1) for share in self.checkpoints})


@dataclass(frozen=True, kw_only=True)
class NetworkArchitecture(Architecture):
    learning_rate: float
    batch_size: int
    hidden: tuple[int, ...] = ()
    extra_features: bool = False
    # PyTorch's own starting weights and Adam at a constant rate, as the papers train.
    paper_defaults: bool = False


@dataclass(frozen=True)
class Candidate:
    algorithm: Algorithm
    learner: type["Learner"]
    architecture: Any
    setting: Setting = field(hash=False)

    @property
    def is_constrained(self) -> bool:
        """A rival may have a penalty too, but only that of the constraints has a kernel."""
        return "kernel" in self.setting

    def __str__(self) -> str:
        setting = ", ".join(f"{name} {value}" for name, value in sorted(self.setting.items()))
        return f"{self.architecture.name} {self.algorithm.name} ({setting})"


@dataclass(frozen=True)
class Fold:
    train: TrainSet
    # Positions in the data.
    held_out: Codes
    # Those rows' features: as they are, with confounded columns permuted, and with parts hidden.
    views: Views | None = None
    permuted: Views | None = None
    masked: Views | None = None
    # Their summed loss for some outputs, which tells when to stop: as they are, and under shift.
    loss: Callable[[Floats], float] | None = None
    shifted_loss: Callable[[Floats], float] | None = None


@dataclass(frozen=True)
class Result:
    """A candidate at one checkpoint, on every fold."""

    candidate: Candidate
    step: int
    # One for each fold.
    predictors: tuple[Predictor, ...]
    # The held-out rows of one fold after another, each from its own fold's predictor.
    outputs: Floats
    # The same from the permuted features, and from the masked ones, where the folds have them.
    shifted_outputs: Floats
    masked_outputs: Floats | None = None

    @property
    def is_finite(self) -> bool:
        weights = [array for predictor in self.predictors for array in predictor.arrays]
        return all(np.isfinite(array).all() for array in (self.outputs, *weights))

    def loss(self, folds: Sequence[Fold]) -> float:
        """On the held-out rows, to tell when to stop. 0 where there are none."""
        parts = np.split(self.outputs, np.cumsum([len(fold.held_out) for fold in folds])[:-1])
        is_plain = self.candidate.algorithm.needs == Need.NOTHING
        losses = (fold.loss if is_plain else fold.shifted_loss for fold in folds)
        return sum(loss(part) for loss, part in zip(losses, parts, strict=True) if loss)

    @classmethod
    def of(
        cls, folds: Sequence[Fold], candidate: Candidate, step: int, predictors: Sequence[Any]
    ) -> "Result":
        """From the predictors as they were trained, one for each fold."""
        predictors = [f.train.for_data(p) for f, p in zip(folds, predictors, strict=True)]

        def held_out(views: Sequence[Views | None]) -> Floats | None:
            if views[0] is None:
                return None
            scored = zip(predictors, folds, views, strict=True)
            # A diverged trial overflows here; the search reports it.
            with np.errstate(all="ignore"):
                parts = [model.outputs(rows) for model, fold, rows in scored if len(fold.held_out)]
                none = np.empty((0, len(folds[0].train.prior)))
                return np.concatenate([none, *parts], dtype=np.float32)

        outputs = held_out([fold.views for fold in folds])
        assert outputs is not None
        permuted = held_out([fold.permuted for fold in folds])
        shifted = outputs if permuted is None else permuted
        # Masks hide the networks' features, which no other view has.
        is_masked = candidate.learner.view == "scaled"
        masked = held_out([fold.masked for fold in folds]) if is_masked else None
        return cls(candidate, step, tuple(predictors), outputs, shifted, masked)


class Learner(ABC):
    """One family of models. Name a new one in `LEARNERS`."""

    name: ClassVar[str]
    # The features that it reads. None if it reads the inputs by itself.
    view: ClassVar[View | None] = "scaled"
    # The user's own model: it replaces the other learners, and its jobs have all cores in turn.
    is_exclusive: ClassVar[bool] = False
    # Costly to train, so it gets one fold and no ensemble.
    end_to_end: ClassVar[bool] = False
    # All its candidates take about as long as one of another learner.
    is_quick: ClassVar[bool] = False

    def __init__(self, data: Data) -> None:
        self.data, self.spec = data, data.spec

    @classmethod
    @abstractmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool: ...

    @abstractmethod
    def suits_data(self) -> bool:
        """Whether it should join a search that does not ask for it by name."""

    @abstractmethod
    def architectures(self, algorithm: Algorithm, folds: int) -> Sequence[Architecture]: ...

    @abstractmethod
    def settings(self, algorithm: Algorithm, architecture: Any, alone: bool) -> Sequence[Setting]:
        """The most useful first. An algorithm that is `alone` has all the budget."""

    @abstractmethod
    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        """One job's candidates on every fold, with a result for each checkpoint."""

    def jobs(self, candidates: Sequence[Candidate], folds: Sequence[Fold]) -> list[list[Candidate]]:
        """The candidates that train together."""
        return [[candidate] for candidate in candidates]

    @classmethod
    def until(cls, candidate: Candidate, step: int) -> Candidate:
        """The candidate with no checkpoint after this step."""
        shape = candidate.architecture
        kept = tuple(share for share in shape.checkpoints if round(share * shape.steps) <= step)
        return replace(candidate, architecture=replace(shape, checkpoints=kept or (1.0,)))

    def cost(self, candidate: Candidate) -> float:
        """Its time, very roughly, where an MLP's is 1. It is only for telling the time left."""
        return 1000 if self.end_to_end else 1

    def grid(
        self, algorithm: Algorithm, base: Sequence[Setting], has_hidden_layer: bool, alone: bool
    ) -> list[Setting]:
        """The algorithm's settings, each with one of the model's own."""
        seed, draws = self.spec.seed, self.spec.trials or _DRAWS
        context = GridContext(base, has_hidden_layer, self.provided, alone, seed, draws)
        return algorithm.settings(context)

    @property
    def is_worth_screening(self) -> bool:
        """Whether a short run on one fold takes much less time than the whole."""
        return not self.is_quick

    @cached_property
    def provided(self) -> Need:
        return provided_by(self.data)

    @property
    def is_lean(self) -> bool:
        """With nothing to enforce, a search's algorithms differ little, and need fewer trials."""
        enforced = self.provided & (Need.TIE | Need.CONSTRAINTS | Need.MASKS | Need.WORST_GROUP)
        return find_preset(self.spec.algorithm).is_search and not enforced

    @property
    def features(self) -> Features:
        assert self.view is not None
        return self.data.views[self.view]

    @property
    def asked_steps(self) -> int | None:
        """The steps that the user gave an end-to-end network are far too few for its baselines."""
        return self.spec.steps if self.end_to_end == self.spec.end_to_end else None

    @property
    def most_candidates(self) -> int | None:
        return self.spec.trials
