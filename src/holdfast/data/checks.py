"""Where a graph and the rows do not fit together. This is said once, of all the training rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Cells, Codes, Floats, count
from holdfast.causal.balancing import BalancingPlan
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.data.coded_rows import CodedRows
from holdfast.data.independence import Contradiction, contradictions
from holdfast.data.metadata import Metadata
from holdfast.errors import HoldfastError, listing, warn
from holdfast.features.attributes import refuse_too_many_values

MAX_GROUPS = 20_000


def checked_rows(metadata: Metadata) -> CodedRows:
    """The coded rows, with only the constraints and the balancing that they leave room for."""
    graph, (codes, ranks) = metadata.graph, metadata.coded
    for name in graph.guides:
        if name not in ranks:
            refuse_too_many_values(name, codes[name])
    _check_guides(graph, codes, ranks)
    for found in contradictions(graph, codes, list(ranks)):
        warn(_why_contradicted(graph, found))
    rows = CodedRows.fit(metadata)
    for constraint in metadata.constraints:
        if constraint not in rows.constraints:
            warn(_why_vacuous(graph, constraint, rows.codes))
    if rows.plan.attributes:
        _check_plan(rows.plan, graph, rows.codes)
    return rows.usable()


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


def _check_guides(
    graph: CausalGraph, codes: Mapping[str, Codes], ranks: Mapping[str, Floats]
) -> None:
    y = codes[graph.label]
    for name in graph.guides:
        blank = int((codes[name] == MISSING).sum())
        if blank == len(y):
            raise HoldfastError(
                f"{name!r} is blank in every row. Fill it in, or do not declare it."
            )
        if count(y[codes[name] != MISSING]) == 1:
            raise HoldfastError(
                f"{name!r} is known only for rows of one class, so its tie to the label cannot be "
                "seen. Fill it in for some of the others."
            )
        fine = {name: _runs_of_one_class(ranks[name], y)} if name in ranks else {}
        _refuse_if_determining((name,), graph, {**codes, **fine})
        if blank:
            warn(
                f"{name!r} is blank (or NA, or ?) in {blank} of {len(y)} rows. They train the "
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
    remedy = "draw the tie in the graph"
    if found.second == graph.label:
        remedy = f"make it causal, confounded or selected, or {remedy}"
    if found.first == graph.env:
        remedy = "leave out --same-population, or draw the tie in the graph"
    return (
        f"{found.first!r} is declared independent of {found.second!r}{given}, but the data tie "
        f"them. A wrong constraint does harm: {remedy}. `holdfast audit` shows the ties."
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
