"""A trained model: everything that predicting, evaluating and saving need."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from holdfast.base.groups import Floats
from holdfast.causal.constraints import Constraint
from holdfast.causal.graph import CausalGraph
from holdfast.features.columns import Matrix
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.module_inputs import ModuleInputs
from holdfast.features.pretrained.embedding import State
from holdfast.metrics.quantity import Target
from holdfast.model.attributes import AttributeEncoder, TrainingTie
from holdfast.search.run import Outcome
from holdfast.search.selector import Ensemble

AnyEncoder = TableEncoder | SparseEncoder | ModuleInputs
# Some rows' features in chunks, as a network in this state gives them, or with None the encoder.
Reader = Callable[[State | None], Iterable[Matrix]]


@dataclass(frozen=True)
class Model:
    graph: CausalGraph
    constraints: list[Constraint]
    # The attributes whose constraints compared nothing on the training rows.
    vacuous: list[str]
    guides: list[AttributeEncoder]
    encoder: AnyEncoder
    # The sorted labels, and their NumPy type. A regression has none.
    classes: list[bool | int | float | str]
    class_type: str
    algorithm: str
    outcome: Outcome
    # The columns that said which causes a training row had.
    causes: list[str] = field(default_factory=list)
    # For regression.
    target: Target | None = None
    # For the report.
    ties: list[TrainingTie] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def ensembles(self) -> list[Ensemble]:
        """The chosen one, then the baselines."""
        return [self.outcome.chosen, *self.outcome.baselines.values()]


def outputs(ensembles: Sequence[Ensemble], read: Reader) -> Floats:
    """[ensembles, rows, outputs]. In float64, a row's result does not depend on the rows beside it."""
    sharing = defaultdict(list)
    for position, ensemble in enumerate(ensembles):
        sharing[id(ensemble.state)].append(position)
    found: list[list[Floats]] = [[] for _ in ensembles]
    for positions in sharing.values():
        for chunk in read(ensembles[positions[0]].state):
            doubles = chunk.astype(float)
            for position in positions:
                found[position].append(ensembles[position].logits(doubles))
    return np.array([np.concatenate(chunks) for chunks in found])
