"""The scaled features of a `FeaturePlan`, and the networks that read them, as operators."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.export.graph import Graph
from holdfast.export.inputs import Inputs
from holdfast.features.plan import FeaturePlan
from holdfast.model.predictors import DenseNetwork

# A column of more categories is looked up in a network's weights, and not spread into features.
_MOST_SPREAD = 64


class ScaledFeatures:
    def __init__(self, graph: Graph, plan: FeaturePlan, inputs: Inputs) -> None:
        self._graph, self.plan, self.inputs = graph, plan, inputs

    def __len__(self) -> int:
        return self.plan.widths["scaled"]

    def matrix(self, wanted: Codes) -> tuple[str, Codes]:
        """[rows, features] in single precision, and which feature each of its columns is."""
        plan, blocks, order, places = self.plan, [], list[int](), set(wanted.tolist())
        codes = [(s.place + code, s.part, code) for s in plan.one_hots for code in range(s.codes)]
        kinds: Any = [(plan.ramps, self._ramps), (plan.flags, self._blanks), (codes, self._codes)]
        for steps, block in kinds:
            if own := [step for step in steps if step[0] in places]:
                place, part, *fields = map(np.array, zip(*own, strict=True))
                blocks.append(self._graph.cast(block(self._parts(part), *fields), np.float32))
                order += place.tolist()
        return self._graph.beside(blocks), np.array(order)

    def times(self, weights: Floats, columns: Codes, bias: Floats) -> str:
        """The product of some features and their `weights`, plus `bias`, in single precision."""
        graph, padded = self._graph, np.zeros((len(self), weights.shape[1]), np.float32)
        padded[columns], terms = weights, []
        for place, part, codes in self.plan.one_hots:
            if codes > _MOST_SPREAD:
                terms.append(self._looked_up(part, padded[place : place + codes]))
                columns = np.setdiff1d(columns, range(place, place + codes))
        if not len(columns):
            return graph.total([*terms, bias.astype(np.float32)])
        matrix, order = self.matrix(columns)
        return graph.total([graph("Gemm", matrix, padded[order], bias.astype(np.float32)), *terms])

    def _parts(self, parts: Codes | int) -> str:
        return self._graph("Gather", self.inputs.matrix, self.inputs.places[parts], axis=1)

    def _looked_up(self, part: int, weights: Floats) -> str:
        graph, codes = self._graph, self._parts(part)
        row = graph.cast(graph("Where", graph("IsNaN", codes), -1.0, codes), int)
        return graph("Gather", np.vstack([weights, 0 * weights[:1]]), row)

    def _ramps(self, values: str, low: Floats, high: Floats, zero: Floats, unit: Floats) -> str:
        graph = self._graph
        clipped = graph("Min", graph("Max", values, low), high)
        scaled = graph("Div", graph("Sub", clipped, zero), unit)
        return graph("Where", graph("IsNaN", values), 0.0, scaled)

    def _blanks(self, values: str) -> str:
        return self._graph("IsNaN", values)

    def _codes(self, values: str, codes: Codes) -> str:
        return self._graph("Equal", values, codes.astype(float))


class MixedNetwork(NamedTuple):
    layers: DenseNetwork
    # [its outputs, the result's columns]
    mixing: Floats
    # Whether it is the outputs' softmax that is mixed.
    is_binned: bool = False


def network_terms(
    graph: Graph, networks: Sequence[MixedNetwork], features: ScaledFeatures
) -> Iterator[str]:
    """They add up to the networks' mixed outputs, in single precision."""
    linear, stacks = [], defaultdict[Hashable, list[MixedNetwork]](list)
    for network in networks:
        own = network.layers
        if len(own.weights) == 1 and not network.is_binned:
            linear.append(network)
        else:
            stacks[own.layout, network.is_binned].append(network)
    if linear:
        yield _summed(linear, features)
    yield from (_stacked(graph, stack, features) for stack in stacks.values())


def _summed(networks: list[MixedNetwork], features: ScaledFeatures) -> str:
    weights = np.zeros((len(features), networks[0].mixing.shape[1]))
    bias, columns = np.zeros(weights.shape[1]), np.empty(0, int)
    for own, mixing, _ in networks:
        weights[own.columns] += own.weights[0] @ mixing
        bias += own.biases[0] @ mixing
        columns = np.union1d(columns, own.columns)
    return features.times(weights[columns], columns, bias)


def _stacked(graph: Graph, networks: list[MixedNetwork], features: ScaledFeatures) -> str:
    first, _, is_binned = networks[0]
    weights, biases = (
        [np.stack(layer) for layer in zip(*own, strict=True)]
        for own in zip(*((n.layers.weights, n.layers.biases) for n in networks), strict=True)
    )
    values = features.times(np.hstack([*weights[0]]), first.columns, biases[0].ravel())
    # From here on, [networks, rows, units].
    values = graph("Transpose", graph("Reshape", values, [-1, *biases[0].shape]), perm=[1, 0, 2])
    mixing = np.stack([network.mixing for network in networks])
    for layer in range(1, len(weights)):
        is_last, weight, bias = layer == len(weights) - 1, weights[layer], biases[layer][:, None]
        if is_last and not is_binned:
            weight, bias = weight @ mixing, bias @ mixing
        values = graph("Tanh" if first.bounded and is_last else "Relu", values)
        values = graph("MatMul", values, weight.astype(np.float32))
        values = graph("Add", values, bias.astype(np.float32))
    if is_binned:
        values = graph("MatMul", graph("Softmax", values), mixing.astype(np.float32))
    return graph("ReduceSum", values, [0], keepdims=0)
