"""A trained model: everything that predicting, evaluating and saving need."""

from collections.abc import Iterable, Sequence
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


def probabilities(blends: Sequence[Blend], chunks: Iterable[Matrix]) -> Floats:
    """[blends, rows, classes]. In float64, a row's result does not depend on the rows beside it."""
    doubles = (chunk.astype(float) for chunk in chunks)
    results = [softmax([blend.logits(chunk) for blend in blends], axis=2) for chunk in doubles]
    return np.concatenate(results, axis=1)
