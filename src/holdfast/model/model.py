"""A trained model: everything that predicting, evaluating and saving need."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from holdfast.base.groups import Floats
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.features.attributes import AttributeEncoder
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.module_inputs import ModuleInputs
from holdfast.features.pretrained.embedding import State
from holdfast.features.views import Views
from holdfast.metrics.classes import Classes
from holdfast.metrics.label_kind import Predictions
from holdfast.metrics.metric import Metric, main_metric
from holdfast.metrics.quantity import Quantity
from holdfast.model.ensemble import Ensemble

AnyEncoder = TableEncoder | SparseEncoder | ModuleInputs
# Some rows' features in chunks, as a network in this state gives them, or with None the encoder.
Reader = Callable[[State | None], Iterable[Views]]
# How held-out rows stood in for new ones.
Method = Literal["reweighted", "permuted", "leave-out", "ordinary", "heuristic"]


@dataclass(frozen=True)
class Outcome:
    """What the search found."""

    chosen: Ensemble
    # "plain" and, where there is something to balance, "balanced_linear".
    baselines: dict[str, Ensemble]
    candidates: int
    method: Method
    # The columns that were reweighted, permuted, left out or beyond help.
    columns: tuple[str, ...]
    effective_rows: float
    coverage: float
    # The column whose values were held out in turn. None where rows were held out at random.
    left_out: str | None


@dataclass(frozen=True)
class TrainingTie:
    """How often each value of an attribute went with each class, or bin of a numeric label."""

    name: str
    values: list[str]
    counts: list[list[int]]
    # The same within each environment, by its name, where they are few.
    by_env: dict[str, list[list[int]]]


@dataclass(frozen=True, kw_only=True)
class Model:
    graph: CausalGraph
    constraints: list[Constraint]
    # The attributes whose constraints compared nothing on the training rows.
    vacuous: list[str]
    guides: list[AttributeEncoder]
    encoder: AnyEncoder
    label_kind: Classes | Quantity
    algorithm: str
    outcome: Outcome
    # The columns that said which causes a training row had.
    causes: list[str] = field(default_factory=list)
    # For the report.
    ties: list[TrainingTie] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ensembles(self) -> list[Ensemble]:
        """The chosen one, then the baselines."""
        return [self.outcome.chosen, *self.outcome.baselines.values()]

    @property
    def metric(self) -> Metric:
        return main_metric(self.label_kind)

    def predict(self, read: Reader) -> Predictions:
        return self.decide(ensemble_outputs([self.outcome.chosen], read)[0])

    def decide(self, outputs: Floats) -> Predictions:
        """The one decision rule, for Python, the commands, `evaluate` and the baselines alike."""
        return self.label_kind.predictions(outputs)


def ensemble_outputs(ensembles: Sequence[Ensemble], read: Reader) -> Floats:
    """[ensembles, rows, outputs]. In float64, a row's result does not depend on its neighbours."""
    sharing = defaultdict(list)
    for position, ensemble in enumerate(ensembles):
        sharing[id(ensemble.state)].append(position)
    found: list[list[Floats]] = [[] for _ in ensembles]
    for positions in sharing.values():
        for chunk in read(ensembles[positions[0]].state):
            doubles = chunk.map(lambda matrix: matrix.astype(float))
            for position in positions:
                found[position].append(ensembles[position].outputs(doubles))
    return np.array([np.concatenate(chunks) for chunks in found])
