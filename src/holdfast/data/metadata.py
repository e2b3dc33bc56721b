"""All that is known of some rows but their features: the label, attributes and causes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes, Floats, bin_codes, rank_of, renumber
from holdfast.causal.graph import CausalGraph, Constraint
from holdfast.data.causes import read_causes
from holdfast.data.origins import Origins
from holdfast.features.attributes import AttributeEncoder, AttributeValues
from holdfast.metrics.classes import Classes
from holdfast.metrics.quantity import Quantity


@dataclass(frozen=True)
class Metadata:
    graph: CausalGraph
    constraints: Sequence[Constraint]
    label_kind: Classes | Quantity
    label: np.ndarray
    # The attributes and the environment.
    guides: Mapping[str, AttributeValues]
    # [rows, causes], as `read_causes` gives them.
    causes: Codes | None = None
    origins: Origins = field(default_factory=Origins)
    # How many rows of the population each stands for. All are above 0.
    weights: Floats | None = None

    @classmethod
    def read(
        cls,
        graph: CausalGraph,
        constraints: Sequence[Constraint],
        label: tuple[Classes | Quantity, np.ndarray],
        columns: Mapping[str, pd.Series],
        causes: Sequence[str] = (),
        weights: Floats | None = None,
    ) -> "Metadata":
        """`label` is what a label kind's `fit` gives. `columns` has the guides and the `causes`."""
        guides = {n: AttributeValues.read(columns[n], n != graph.env) for n in graph.guides}
        present = read_causes({name: columns[name] for name in causes}) if causes else None
        kind, values = label
        kind = kind if weights is None else kind.refit(values, weights)
        return cls(graph, constraints, kind, values, guides, present, weights=weights)

    def take(self, rows: Codes) -> "Metadata":
        """Some of the rows, with nothing left that the labels of the others taught."""
        return replace(
            self,
            label_kind=self.label_kind.refit(self.label[rows], self.row_weights[rows]),
            weights=None if self.weights is None else self.weights[rows],
            label=self.label[rows],
            guides={name: values.take(rows) for name, values in self.guides.items()},
            causes=None if self.causes is None else self.causes[rows],
            origins=self.origins.take(rows),
        )

    @cached_property
    def row_weights(self) -> Floats:
        """With a mean of 1."""
        return (
            np.ones(len(self.label)) if self.weights is None else self.weights / self.weights.mean()
        )

    @property
    def prior(self) -> Floats:
        return self.label_kind.prior(self.label, self.row_weights)

    @cached_property
    def strata(self) -> Codes:
        return self.label_kind.strata(self.label)

    @property
    def encoders(self) -> list[AttributeEncoder]:
        return [
            AttributeEncoder(n, values.edges(self.strata), values.keeps_case)
            for n, values in self.guides.items()
        ]

    @cached_property
    def coded(self) -> tuple[dict[str, Codes], dict[str, Floats]]:
        """By name, the codes of the label and the guides, and the ranks of the continuous ones."""
        codes, ranks = {self.graph.label: renumber(self.strata)}, {}
        for name, values in self.guides.items():
            codes[name] = values.codes
            if values.numbers is not None and (edges := values.edges(self.strata)):
                codes[name], ranks[name] = bin_codes(values.numbers, edges), rank_of(values.numbers)
        if (of_label := self.label_kind.ranks(self.label)) is not None:
            ranks[self.graph.label] = of_label
        return codes, ranks
