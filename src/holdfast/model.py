"""A trained model: everything that predicting, evaluating and saving need."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from holdfast.causal.constraints import Constraint
from holdfast.causal.graph import CausalGraph
from holdfast.data.columns import Matrix
from holdfast.data.features import SparseEncoder, TableEncoder
from holdfast.data.guides import Guide
from holdfast.groups import Floats
from holdfast.search.contest import Blend
from holdfast.search.run import Outcome

_ROWS_PER_CHUNK = 4096


@dataclass(frozen=True)
class Model:
    graph: CausalGraph
    constraints: list[Constraint]
    # The attributes whose constraints compared nothing on the training rows.
    vacuous: list[str]
    guides: list[Guide]
    encoder: TableEncoder | SparseEncoder
    # The sorted labels, and their NumPy type.
    classes: list[bool | int | float | str]
    class_type: str
    algorithm: str
    outcome: Outcome
    # The columns that said which causes a training row had.
    causes: list[str] = field(default_factory=list)


def probabilities(blend: Blend, features: Matrix) -> Floats:
    """[rows, classes]. In float64, a row's result does not depend on the rows beside it."""
    starts = range(0, features.shape[0], _ROWS_PER_CHUNK)
    chunks = (features[start : start + _ROWS_PER_CHUNK].astype(float) for start in starts)
    return softmax(np.concatenate([blend.logits(chunk) for chunk in chunks]), axis=1)
