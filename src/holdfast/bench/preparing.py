"""What an entrant may know of a problem's training rows, as the `Data` that `fit` trains on."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from holdfast.algorithms.lookup import shared_needs
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import find_preset
from holdfast.bench.datasets.dataset import Dataset
from holdfast.bench.papers import protocol
from holdfast.bench.papers.inputs import TEXT, as_inputs, paper_encoder, with_image_features
from holdfast.bench.problem import Problem
from holdfast.bench.records import Entrant
from holdfast.causal.constraints import derive_constraints
from holdfast.data.checks import checked_rows
from holdfast.data.data import Data
from holdfast.data.metadata import Metadata
from holdfast.data.origins import Origins
from holdfast.data.preparing import prepare
from holdfast.data.roles import Roles
from holdfast.data.spec import Spec
from holdfast.features.views import Views
from holdfast.search.scored_rows import Weighting, plan_weighting, with_masks


class Prepared(NamedTuple):
    data: Data
    weighting: Weighting
    # The test domain's features.
    test: Views


@lru_cache(maxsize=1)
def prepare_problem(problem: Problem, entrant: Entrant, seed: int, device: str) -> Prepared:
    """A task or a search gets the features of `fit`. A paper's own trial gets the paper's."""
    dataset, preset = problem.dataset, find_preset(entrant.algorithm)
    if dataset.has_images and preset.among:
        problem = with_image_features(problem, device)
    inputs, test = (
        as_inputs(rows.inputs, dataset, preset.is_search) for rows in (problem.train, problem.test)
    )
    spec = Spec(
        graph=dataset.graph,
        roles=dataset.roles or Roles(),
        label_kind=type(problem.label_kind),
        algorithm=entrant.algorithm,
        domain=entrant.domain or dataset.default_domain,
        seed=seed,
        device=device,
    )
    constraints = derive_constraints(dataset.graph)
    metadata = Metadata(
        spec.graph, constraints, problem.label_kind, problem.train.y, problem.guides
    )
    masked = Need.MASKS in shared_needs(entrant.algorithm)
    annotated = bool(dataset.causes) and protocol.is_annotated(entrant, dataset)
    if dataset.roles is not None:
        origins = Origins.read(spec.roles, {name: inputs[name] for name in spec.roles.origins})
        data = prepare(spec, replace(metadata, origins=origins), inputs, masked)
    elif preset.is_search:
        data = _for_a_search(problem, annotated, spec, metadata, inputs)
    else:
        data = _as_in_the_paper(dataset, entrant, spec, metadata, inputs, masked)
    weighting = plan_weighting(data)
    if annotated and not preset.is_search:
        weighting = protocol.over_causes(problem, weighting)
    return Prepared(data, with_masks(data, weighting) if masked else weighting, data.views_of(test))


def _for_a_search(
    problem: Problem, annotated: bool, spec: Spec, metadata: Metadata, table: pd.DataFrame
) -> Data:
    dataset = problem.dataset
    kept = tuple(name for name in dataset.columns if name in dataset.shifts)
    roles = Roles(text=(TEXT,) * (TEXT in table), keep=kept, causes=dataset.causes * annotated)
    if annotated:
        metadata = replace(metadata, causes=np.asarray(problem.train.causes, dtype=np.int64))
    return prepare(replace(spec, roles=roles), metadata, table)


def _as_in_the_paper(
    dataset: Dataset, entrant: Entrant, spec: Spec, metadata: Metadata, inputs: Any, masked: bool
) -> Data:
    metadata = replace(metadata, constraints=protocol.constraints(dataset))
    coded = checked_rows(metadata)
    if entrant.constraints is not None:
        # A wrong constraint changes training alone. Selection still goes by the true graph.
        metadata = replace(metadata, constraints=entrant.constraints)
    return Data(spec, metadata, coded, inputs, paper_encoder(dataset, inputs), masked)
