"""What the causal graph means for the rows at hand, and where the two do not fit together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from holdfast.causal.balancing import Balance, plan_balance, untied
from holdfast.causal.constraints import Constraint
from holdfast.causal.graph import CausalGraph
from holdfast.data.causes import class_offsets, even_out
from holdfast.data.columns import Matrix
from holdfast.data.features import Features
from holdfast.data.task import Task, Tie
from holdfast.errors import HoldfastError, listing, warn
from holdfast.groups import MISSING, Cells, Codes, Floats, combine, count

MAX_GROUPS = 20_000

_SURE = 1e-6


@dataclass(frozen=True)
class Shift:
    graph: CausalGraph
    # The label, the attributes and the environment, by name.
    codes: Mapping[str, Codes]
    # The cells of each attribute whose constraint compares something on these rows.
    cells: Mapping[str, Cells]
    balance: Balance
    # A code for each row's set of causes, where the user names them and they may be evened out.
    causes: Codes | None = None

    @classmethod
    def of(
        cls, graph: CausalGraph, constraints: Sequence[Constraint], codes: Mapping[str, Codes]
    ) -> "Shift":
        _check_guides(graph, codes)
        cells = {}
        for constraint in constraints:
            given = [codes[name] for name in constraint.given]
            found = Cells.of(codes[constraint.attribute], given)
            if found.vacuous:
                warn(_why_vacuous(graph, constraint, codes))
            else:
                cells[constraint.attribute] = found
        plan = _usable(plan_balance(graph, codes), graph, codes)
        for name in untied(graph, plan.within):
            _warn_if_tied(Balance((name,), (graph.label,), plan.within), codes)
        return cls(graph, codes, cells, plan)

    @property
    def y(self) -> Codes:
        return self.codes[self.graph.label]

    def tie(self) -> Tie | None:
        """What training may balance: the tied attributes (or else environments), and causes."""
        plan, label, env = self.balance, self.graph.label, self.graph.env
        if not plan.attributes and not plan.unresolved and env is not None:
            plan = Balance((env,), (label,), ())
        if not plan.attributes or plan.cells(self.codes).vacuous:
            if self.causes is None:
                return None
            weights = self.weights(None)
            return Tie(weights, class_offsets(self.causes, self.y, weights))
        offsets = plan.label_offsets(self.codes, label) if plan.given == (label,) else None
        return Tie(self.weights(plan), offsets)

    def weights(self, plan: Balance | None) -> Floats:
        """Row weights that remove the plan's tie, and even out the causes."""
        weights = np.ones(len(self.y)) if plan is None else plan.weights(self.codes)
        if self.causes is None:
            return weights
        kept = None if plan is None else plan.cells(self.codes).cell
        return even_out(self.causes, self.y, weights, kept)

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
            tuple(self.cells.values()),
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
        donors = np.empty(len(pool), dtype=np.int64)
        donors[np.argsort(pool, kind="stable")] = np.lexsort((rng.random(len(pool)), pool))
        return donors


def _check_guides(graph: CausalGraph, codes: Mapping[str, Codes]) -> None:
    y = codes[graph.label]
    for name in graph.guides:
        blank = int((codes[name] == MISSING).sum())
        if blank == len(y):
            raise HoldfastError(
                f"{name!r} is blank in every row. Fill it in, or do not declare it."
            )
        _refuse_if_determining((name,), graph, codes)
        if blank:
            warn(
                f"{name!r} is blank (or NA, or ?) in {blank} of {len(y)} rows. They train the "
                "classifier, but take no part in its constraint or in balancing."
            )


def _refuse_if_determining(
    names: tuple[str, ...], graph: CausalGraph, codes: Mapping[str, Codes]
) -> None:
    if Cells.of(codes[graph.label], [codes[name] for name in names]).vacuous:
        raise HoldfastError(
            f"{' with '.join(map(repr, names))} determines the label {graph.label!r}: each of its "
            "values occurs with one class only, so no method can tell the two apart. Add rows "
            "where they disagree, or do not declare it."
        )


def _usable(plan: Balance, graph: CausalGraph, codes: Mapping[str, Codes]) -> Balance:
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
    return Balance((), (), plan.within, (*plan.unresolved, *stuck))


def _warn_if_tied(pair: Balance, codes: Mapping[str, Codes]) -> None:
    """Pearson's test, within environments. A weight is a cell's expected count over its own."""
    weights = pair.weights(codes)
    known = weights > 0
    if not known.any():
        return
    names = (*pair.attributes, *pair.given)
    rows = pd.DataFrame({name: codes[name][known] for name in names})
    pool = combine([codes[name] for name in pair.within], len(known))[known]
    freedom = (rows.groupby(pool).nunique() - 1).prod(axis=1).sum()
    if freedom and stats.chi2.sf((1 / weights[known] - 1).sum(), freedom) < _SURE:
        warn(
            f"{names[0]!r} is declared independent of the label, but the data tie them. A wrong "
            "constraint does harm: consider causal, confounded or selected."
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
