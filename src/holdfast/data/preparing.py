"""From the user's inputs to `Data`, once the graph is seen to fit the rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import MISSING, Cells, Codes, Floats, count, resampled
from holdfast.causal.balancing import BalancingPlan
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.data.coded_rows import CodedRows
from holdfast.data.data import Data
from holdfast.data.independence import Contradiction, contradictions
from holdfast.data.metadata import Metadata
from holdfast.data.spec import Spec
from holdfast.errors import HoldfastError, listing, suggestion, warn
from holdfast.features.attributes import refuse_too_many_values
from holdfast.features.embedded import EmbeddedColumn, find_encoders, items_of
from holdfast.features.encoding import SparseEncoder, TableEncoder
from holdfast.features.module_inputs import ModuleInputs, ModuleRows
from holdfast.features.pretrained.embedding import Runner
from holdfast.features.pretrained.pictures import survey
from holdfast.metrics.intervals import effective_rows
from holdfast.tables.inputs import Table

MAX_GROUPS = 20_000

# Cramér's V. In a large table a weaker tie is certain too, but a constraint against it costs
# little.
_HARMFUL_TIE = 0.05


def checked_rows(metadata: Metadata) -> CodedRows:
    """The coded rows, with only the constraints and the balancing that they leave room for."""
    graph, (codes, ranks) = metadata.graph, metadata.coded
    for name in graph.nuisances:
        if name not in ranks:
            refuse_too_many_values(name, codes[name])
    _check_nuisances(graph, codes, ranks)
    for found in _contradictions(metadata):
        warn(_why_contradicted(graph, found))
    rows = CodedRows.fit(metadata)
    for constraint in metadata.constraints:
        if constraint not in rows.constraints:
            warn(_why_vacuous(graph, constraint, rows.codes))
    if rows.plan.attributes:
        _check_plan(rows.plan, graph, rows.codes)
    return rows.usable()


def refuse_contradicted(metadata: Metadata) -> None:
    """A sweep may study a wrong graph. A model that is trained and judged under one misleads."""
    for found in _contradictions(metadata):
        if found.strength >= _HARMFUL_TIE:
            raise HoldfastError(_why_contradicted(metadata.graph, found))


def _contradictions(metadata: Metadata) -> Iterator[Contradiction]:
    """The graph is of the population, so weighted rows give way to a sample of it."""
    codes, ranks = metadata.coded
    if (weights := metadata.weights) is not None:
        order = (rng := np.random.default_rng(0)).permutation(len(weights))
        rows = order[resampled(weights[order], round(effective_rows(weights)), rng)]
        codes = {name: own[rows] for name, own in codes.items()}
    return contradictions(metadata.graph, codes, list(ranks))


def _check_plan(plan: BalancingPlan, graph: CausalGraph, codes: Mapping[str, Codes]) -> None:
    cells = count(plan.cells(codes).cell)
    if cells > MAX_GROUPS:
        raise HoldfastError(
            f"{listing((*plan.attributes, *plan.given, *plan.within))} form {cells} groups; the "
            f"limit is {MAX_GROUPS}. Merge rare values, or declare fewer attributes."
        )
    if cells == 0:
        names = listing((*plan.attributes, *plan.within))
        raise HoldfastError(f"No row has a value for all of {names}. Fill some in.")
    _refuse_if_determining(plan.attributes, graph, codes)


def _check_nuisances(
    graph: CausalGraph, codes: Mapping[str, Codes], ranks: Mapping[str, Floats]
) -> None:
    y = codes[graph.label]
    for name in graph.nuisances:
        blank = int((codes[name] == MISSING).sum())
        if blank == len(y):
            raise HoldfastError(
                f"{name!r} is missing in every row. Fill it in, or do not declare it."
            )
        if count(y[codes[name] != MISSING]) == 1:
            raise HoldfastError(
                f"{name!r} is known only for rows of one class, so its correlation with the label "
                "cannot be seen. Fill it in for some of the others."
            )
        fine = {name: _runs_of_one_class(ranks[name], y)} if name in ranks else {}
        _refuse_if_determining((name,), graph, {**codes, **fine})
        if blank:
            warn(
                f"{name!r} is missing (or NA, or ?) in {blank} of {len(y)} rows. They train the "
                "model, but take no part in an estimate that balances it."
            )


def _runs_of_one_class(rank: Floats, y: Codes) -> Codes:
    """The classes, if thresholds on a quantity part them exactly. Otherwise a single code."""
    known = ~np.isnan(rank)
    ranges = pd.Series(rank[known]).groupby(y[known]).agg(["min", "max"]).sort_values("min")
    parted = (ranges["min"].to_numpy()[1:] > ranges["max"].to_numpy()[:-1]).all()
    return np.where(known, y * parted, MISSING)


def _refuse_if_determining(
    names: tuple[str, ...], graph: CausalGraph, codes: Mapping[str, Codes]
) -> None:
    if Cells.of(codes[graph.label], [codes[name] for name in names]).vacuous:
        raise HoldfastError(
            f"{' with '.join(map(repr, names))} determines the label {graph.label!r}: each of its "
            "values occurs with one class only, so no method can tell the two apart. Add rows "
            "where they disagree, or do not declare it."
        )


def _why_contradicted(graph: CausalGraph, found: Contradiction) -> str:
    given = f" given {listing(found.given)}" if found.given else ""
    remedy = "draw the edge in the graph"
    if found.second == graph.label:
        remedy = f"make it causal, confounded or selected, or {remedy}"
    if found.first == graph.env:
        remedy = "leave out --same-population, or draw the edge in the graph"
    return (
        f"{found.first!r} is declared independent of {found.second!r}{given}, but the data "
        f"correlate them. A wrong constraint does harm: {remedy}. `holdfast audit` shows the "
        "correlations."
    )


def _why_vacuous(graph: CausalGraph, constraint: Constraint, codes: Mapping[str, Codes]) -> str:
    name, env = constraint.attribute, graph.env
    opening = f"The constraint on {name!r} compares nothing, and is not enforced:"
    if count(codes[name]) == 1:
        return f"{opening} it has one value."
    if env in constraint.given and Cells.of(codes[name], [codes[env]]).vacuous:
        shared = graph.separated([graph.features], [env], []) or graph.separated(
            [graph.features], [env], [graph.label]
        )
        remedy = (
            "Environments are compared instead."
            if shared
            else "If environments draw on the same objects, --same-population compares them."
        )
        return f"{opening} it is constant within each {env!r}. {remedy}"
    return f"{opening} it is constant given {listing(constraint.given)}."


def prepare(spec: Spec, metadata: Metadata, inputs: Any, needs_masks: bool = False) -> Data:
    """`inputs` is a table or a module's rows. `needs_masks` says that parts will be hidden."""
    graph, roles = spec.graph, spec.roles
    if (domain := spec.domain) is not None and domain not in graph.nuisances:
        hint = suggestion(domain, graph.nuisances) if graph.nuisances else ""
        raise HoldfastError(
            f"The domain {domain!r} is not a declared attribute or environment. Declare it with "
            f"--shift or --env. {hint}".strip()
        )
    coded = checked_rows(metadata)
    if metadata.causes is not None:
        _check_causes(metadata.causes, roles.causes, needs_masks)
    if spec.module is not None:
        if isinstance(inputs, ModuleRows):
            return Data(spec, metadata, coded, inputs, ModuleInputs([]))
        reader = ModuleInputs(roles.features(inputs, graph))
        return Data(spec, metadata, coded, reader.rows_of(inputs), reader)
    encoder, has_causes = fit_encoder(inputs, spec), bool(roles.causes) or needs_masks
    data = Data(spec, metadata, coded, inputs, encoder, has_causes and not spec.finetune)
    matrix, basic_width = data.views["scaled"]
    if basic_width == 0 or matrix.min() == matrix.max() == 0:
        raise HoldfastError(
            f"No feature is of any use: each of {listing(encoder.names) or 'the columns'} has one "
            "value, or no value twice. Name a column of prose with --text, or of paths with "
            "--image."
        )
    return data


def fit_encoder(table: Table, spec: Spec) -> TableEncoder | SparseEncoder:
    roles = spec.roles
    if sparse.issparse(table) and roles.names:
        raise HoldfastError(
            f"A sparse matrix has no column {listing(roles.names)}. text, image, drop and keep "
            "need a DataFrame."
        )
    names = [] if sparse.issparse(table) else roles.features(table, spec.graph)
    sources = find_encoders(spec.encoders, roles.text, roles.image)
    if spec.finetune and not sources:
        raise HoldfastError(
            "There is no encoder to fine-tune. Name a column with --image, or with --text and an "
            "--encoder."
        )
    if sparse.issparse(table):
        return SparseEncoder.fit(table)
    runner = Runner(spec.device, spec.verbose, workers=spec.workers)
    if roles.image:
        paths = [path for name in roles.image for path in items_of(table[name], "image") if path]
        sources["image"] = replace(sources["image"], levels=survey(paths).levels)
    # Only holdfast's own heads on frozen encoders read a second view.
    fit = partial(
        EmbeddedColumn.fit, runner=runner, has_second=not spec.finetune and spec.estimator is None
    )
    embedded = {
        name: partial(fit, medium=medium, source=source)
        for medium, source in sources.items()
        for name in getattr(roles, medium)
    }
    if twice := [name for name in (*roles.text, *roles.image) if name in spec.types]:
        raise HoldfastError(f"{listing(twice)} has a type, and is text or an image. Give it one.")
    return TableEncoder.fit(table[names], roles.text, embedded, spec.types)


def _check_causes(causes: Codes, names: Sequence[str], needs_masks: bool) -> None:
    if (causes != 1).all():
        raise HoldfastError(
            f"No row has any of the causes {listing(names)}. Write 1 or yes where a row has one, "
            "or do not name them."
        )
    if not needs_masks:
        _warn_if_never_alone(causes, names)


def _warn_if_never_alone(causes: Codes, names: Sequence[str]) -> None:
    alone = causes[(causes == 0).sum(axis=1) == len(names) - 1]
    if never := [name for name, has in zip(names, alone.T == 1, strict=True) if not has.any()]:
        warn(
            f"No training row has {listing(never)} as its only cause, so weights cannot teach it "
            "or show whether it was learned. --algorithm multicause needs no such rows."
        )
