"""A trained model: everything that predicting, evaluating and saving need."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from holdfast.causal.constraints import Constraint
from holdfast.causal.graph import CausalGraph
from holdfast.data.columns import Matrix
from holdfast.data.features import SparseEncoder, TableEncoder
from holdfast.data.guides import Guide, TrainingTie
from holdfast.data.target import Target
from holdfast.data.tensors import ModuleInputs
from holdfast.encoders.embedding import State
from holdfast.groups import Floats
from holdfast.search.contest import Blend
from holdfast.search.run import Outcome

AnyEncoder = TableEncoder | SparseEncoder | ModuleInputs
# Some rows' features in chunks, as a network in this state gives them, or with None the encoder.
Reader = Callable[[State | None], Iterable[Matrix]]


@dataclass(frozen=True)
class Model:
    graph: CausalGraph
    constraints: list[Constraint]
    # The attributes whose constraints compared nothing on the training rows.
    vacuous: list[str]
    guides: list[Guide]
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
    def blends(self) -> list[Blend]:
        """The chosen one, then the baselines."""
        return [self.outcome.chosen, *self.outcome.baselines.values()]


def outputs(blends: Sequence[Blend], read: Reader) -> Floats:
    """[blends, rows, outputs]. In float64, a row's result does not depend on the rows beside it."""
    sharing = defaultdict(list)
    for position, blend in enumerate(blends):
        sharing[id(blend.state)].append(position)
    found: list[list[Floats]] = [[] for _ in blends]
    for positions in sharing.values():
        for chunk in read(blends[positions[0]].state):
            doubles = chunk.astype(float)
            for position in positions:
                found[position].append(blends[position].logits(doubles))
    return np.array([np.concatenate(chunks) for chunks in found])
