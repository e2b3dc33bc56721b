"""What the causal graph means for some rows: their cells, and the weights that balance them.

A blank gets a value drawn from P(attribute | features, label, other columns). So the rows are again
a sample of the training distribution, and weights, offsets and penalties work as on known values.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Cells, Codes, Floats, combine, count, renumber
from holdfast.causal.balancing import BalancingPlan, plan_balancing
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.data.causes import class_offsets, even_out, interchangeable
from holdfast.data.metadata import Metadata
from holdfast.data.weighting import Balancing, merge_sparse, merged_if_sparse, weigh
from holdfast.features.views import Matrix

_LEAST_KNOWN_ROWS = 50
_MOST_ROWS = 10_000
_MOST_VALUES = 50
_C_VALUES = (0.01, 0.1, 1.0, 10.0)
# The label and the nuisances matter most, so the ridge term should hardly hold them back.
_GUIDE_SCALE = 5.0


def can_impute(value: Codes) -> bool:
    known = (value != MISSING).sum()
    return _LEAST_KNOWN_ROWS <= known < len(value) and 1 < count(value) <= _MOST_VALUES


def donors(
    value: Codes, features: Matrix, given: Sequence[Codes], rng: np.random.Generator
) -> Codes:
    """For each row, one to take the value from: itself if it has one. `given[0]` is the label."""
    known, blank = rng.permutation(np.flatnonzero(value != MISSING)), value == MISSING
    drawn = value.copy()
    drawn[blank] = _draw(value, features, given, known[:_MOST_ROWS], np.flatnonzero(blank), rng)
    donor = np.arange(len(value))
    # A donor of the same class, where there is one, keeps the tie within a bin too.
    for cell in (drawn, combine([drawn, given[0]], len(value))):
        ordered = known[np.argsort(cell[known], kind="stable")]
        first, last = (cell[ordered].searchsorted(cell, side) for side in ("left", "right"))
        served = blank & (first < last)
        donor[served] = ordered[rng.integers(first[served], last[served])]
    return donor


def _draw(
    value: Codes,
    features: Matrix,
    nuisances: Sequence[Codes],
    known: Codes,
    blank: Codes,
    rng: np.random.Generator,
) -> Codes:
    from sklearn.linear_model import LogisticRegression

    codes = [renumber(nuisance - MISSING) for nuisance in nuisances]
    codes.append(combine(codes, len(value)))
    ones = np.full(len(value), _GUIDE_SCALE, dtype=np.float32)
    one_hot = sparse.hstack(
        [sparse.csr_array((ones, (np.arange(len(c)), c))) for c in codes], "csr"
    )

    def design(rows: Codes) -> Matrix:
        return sparse.hstack([sparse.csr_array(features[rows]), one_hot[rows]], format="csr")

    def fitted(c: float, rows: Codes) -> LogisticRegression:
        return LogisticRegression(C=c, max_iter=1000, tol=1e-3).fit(design(rows), value[rows])

    def loss(c: float) -> float:
        model = fitted(c, train)
        right = model.classes_ == value[held_out, None]
        return -np.log((model.predict_proba(design(held_out)) * right).sum(axis=1) + 1e-3).sum()

    # Every value has a row on the training side.
    known = np.union1d(known, np.unique(value, return_index=True)[1][1:])
    out = rng.random(len(known)) < 0.25
    out[np.unique(value[known], return_index=True)[1]] = False
    train, held_out = known[~out], known[out]
    model = fitted(min(_C_VALUES, key=loss) if out.any() else 1.0, known)
    chunks = np.array_split(blank, 1 + len(blank) // _MOST_ROWS)
    bounds = np.vstack([model.predict_proba(design(rows)) for rows in chunks]).cumsum(axis=1)
    return model.classes_[(bounds[:, :-1] < rng.random((len(blank), 1))).sum(axis=1)]


@dataclass(frozen=True)
class CodedRows:
    graph: CausalGraph
    # The label, the attributes and the environment, by name.
    codes: Mapping[str, Codes]
    # Of the continuous ones, whose codes are bins.
    ranks: Mapping[str, Floats]
    # Those that compare something on these rows.
    constraints: Sequence[Constraint]
    plan: BalancingPlan
    # A code for each row's set of causes, where the user names them and they may be evened out.
    causes: Codes | None
    row_weights: Floats

    @classmethod
    def fit(cls, metadata: Metadata) -> "CodedRows":
        """With no checks, which a fold may fail by chance."""
        graph, (codes, ranks) = metadata.graph, metadata.coded
        codes, causes = merge_sparse(graph, codes), metadata.causes
        constraints = [c for c in metadata.constraints if not _cells(c, codes).vacuous]
        causes = None if causes is None else interchangeable(causes, codes[graph.label])
        plan = plan_balancing(graph, codes)
        return cls(graph, codes, ranks, constraints, plan, causes, metadata.row_weights)

    def usable(self) -> "CodedRows":
        """Less what the rows leave no room to balance."""
        plan = self.plan
        if not plan.attributes or not plan.cells(self.codes).vacuous:
            return self
        # Full coverage with nothing to compare means attributes that are constant: no tie is left.
        stuck = plan.attributes if plan.coverage(self.codes) < 1 - 1e-9 else ()
        return replace(self, plan=BalancingPlan((), (), plan.within, (*plan.unresolved, *stuck)))

    @property
    def y(self) -> Codes:
        return self.codes[self.graph.label]

    @cached_property
    def cells(self) -> Mapping[str, Cells]:
        return {c.attribute: _cells(c, self.codes) for c in self.constraints}

    def imputed(self, features: Callable[[], Matrix], rng: np.random.Generator) -> "CodedRows":
        """With likely values in place of blank attributes: for training, but never for scoring."""
        codes, ranks = dict(self.codes), dict(self.ranks)
        for name in self.graph.attributes:
            if can_impute(codes[name]):
                others = [codes[nuisance] for nuisance in self.graph.nuisances if nuisance != name]
                donor = donors(codes[name], features(), [self.y, *others], rng)
                codes[name] = codes[name][donor]
                if name in ranks:
                    ranks[name] = ranks[name][donor]
        changed = any(codes[name] is not self.codes[name] for name in codes)
        return replace(self, codes=codes, ranks=ranks) if changed else self

    @cached_property
    def for_scoring(self) -> Balancing:
        """Its weights remove the tie that the graph allows to, and even out the causes."""
        plan, tie, kept = self.plan, Balancing(np.ones(len(self.y)), None), None
        if plan.attributes:
            tie = weigh(plan, self.graph.label, self.codes, self.ranks, self.row_weights)
            kept = plan.cells(self.codes).cell
        if self.causes is None:
            return tie
        weights = even_out(self.causes, self.y, self.row_weights * tie.weights, kept)
        offsets = tie.offsets if plan.attributes else class_offsets(self.causes, self.y, weights)
        return Balancing(weights / self.row_weights, offsets)

    @cached_property
    def for_training(self) -> Balancing | None:
        """The same, but with no tied attribute it removes the environment's tie to the label."""
        plan, label, env = self.plan, self.graph.label, self.graph.env
        if not plan.attributes and not plan.unresolved and env is not None:
            by_env = BalancingPlan((env,), (label,), ())
            codes = {label: self.y, env: merged_if_sparse(env, by_env, self.codes)}
            if not by_env.cells(codes).vacuous:
                # Sites differ little in their labels, so bins serve as well as a smooth estimate.
                return replace(self, codes=codes, ranks={}, plan=by_env).for_scoring
        return self.for_scoring if plan.attributes or self.causes is not None else None

    def domains(self, attribute: str | None) -> Codes:
        """What an algorithm compares: the values of an attribute, or else the environments."""
        name = attribute or self.graph.env
        return self.partition([] if name is None else [name])

    def groups(self, names: Sequence[str]) -> Codes:
        """A class with one value of each of these columns, and with one set of causes."""
        group = self.partition([self.graph.label, *names])
        return group if self.causes is None else combine([group, self.causes - MISSING], len(group))

    def partition(self, names: Sequence[str]) -> Codes:
        """A code for each combination of these columns. A blank is a value of its own."""
        return combine([self.codes[name] - MISSING for name in names], len(self.y))

    def permutation(self, rng: np.random.Generator) -> Codes:
        """For each row, a row of the same environment to take its attributes from."""
        pool = combine([self.codes[name] for name in self.plan.within], len(self.y))
        donor = np.empty(len(pool), dtype=np.int64)
        donor[np.argsort(pool, kind="stable")] = np.lexsort((rng.random(len(pool)), pool))
        return donor


def _cells(constraint: Constraint, codes: Mapping[str, Codes]) -> Cells:
    return Cells.of(codes[constraint.attribute], [codes[name] for name in constraint.given])
