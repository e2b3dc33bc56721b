"""What the causal graph means for the rows at hand, and where the two do not fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from holdfast.base.groups import MISSING, Cells, Codes, Continuum, Floats, combine, count
from holdfast.causal.balancing import BalancingPlan, plan_balancing
from holdfast.causal.constraints import Constraint
from holdfast.causal.graph import CausalGraph
from holdfast.data.causes import class_offsets, even_out
from holdfast.data.imputation import can_impute, donors
from holdfast.data.independence import Contradiction, contradictions
from holdfast.data.trainset import Task
from holdfast.data.weighting import Balancing, merge_sparse, merged_if_sparse, weigh
from holdfast.errors import HoldfastError, listing, warn
from holdfast.features.columns import Matrix
from holdfast.features.encoding import Features

MAX_GROUPS = 20_000


@dataclass(frozen=True)
class Shift:
    graph: CausalGraph
    # The label, the attributes and the environment, by name.
    codes: Mapping[str, Codes]
    # Those that compare something on these rows.
    constraints: Sequence[Constraint]
    balance: BalancingPlan
    # Of the continuous attributes, whose codes are bins.
    ranks: Mapping[str, Floats] = field(default_factory=dict)
    # A code for each row's set of causes, where the user names them and they may be evened out.
    causes: Codes | None = None

    @classmethod
    def of(
        cls,
        graph: CausalGraph,
        constraints: Sequence[Constraint],
        codes: Mapping[str, Codes],
        ranks: Mapping[str, Floats] | None = None,
    ) -> "Shift":
        _check_guides(graph, codes, ranks or {})
        for found in contradictions(graph, codes, list(ranks or ())):
            warn(_why_contradicted(graph, found))
        codes, enforced = merge_sparse(graph, codes), []
        for constraint in constraints:
            if _cells(constraint, codes).vacuous:
                warn(_why_vacuous(graph, constraint, codes))
            else:
                enforced.append(constraint)
        plan = _usable(plan_balancing(graph, codes), graph, codes)
        return cls(graph, codes, enforced, plan, ranks or {})

    @property
    def y(self) -> Codes:
        return self.codes[self.graph.label]

    @cached_property
    def cells(self) -> Mapping[str, Cells]:
        return {c.attribute: _cells(c, self.codes) for c in self.constraints}

    def completed(self, features: Matrix, rng: np.random.Generator) -> "Shift":
        """With likely values in place of blank attributes: for training, but never for judging."""
        codes, ranks = dict(self.codes), dict(self.ranks)
        for name in self.graph.attributes:
            if can_impute(codes[name]):
                others = [codes[guide] for guide in self.graph.guides if guide != name]
                donor = donors(codes[name], features, [self.y, *others], rng)
                codes[name] = codes[name][donor]
                if name in ranks:
                    ranks[name] = ranks[name][donor]
        changed = any(codes[name] is not self.codes[name] for name in codes)
        return replace(self, codes=codes, ranks=ranks) if changed else self

    def tie(self) -> Balancing | None:
        """What training may balance: the tied attributes (or else environments), and causes."""
        plan, label, env = self.balance, self.graph.label, self.graph.env
        if not plan.attributes and not plan.unresolved and env is not None:
            by_env = BalancingPlan((env,), (label,), ())
            codes = {label: self.y, env: merged_if_sparse(env, by_env, self.codes)}
            if not by_env.cells(codes).vacuous:
                return replace(self, codes=codes, balance=by_env).balanced
        return self.balanced if plan.attributes or self.causes is not None else None

    @cached_property
    def balanced(self) -> Balancing:
        """Its weights remove the tie that the graph allows to, and even out the causes."""
        plan, tie, kept = self.balance, Balancing(np.ones(len(self.y)), None), None
        if plan.attributes:
            tie = weigh(plan, self.graph.label, self.codes, self.ranks)
            kept = plan.cells(self.codes).cell
        if self.causes is None:
            return tie
        weights = even_out(self.causes, self.y, tie.weights, kept)
        offsets = tie.offsets if plan.attributes else class_offsets(self.causes, self.y, weights)
        return Balancing(weights, offsets)

    def task(
        self, features: Features, classes: int, permuted: Matrix | None, domain: str | None
    ) -> Task:
        """A `domain` takes the place of the environment, and in groups that of the attributes."""
        compared = domain or self.graph.env
        grouped = [domain] if domain else self.graph.attributes or self.graph.guides
        return Task(
            features,
            self.y,
            classes,
            tuple(
                Continuum(cells.stratum, self.ranks[name]) if name in self.ranks else cells
                for name, cells in self.cells.items()
            ),
            self.tie(),
            permuted,
            None if compared is None else self.partition([compared]),
            self.groups(grouped),
        )

    def groups(self, names: Sequence[str]) -> Codes:
        """A class with one value of each of these columns, and with one set of causes."""
        group = self.partition([self.graph.label, *names])
        return group if self.causes is None else combine([group, self.causes - MISSING], len(group))

    def partition(self, names: Sequence[str]) -> Codes:
        """A code for each combination of these columns. A blank is a value of its own."""
        return combine([self.codes[name] - MISSING for name in names], len(self.y))

    def permutation(self, rng: np.random.Generator) -> Codes:
        """For each row, a row of the same environment to take its attributes from."""
        pool = combine([self.codes[name] for name in self.balance.within], len(self.y))
        donor = np.empty(len(pool), dtype=np.int64)
        donor[np.argsort(pool, kind="stable")] = np.lexsort((rng.random(len(pool)), pool))
        return donor


def _cells(constraint: Constraint, codes: Mapping[str, Codes]) -> Cells:
    return Cells.of(codes[constraint.attribute], [codes[name] for name in constraint.given])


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


def _usable(plan: BalancingPlan, graph: CausalGraph, codes: Mapping[str, Codes]) -> BalancingPlan:
    """The plan, less what the rows leave no room to balance."""
    if not plan.attributes:
        return plan
    cells = plan.cells(codes)
    if count(cells.cell) > MAX_GROUPS:
        raise HoldfastError(
            f"{listing((*plan.attributes, *plan.given, *plan.within))} form {count(cells.cell)} "
            f"groups; the limit is {MAX_GROUPS}. Merge rare values, or declare fewer attributes."
        )
    if count(cells.cell) == 0:
        names = listing((*plan.attributes, *plan.within))
        raise HoldfastError(f"No row has a value for all of {names}. Fill some in.")
    _refuse_if_determining(plan.attributes, graph, codes)
    if not cells.vacuous:
        return plan
    # Full coverage with nothing to compare means attributes that are constant: no tie is left.
    stuck = plan.attributes if plan.coverage(codes) < 1 - 1e-9 else ()
    return BalancingPlan((), (), plan.within, (*plan.unresolved, *stuck))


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
