"""From inputs, their labels and a `Spec` to a trained model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from holdfast.algorithms.lookup import shared_needs
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import find_preset
from holdfast.base.groups import Floats
from holdfast.base.progress import Progress, part_of, show_progress
from holdfast.causal.balancing import plan_balancing
from holdfast.causal.constraints import derive_constraints
from holdfast.causal.graph import from_shifts
from holdfast.data.data import Data
from holdfast.data.metadata import Metadata, Origins, count_ties
from holdfast.data.preparing import prepare, refuse_contradicted
from holdfast.data.raters import as_by_an_average_rater
from holdfast.data.spec import Spec
from holdfast.data.suspects import (
    refuse_telling_spellings,
    refuse_totals,
    refuse_wild_label,
    unfit_features,
)
from holdfast.errors import HoldfastError, warn
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.number_column import NumberColumn
from holdfast.learners.jobs import train_candidates
from holdfast.learners.learner import Candidate, Fold, Result
from holdfast.metrics.goal import WORST_GROUP, warn_of_one_class
from holdfast.metrics.held_out import HeldOut
from holdfast.metrics.labels import Quantity
from holdfast.model.conformal import Conformal
from holdfast.model.model import AnyEncoder, Model, Outcome
from holdfast.monitoring.calibrating import fit_conformal, fit_distance
from holdfast.monitoring.reference import Training, fit_reference
from holdfast.monitoring.self_training import embedded_places
from holdfast.search.candidates import check_algorithm, line_up
from holdfast.search.origins import find_origins
from holdfast.search.price import why_too_costly
from holdfast.search.run import Train, Trainers, search
from holdfast.search.validation import Validation, plan_validation
from holdfast.tables.inputs import array_names
from holdfast.tables.kinds import inferred_kind

_SHARE_OF_SCREENING = 0.3
_ROWS_FAR_OUT, _FAR_OUT = 200, 30


def fit_model(
    spec: Spec,
    inputs: Any,
    labels: pd.Series,
    columns: Mapping[str, pd.Series],
    weights: Floats | None = None,
) -> Model:
    """`inputs` is a table or a module's rows. `columns` has the nuisances and the causes."""
    check_algorithm(spec)
    declared, needs = spec.graph, shared_needs(spec.algorithm)
    kind, values = spec.label_kind.fit(labels)
    goal = spec.goal.settled(kind, values, weights)
    metadata = Metadata.read(
        declared, derive_constraints(declared), (kind, values), columns, spec.roles.causes, weights
    )
    metadata = replace(metadata, origins=Origins.read(spec.roles, columns))
    metadata = replace(metadata, graph=declared.without_raters)
    refuse_contradicted(metadata)
    spec = _without_suspects(spec, inputs, labels, columns, metadata)
    if goal.metric == WORST_GROUP and find_preset(spec.algorithm).is_search:
        metadata = _for_the_worst_group(metadata)
    unread = [
        name
        for name in declared.raters
        if name in getattr(inputs, "columns", ()) and name not in spec.roles.keep
    ]
    roles = replace(spec.roles, drop=(*spec.roles.drop, *unread))
    spec = replace(spec, graph=metadata.graph, goal=goal, roles=roles)
    data = _with_origins(prepare(spec, metadata, inputs, Need.MASKS in needs))

    if declared.raters:
        rated = as_by_an_average_rater(data, declared.raters)
        data = prepare(data.spec, rated, inputs, Need.MASKS in needs)
    validation = plan_validation(data, needs)
    lineup = line_up(data, len(validation.folds))
    with show_progress(spec.verbose) as progress:
        outcome, held_out = search(lineup, validation, _trainers(data, validation, progress))
    kind, decisions = data.label_kind, held_out.predictions.decisions
    warn_of_one_class(kind, goal, held_out.truth, decisions, held_out.row_weights, "held-out rows")
    if not spec.end_to_end:
        outcome = replace(outcome, reference=fit_reference(_training(data, columns), held_out))
    if (
        spec.estimator is not None
        and isinstance(kind, Quantity)
        and _is_never_negative(data, outcome)
    ):
        kind = replace(kind, floor=0.0)
    outcome = replace(outcome, conformal=_conformal(data, held_out))
    if outcome.price is not None:
        warn(why_too_costly(outcome.price, declared.attributes or declared.nuisances))

    graph, constraints = declared, list(metadata.constraints)
    nuisances = metadata.encoders
    return Model(
        graph=graph,
        constraints=constraints,
        vacuous=[c.attribute for c in constraints if c not in data.coded.constraints],
        nuisances=nuisances,
        encoder=cast(AnyEncoder, data.encoder),
        label_kind=kind,
        algorithm=spec.algorithm,
        outcome=outcome,
        goal=goal,
        causes=list(spec.roles.causes),
        ties=count_ties(graph, nuisances, columns, metadata.strata, metadata.row_weights),
    )


def _without_suspects(
    spec: Spec, table: Any, labels: pd.Series, columns: Mapping[str, pd.Series], metadata: Metadata
) -> Spec:
    roles, y = spec.roles, metadata.coded[0][spec.graph.label]
    for name in spec.graph.nuisances:
        refuse_telling_spellings(columns[name], y)
    is_table = isinstance(table, pd.DataFrame) and spec.module is None
    if is_table:
        refuse_totals(table, labels)
    if spec.label_kind is Quantity and spec.graph.label not in roles.keep:
        refuse_wild_label(labels, metadata.label)
    # Unnamed columns come out of a pipeline, and are nothing that a user could drop.
    if not is_table or list(table.columns) == array_names(table.shape[1]):
        return spec
    unfit = unfit_features(table, spec, labels, y)
    spec = replace(spec, roles=replace(roles, drop=(*roles.drop, *unfit)))
    for name in spec.roles.features(table, spec.graph):
        is_plain = name not in (*roles.text, *roles.image, *spec.types)
        if is_plain and inferred_kind(table[name]) == "category":
            refuse_telling_spellings(table[name], y)
    return spec


def _with_origins(data: Data) -> Data:
    origins, roles = find_origins(data)
    if origins is data.metadata.origins:
        return data
    spec, metadata = replace(data.spec, roles=roles), replace(data.metadata, origins=origins)
    if roles == data.spec.roles:
        return replace(data, metadata=metadata)
    return prepare(spec, metadata, data.inputs)


def _is_never_negative(data: Data, outcome: Outcome) -> bool:
    """Even far from the training rows, as a forest or a Poisson model is, but for rounding."""
    if data.metadata.label.min() < 0 or not isinstance(encoder := data.encoder, TableEncoder):
        return False
    rng, read = np.random.default_rng(0), encoder.read(data.inputs[:_ROWS_FAR_OUT])
    for place, column in enumerate(encoder.columns):
        if isinstance(column, NumberColumn):
            read[place] = column.centre + _FAR_OUT * column.scale * rng.normal(
                size=len(read[place])
            )
    with np.errstate(all="ignore"), suppress(HoldfastError):
        numbers = data.label_kind.link(outcome.chosen.outputs(encoder.views_of(read)))
        return not (numbers < -1e-6 * data.metadata.label.max()).any()
    return False


def _trainers(data: Data, validation: Validation, progress: Progress) -> Trainers:
    """Each takes its usual share of the time that is left, so that one bar serves for all."""
    left = 1.0

    def taking(share: float) -> Train:
        def train(candidates: Sequence[Candidate], folds: Sequence[Fold]) -> Iterator[Result]:
            nonlocal left
            own, left = part_of(progress, left * share), left * (1 - share)
            return train_candidates(data, candidates, folds, own)

        return train

    folds, finals = len(validation.folds), 0.5 * (validation.final is not None)
    return Trainers(taking(folds / (folds + finals)), taking(1), taking(_SHARE_OF_SCREENING))


def _training(data: Data, columns: Mapping[str, pd.Series]) -> Training:
    return Training(
        encoder=cast(TableEncoder | SparseEncoder, data.encoder),
        table=data.inputs,
        features=data.views["scaled"].matrix,
        label=data.metadata.label,
        weights=data.metadata.row_weights,
        attributes=[g for g in data.metadata.encoders if g.name in data.spec.graph.attributes],
        columns=columns,
        env=data.spec.graph.env,
        time=data.spec.roles.time,
        subject=data.spec.roles.subject,
    )


def _conformal(data: Data, held_out: HeldOut) -> Conformal:
    attributes = data.spec.graph.attributes
    group = data.coded.partition(attributes)[held_out.rows] if attributes else None
    if data.spec.end_to_end:
        return fit_conformal(held_out, group)
    features, distance = data.views["scaled"].matrix, None
    if isinstance(encoder := data.encoder, TableEncoder):
        measured = np.union1d(encoder.basic_places("number"), embedded_places(encoder))
        distance = fit_distance(features, measured)
    return fit_conformal(held_out, group, features[held_out.rows], distance)


def _for_the_worst_group(metadata: Metadata) -> Metadata:
    """A group is a class with a value of each attribute, so any mix of those must do.

    That is the shift of an attribute that follows the label, whatever ties them in truth.
    """
    graph = metadata.graph
    if not plan_balancing(graph, metadata.coded[0]).unresolved:
        return metadata
    graph = from_shifts(dict.fromkeys(graph.attributes, "causal"), label=graph.label, env=graph.env)
    return replace(metadata, graph=graph, constraints=derive_constraints(graph))
