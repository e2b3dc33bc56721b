"""From inputs, their labels and a `Spec` to a trained model."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import pandas as pd

from holdfast.algorithms.needs import Need, shared_needs
from holdfast.causal.constraints import derive_constraints
from holdfast.data.metadata import Metadata
from holdfast.data.preparing import prepare
from holdfast.data.spec import Spec
from holdfast.data.ties import count_ties
from holdfast.learners.registry import train_candidates
from holdfast.model.model import AnyEncoder, Model
from holdfast.search.candidates import check_algorithm, line_up
from holdfast.search.run import search
from holdfast.search.validation import plan_validation


def fit_model(
    spec: Spec, inputs: Any, labels: pd.Series, columns: Mapping[str, pd.Series]
) -> Model:
    """`inputs` is a table or a module's rows. `columns` has the guides and the causes."""
    check_algorithm(spec)
    graph, needs = spec.graph, shared_needs(spec.algorithm)
    label, constraints = spec.label_kind.fit(labels), derive_constraints(graph)
    metadata = Metadata.read(graph, constraints, label, columns, spec.roles.causes)
    data = prepare(spec, metadata, inputs, Need.MASKS in needs)

    validation = plan_validation(data, needs)
    lineup = line_up(data, len(validation.folds))
    train = partial(train_candidates, title="Training", verbose=spec.verbose)
    outcome = search(lineup, validation, data.prior, train, partial(train, title="Screening"))

    guides = metadata.encoders
    return Model(
        graph=graph,
        constraints=constraints,
        vacuous=[c.attribute for c in constraints if c not in data.coded.constraints],
        guides=guides,
        encoder=cast(AnyEncoder, data.encoder),
        label_kind=data.label_kind,
        algorithm=spec.algorithm,
        outcome=outcome,
        causes=list(spec.roles.causes),
        ties=count_ties(graph, guides, columns, metadata.strata),
    )
