"""How the attributes went with the label in training, for the report."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats
from holdfast.causal.graph import CausalGraph
from holdfast.features.attributes import AttributeEncoder
from holdfast.model.model import TrainingTie

_MOST_COUNTED_VALUES = 100


def count_ties(
    graph: CausalGraph,
    guides: Sequence[AttributeEncoder],
    columns: Mapping[str, pd.Series],
    y: Codes,
    weights: Floats,
) -> list[TrainingTie]:
    coded, ties = {guide.name: guide.encode(columns[guide.name]) for guide in guides}, []
    env, envs = coded.get(graph.env or "", (0 * y, []))
    if len(envs) > _MOST_COUNTED_VALUES:
        env, envs = 0 * y, []
    for name in graph.attributes:
        codes, values = coded[name]
        if len(values) <= _MOST_COUNTED_VALUES:
            # Blanks land in the last place of each axis.
            counts = np.zeros((len(envs) + 1, len(values) + 1, y.max() + 1))
            np.add.at(counts, (env, codes, y), weights)
            counts = counts.round().astype(int)
            by_env = dict(zip(envs, counts[:-1, :-1].tolist(), strict=True))
            ties.append(TrainingTie(name, values, counts.sum(axis=0)[:-1].tolist(), by_env))
    return ties
