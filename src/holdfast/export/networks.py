"""Networks as a few matrix products: linear ones are summed, and those of one shape stacked."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats
from holdfast.export.features import ScaledFeatures
from holdfast.export.graph import Graph
from holdfast.model.predictors import DenseNetwork


class Network(NamedTuple):
    layers: DenseNetwork
    # [its outputs, the result's columns]
    mixing: Floats
    # Whether it is the outputs' softmax that is mixed.
    is_binned: bool = False


def network_terms(
    graph: Graph, networks: Sequence[Network], features: ScaledFeatures
) -> Iterator[str]:
    """They add up to the networks' mixed outputs, in single precision."""
    linear, stacks = [], defaultdict[Hashable, list[Network]](list)
    for network in networks:
        own = network.layers
        if len(own.weights) == 1 and not network.is_binned:
            linear.append(network)
        else:
            stacks[own.layout, network.is_binned].append(network)
    if linear:
        yield _summed(linear, features)
    yield from (_stacked(graph, stack, features) for stack in stacks.values())


def _summed(networks: list[Network], features: ScaledFeatures) -> str:
    weights = np.zeros((len(features), networks[0].mixing.shape[1]))
    bias, columns = np.zeros(weights.shape[1]), np.empty(0, int)
    for own, mixing, _ in networks:
        weights[own.columns] += own.weights[0] @ mixing
        bias += own.biases[0] @ mixing
        columns = np.union1d(columns, own.columns)
    return features.times(weights[columns], columns, bias)


def _stacked(graph: Graph, networks: list[Network], features: ScaledFeatures) -> str:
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
