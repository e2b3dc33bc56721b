"""From a table, its labels and a graph to a trained model."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from scipy import sparse

from holdfast.causal.constraints import derive_constraints, why_no_constraint
from holdfast.causal.graph import CausalGraph
from holdfast.data.features import SparseEncoder, TableEncoder
from holdfast.data.guides import Guide
from holdfast.data.labels import encode_labels
from holdfast.data.roles import Roles
from holdfast.data.shift import Shift
from holdfast.data.tables import Table
from holdfast.data.task import Task
from holdfast.errors import HoldfastError, listing
from holdfast.learners.trials import generator
from holdfast.model import Model
from holdfast.progress import show_progress
from holdfast.search.run import search
from holdfast.search.validation import plan_validation


@dataclass(frozen=True)
class Options:
    algorithm: str
    trials: int | None
    steps: int | None
    seed: int
    device: str
    verbose: bool | None


def fit_model(
    table: Table,
    labels: pd.Series,
    guide_columns: Mapping[str, pd.Series],
    graph: CausalGraph,
    roles: Roles,
    options: Options,
) -> Model:
    y, classes = encode_labels(labels)
    guides = [Guide.fit(guide_columns[name], may_bin=name != graph.env) for name in graph.guides]
    codes = {guide.name: guide.encode(guide_columns[guide.name])[0] for guide in guides}
    constraints = derive_constraints(graph)
    shift = Shift.of(graph, constraints, {graph.label: y, **codes})
    if options.algorithm == "cacm" and not shift.cells:
        raise HoldfastError(
            f"cacm has no constraint to enforce here; use auto. {why_no_constraint(graph)}"
        )

    encoder = _fit_encoder(table, graph, roles)
    features = encoder.encode(table)
    if features.basic_width == 0 or not abs(features.matrix).sum():
        raise HoldfastError(
            f"No feature is of any use: each of {listing(encoder.names) or 'the columns'} has one "
            "value, or no value twice. Name a column of prose with --text."
        )
    unresolved, permuted = shift.balance.unresolved, None
    if unresolved and set(unresolved) <= set(roles.keep):
        donors = shift.permutation(generator(options.seed, "permutation"))
        swapped = {name: table[name].array[donors] for name in unresolved}
        permuted = encoder.encode(table.assign(**swapped)).matrix
    task = Task(features, y, len(classes), tuple(shift.cells.values()), shift.tie(), permuted)
    validation = plan_validation(task, shift, generator(options.seed, "folds"))

    # Only training needs torch, which takes seconds to import.
    from holdfast.learners.network import NetworkLearner, resolve_device

    device = resolve_device(options.device)
    with show_progress(options.verbose) as progress:
        learner = NetworkLearner(options.seed, device, progress)
        outcome = search(
            task, validation, learner, options.algorithm, options.trials, options.steps
        )
    vacuous = [c.attribute for c in constraints if c.attribute not in shift.cells]
    return Model(
        graph,
        constraints,
        vacuous,
        guides,
        encoder,
        classes.tolist(),
        classes.dtype.name,
        options.algorithm,
        outcome,
    )


def _fit_encoder(table: Table, graph: CausalGraph, roles: Roles) -> TableEncoder | SparseEncoder:
    if not sparse.issparse(table):
        return TableEncoder.fit(table[roles.features(table, graph)], roles.text)
    if roles.names:
        raise HoldfastError(
            f"A sparse matrix has no column {listing(roles.names)}. text, drop and keep need a "
            "DataFrame."
        )
    return SparseEncoder.fit(table)
