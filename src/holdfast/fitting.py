"""From a table, its labels and a graph to a trained model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.causal.constraints import Constraint, derive_constraints
from holdfast.causal.graph import CausalGraph
from holdfast.data.causes import interchangeable, read_causes
from holdfast.data.features import SparseEncoder, TableEncoder
from holdfast.data.guides import Guide
from holdfast.data.labels import encode_labels
from holdfast.data.masking import PartMasks
from holdfast.data.roles import Roles
from holdfast.data.shift import Shift
from holdfast.data.tables import Table
from holdfast.data.task import Task
from holdfast.errors import HoldfastError, listing, suggestion, warn
from holdfast.groups import Codes
from holdfast.learners.trials import Result
from holdfast.model import Model
from holdfast.options import Options
from holdfast.progress import show_progress
from holdfast.search.run import search
from holdfast.search.validation import Validation, plan_validation
from holdfast.seeds import generator


class Prepared(NamedTuple):
    """A table made ready for the search."""

    task: Task
    shift: Shift
    constraints: list[Constraint]
    guides: list[Guide]
    encoder: TableEncoder | SparseEncoder
    classes: np.ndarray

    def validation(self, seed: int, compares_domains: bool = False) -> Validation:
        return plan_validation(self.task, self.shift, generator(seed, "folds"), compares_domains)


def fit_model(
    table: Table,
    labels: pd.Series,
    guide_columns: Mapping[str, pd.Series],
    graph: CausalGraph,
    roles: Roles,
    options: Options,
) -> Model:
    ready = prepare(
        table, labels, guide_columns, graph, roles, options.seed, options.domain, options.algorithm
    )

    # Only training needs torch, which takes seconds to import.
    from holdfast.devices import resolve_device
    from holdfast.entrants import compares_domains, entrants
    from holdfast.learners.network import NetworkLearner

    validation = ready.validation(options.seed, compares_domains(options.algorithm))
    ours = entrants(ready.task, ready.shift, len(validation.folds), options)
    device = resolve_device(options.device)

    def train(title: str, *work: Any) -> Iterator[Result]:
        with show_progress(options.verbose, title) as progress:
            yield from NetworkLearner(options.seed, device, progress)(*work)

    pilot, learner = partial(train, "Screening"), partial(train, "Training")
    budget = options.trials, options.steps
    outcome = search(ready.task, validation, learner, options.algorithm, *budget, ours, pilot)
    vacuous = [c.attribute for c in ready.constraints if c.attribute not in ready.shift.cells]
    return Model(
        graph,
        ready.constraints,
        vacuous,
        ready.guides,
        ready.encoder,
        ready.classes.tolist(),
        ready.classes.dtype.name,
        options.algorithm,
        outcome,
        list(roles.causes),
    )


def prepare(
    table: Table,
    labels: pd.Series,
    guide_columns: Mapping[str, pd.Series],
    graph: CausalGraph,
    roles: Roles,
    seed: int,
    domain: str | None = None,
    algorithm: str = "auto",
) -> Prepared:
    if domain is not None and domain not in graph.guides:
        raise HoldfastError(
            f"The domain {domain!r} is not a declared attribute or environment. Declare it with "
            f"--shift or --env. {suggestion(domain, graph.guides) if graph.guides else ''}".strip()
        )
    y, classes = encode_labels(labels)
    guides = [Guide.fit(guide_columns[name], may_bin=name != graph.env) for name in graph.guides]
    codes = {guide.name: guide.encode(guide_columns[guide.name])[0] for guide in guides}
    constraints = derive_constraints(graph)
    shift = Shift.of(graph, constraints, {graph.label: y, **codes})
    if roles.causes:
        causes = read_causes({name: guide_columns[name] for name in roles.causes})
        if (causes != 1).all():
            raise HoldfastError(
                f"No row has any of the causes {listing(roles.causes)}. Write 1 or yes where a "
                "row has one, or do not name them."
            )
        shift = replace(shift, causes=interchangeable(causes, y))
        if algorithm != "multicause":
            _warn_if_never_alone(causes, roles.causes)

    encoder = _fit_encoder(table, graph, roles)
    features = encoder.encode(table)
    if features.basic_width == 0 or features.matrix.min() == features.matrix.max() == 0:
        raise HoldfastError(
            f"No feature is of any use: each of {listing(encoder.names) or 'the columns'} has one "
            "value, or no value twice. Name a column of prose with --text."
        )
    unresolved, permuted = shift.balance.unresolved, None
    if unresolved and set(unresolved) <= set(roles.keep):
        donors = shift.permutation(generator(seed, "permutation"))
        swapped = {name: table[name].array[donors] for name in unresolved}
        permuted = encoder.encode(table.assign(**swapped)).matrix
    task = shift.task(features, len(classes), permuted, domain)
    if algorithm == "multicause" or (algorithm == "auto" and roles.causes):
        rng = generator(seed, "masks")
        masks = PartMasks.fit(encoder.parts(table), features.matrix, y, rng)
        # `auto` judges on real rows alone: the annotations tell it which have a single cause.
        task = replace(task, masks=masks) if algorithm == "auto" else task.with_masks(masks, rng)
    return Prepared(task, shift, constraints, guides, encoder, classes)


def _warn_if_never_alone(causes: Codes, names: Sequence[str]) -> None:
    alone = causes[(causes == 0).sum(axis=1) == len(names) - 1]
    if never := [name for name, has in zip(names, alone.T == 1, strict=True) if not has.any()]:
        warn(
            f"No training row has {listing(never)} as its only cause, so weights cannot teach it "
            "or show whether it was learned. --algorithm multicause needs no such rows."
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
