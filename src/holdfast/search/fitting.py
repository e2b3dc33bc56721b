"""From a table, its labels and a graph to a trained model."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from holdfast.causal.graph import CausalGraph
from holdfast.data.preparing import prepare
from holdfast.data.roles import Roles
from holdfast.data.spec import Options
from holdfast.features.module_inputs import ModuleInputs, ModuleRows
from holdfast.model.attributes import count_ties
from holdfast.model.model import Model
from holdfast.search.run import search
from holdfast.tables.inputs import Table


def fit_model(
    table: Table,
    labels: pd.Series,
    guide_columns: Mapping[str, pd.Series],
    graph: CausalGraph,
    roles: Roles,
    options: Options,
    rows: ModuleRows | None = None,
) -> Model:
    """`rows` are a module's inputs, where they are not the table's columns."""
    ready = prepare(table, labels, guide_columns, graph, roles, options)

    # Only training needs torch, which takes seconds to import.
    from holdfast.base.devices import resolve_device
    from holdfast.learners.training import Trainer
    from holdfast.search.entrants import compares_domains, entrants, plain_module

    task, encoder, algorithm = ready.task, ready.encoder, options.algorithm
    validation = ready.validation(options.seed, compares_domains(algorithm), options.end_to_end)
    ours, plain = entrants(task, ready.shift, len(validation.folds), options), None
    if isinstance(encoder, ModuleInputs):
        table, plain = rows or encoder.rows_of(table), [plain_module(task, options)]
    learner = Trainer("Training", options, resolve_device(options.device), encoder, table)
    # The steps of a whole network would be far too few for the baselines' small models.
    budget = options.trials, None if options.end_to_end else options.steps
    pilot = replace(learner, title="Screening")
    outcome = search(task, validation, learner, algorithm, *budget, ours, pilot, plain)
    vacuous = [c.attribute for c in ready.constraints if c not in ready.shift.constraints]
    return Model(
        graph,
        ready.constraints,
        vacuous,
        ready.guides,
        encoder,
        ready.classes.tolist(),
        ready.classes.dtype.name,
        algorithm,
        outcome,
        list(roles.causes),
        ready.target,
        count_ties(graph, ready.guides, guide_columns, task.y),
    )
