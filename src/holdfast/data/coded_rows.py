"""What the causal graph means for some rows: their cells, and the weights that balance them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from holdfast.base.groups import MISSING, Cells, Codes, Floats, combine
from holdfast.causal.balancing import BalancingPlan, plan_balancing
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.data.causes import class_offsets, even_out, interchangeable
from holdfast.data.imputation import can_impute, donors
from holdfast.data.metadata import Metadata
from holdfast.data.weighting import Balancing, merge_sparse, merged_if_sparse, weigh
from holdfast.features.views import Matrix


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
                others = [codes[guide] for guide in self.graph.guides if guide != name]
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
