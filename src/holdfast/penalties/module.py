"""The CACM penalty for the user's own training loop."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from holdfast.base.groups import MISSING, Codes, Continuum, Floats
from holdfast.causal.constraints import derive_constraints, why_unconstrained
from holdfast.causal.declaration import GraphSource, declare
from holdfast.causal.graph import DEFAULT_ENV, DEFAULT_LABEL
from holdfast.errors import HoldfastError, listing, one_of, suggestion, warn
from holdfast.penalties.coding import (
    BatchCodes,
    batch_codes,
    cell_codes,
    global_batch,
    refuse_identifier,
)
from holdfast.penalties.hsic import conditional_hsic
from holdfast.penalties.layout import BLANK, REDUCTIONS, Layout, lay_out
from holdfast.penalties.mmd import DEFAULT_GAMMA, KERNELS, conditional_mmd
from holdfast.tables.inputs import Names, as_names

# Batches that may pass with nothing to compare before the user is told.
_PATIENCE = 20


class CACMPenalty(nn.Module):
    """How far a batch's logits are from the independence constraints of a causal graph.

    Args:
        shifts: Each attribute's type: "independent", "causal", "confounded" or "selected".
        graph: Instead of `shifts`: a networkx DiGraph, DOT text or the path of a DOT file.
        label: The graph's node for the label.
        env: Its node for the environment.
        anti_causal: The label causes the causal features, rather than the reverse.
        same_population: Environments draw on the same objects; adds a constraint on them.
        kernel: "mean" for the squared distance of mean logits, or "rbf".
        gamma: The RBF kernel is exp(-gamma * |u - v|²).
        weight: One weight, or a mapping from attribute to weight, where those left out get 1.
        reduction: "mean" averages over pairs of cells, by their size; "sum" is the paper's sum.
        continuous: Attributes, or the label, that are continuous. Floats with fractions need not
            be named, but whole numbers such as ages do.
        distributed: Span the batches of all processes, under DistributedDataParallel.

    With `shifts`, the constraints condition on the environment whenever a call passes one.

    Examples:
        >>> import torch
        >>> from holdfast import CACMPenalty
        >>> penalty = CACMPenalty({"color": "causal"})
        >>> y, color = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 0, 1])
        >>> penalty(y.float(), y, {"color": color}).item()
        0.0
        >>> penalty(color.float(), y, {"color": color}).item()
        1.0
    """

    def __init__(
        self,
        shifts: Mapping[str, str] | None = None,
        *,
        graph: GraphSource | None = None,
        label: str = DEFAULT_LABEL,
        env: str | None = None,
        anti_causal: bool = False,
        same_population: bool = False,
        kernel: str = "mean",
        gamma: float | None = None,
        weight: float | Mapping[str, float] = 1.0,
        reduction: str = "mean",
        continuous: Names = None,
        distributed: bool = False,
    ) -> None:
        super().__init__()
        self.kernel = one_of(kernel, KERNELS, "kernel")
        self.reduction = one_of(reduction, REDUCTIONS, "reduction")
        if gamma is not None and (self.kernel != "rbf" or not 0 < gamma < math.inf):
            raise HoldfastError(f"gamma={gamma} needs kernel='rbf', and must be above 0.")
        self.gamma = DEFAULT_GAMMA if gamma is None else gamma
        env_is_optional = graph is None and env is None and not same_population
        self._graph = declare(
            shifts,
            graph,
            label=label,
            env=DEFAULT_ENV if graph is None and env is None else env,
            anti_causal=anti_causal,
            same_population=same_population,
        )
        self.constraints = derive_constraints(self._graph)
        if not self.constraints:
            reasons = [why_unconstrained(self._graph, name) for name in self._graph.attributes]
            raise HoldfastError(
                "There is no constraint to enforce, so the penalty would always be 0. "
                + (" ".join(reasons) or "Declare an attribute, or set same_population=True.")
            )
        self._weights = _weights(weight, [constraint.attribute for constraint in self.constraints])
        self._needed = {name for c in self.constraints for name in (c.attribute, *c.given)}
        self._required = self._needed - ({self._graph.env} if env_is_optional else set())
        self._continuous, self.distributed = set(as_names(continuous)), distributed
        known = [self._graph.label, *self._graph.attributes]
        for name in self._continuous.difference(known):
            raise HoldfastError(f"continuous= has the unknown {name!r}. {suggestion(name, known)}")
        self._batches = 0
        self._compared = np.zeros(len(self.constraints), dtype=bool)

    def forward(
        self, logits: Tensor, y: Any, attributes: Mapping[str, Any] | None = None, env: Any = None
    ) -> Tensor:
        """The weighted sum over constraints: [..., rows, classes] or [rows] -> [...].

        `y`, `env` and each attribute have one value for each row, as tensors on any device, arrays,
        Series or lists. A row with NaN or None takes no part in the constraints that need it.
        """
        # Shapes here depend on the batch's values, so a compiler would start anew at each step.
        compiling = torch.compiler.is_compiling()
        measure = torch.compiler.disable(self._measure) if compiling else self._measure
        return measure(logits, self._columns(y, attributes, env))

    def extra_repr(self) -> str:
        return "; ".join([*map(str, self.constraints), f"kernel={self.kernel}"])

    def _measure(self, logits: Tensor, columns: Mapping[str, Any]) -> Tensor:
        logits = logits.unsqueeze(-1) if logits.ndim == 1 else logits
        # Half precision cannot hold small differences of large sums.
        if logits.dtype not in (torch.float32, torch.float64):
            logits = logits.float()
        if self.distributed:
            logits, columns = global_batch(logits, columns)
        rows, named = logits.shape[-2], self._continuous
        codes = {n: batch_codes(values, n, rows, n in named) for n, values in columns.items()}
        if not logits.numel():
            return logits.sum((-1, -2))
        if self._batches == 0:
            for constraint in self.constraints:
                refuse_identifier(codes[constraint.attribute], constraint.attribute)
        # In the canonical graph, leaving out the environment changes nothing else.
        coded = [
            cell_codes(codes[c.attribute], [codes[name] for name in c.given if name in codes])
            for c in self.constraints
        ]
        strata, cells, bounds = zip(*coded, strict=True)
        weights = self._weights
        terms: list[Tensor] = []
        if ranked := [name for name, column in codes.items() if column.rank is not None]:
            # A later batch may be too small to show it.
            self._continuous.update(ranked)
            weights, terms = self._with_hsic(logits, codes, strata)
        layout = lay_out(np.array(strata), np.array(cells), max(bounds), self.reduction, weights)
        self._watch(layout)
        if len(terms) < len(self.constraints):
            terms.append(conditional_mmd(logits, layout, self.kernel, self.gamma))
        return sum(terms[1:], terms[0])

    def _with_hsic(
        self, logits: Tensor, codes: Mapping[str, BatchCodes], strata: Sequence[Codes]
    ) -> tuple[Floats, list[Tensor]]:
        """The weights that are left for cells, and the terms of the continuous attributes."""
        weights, terms = self._weights.copy(), []
        stacked = logits.reshape(1, -1, *logits.shape[-2:])
        for weight, constraint, stratum in zip(weights, self.constraints, strata, strict=True):
            if (rank := codes[constraint.attribute].rank) is not None:
                continuum = Continuum(stratum[None] - BLANK + MISSING, rank[None])
                term = conditional_hsic(stacked, continuum, self.kernel, self.gamma, self.reduction)
                terms.append(weight.item() * term.view(logits.shape[:-2]))
                weight[:] = 0
        return weights, terms

    def _columns(self, y: Any, attributes: Mapping[str, Any] | None, env: Any) -> dict[str, Any]:
        graph = self._graph
        if attributes is not None and not hasattr(attributes, "items"):
            raise HoldfastError(f"Pass attributes as a dict, by name: {listing(graph.attributes)}.")
        columns = {} if attributes is None else {str(name): a for name, a in attributes.items()}
        for name in columns:
            if name not in graph.nuisances:
                raise HoldfastError(
                    f"Unknown attribute {name!r}. {suggestion(name, graph.nuisances)}"
                )
        columns[graph.label] = y
        if env is not None:
            if graph.env is None:
                raise HoldfastError("Name the graph's environment node: CACMPenalty(env=...).")
            columns[graph.env] = env
        if absent := self._required.difference(columns):
            raise HoldfastError(
                f"The constraints need {listing(sorted(absent))}. Pass each attribute in the dict, "
                "and the environment as env=."
            )
        return {name: values for name, values in columns.items() if name in self._needed}

    def _watch(self, layout: Layout) -> None:
        """Warn, once, of constraints that had no two cells in a stratum in the first batches."""
        if self._batches >= _PATIENCE:
            return
        self._batches += 1
        self._compared |= layout.compared.any(axis=1)
        if self._batches == _PATIENCE and not self._compared.all():
            idle = [c for c, used in zip(self.constraints, self._compared, strict=True) if not used]
            warn(
                f"The penalty for {listing(idle)} was 0 on each of the first {_PATIENCE} batches: "
                "no stratum held two values of the attribute. Use larger or mixed batches. If it "
                "is constant within each environment, consider same_population=True."
            )


def _weights(weight: float | Mapping[str, float], names: list[str]) -> Floats:
    by_name = (
        {str(name): value for name, value in weight.items()}
        if isinstance(weight, Mapping)
        else dict.fromkeys(names, weight)
    )
    for name, value in by_name.items():
        if name not in names:
            raise HoldfastError(
                f"{name!r} has a weight but no constraint. {suggestion(name, names)}"
            )
        if not isinstance(value, Real) or not 0 <= value < math.inf:
            raise HoldfastError(
                f"The weight of {name!r} must be a number, and not negative: {value}."
            )
    return np.array([[by_name.get(name, 1.0)] for name in names], dtype=float)
