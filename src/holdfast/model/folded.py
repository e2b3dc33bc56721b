"""An ensemble folded into a few linear terms, for one row at a time and for ONNX."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from holdfast.base.groups import Floats, as_logits
from holdfast.features.views import View, Views
from holdfast.model.ensemble import Ensemble
from holdfast.model.predictors import DenseNetwork, Forest, Predictor, booster_of

_TREE = re.compile(r"^Tree=\d+\n(.*?)(?=^Tree=|^end of trees)", re.MULTILINE | re.DOTALL)
_LEAVES = re.compile(r"^leaf_value=(.*)$", re.MULTILINE)


class Term(NamedTuple):
    predictor: Predictor
    slot: int
    factor: float


def linear_terms(ensemble: Ensemble, by_member: bool) -> tuple[list[Term], Floats]:
    """And [slots, outputs], what is added to their sums. Members have a slot each, or share one."""
    prior, terms = np.array(ensemble.prior), []
    constants = np.tile(prior, (len(ensemble.members) if by_member else 1, 1))
    for number, member in enumerate(ensemble.members):
        slot, share = (number, 1.0) if by_member else (0, member.share)
        weight = share * member.scale / len(member.predictors)
        for predictor in member.predictors:
            inner, factor, shift = predictor.lowered()
            terms.append(Term(inner, slot, weight * factor))
            constants[slot] += weight * (shift - prior)
    return terms, constants


class FoldedEnsemble:
    """Gives what `Ensemble.outputs` does."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, (terms, self._constant) = ensemble, linear_terms(ensemble, by_member=True)
        alike, slots = defaultdict(list), np.eye(len(ensemble.members))
        for predictor, slot, factor in terms:
            alike[_kind(predictor)].append((predictor, factor * slots[slot]))
        self._groups = []
        for group in alike.values():
            predictors, factors = zip(*group, strict=True)
            stack = _STACKS.get(type(predictors[0]), _OneByOne)(predictors)
            self._groups.append((stack, np.transpose(factors)))

    def outputs(self, row: Mapping[View, Floats]) -> Floats:
        """[1, outputs]."""
        return self._ensemble.repaired(self.unadapted(row), views_of_row(row))

    def unadapted(self, row: Mapping[View, Floats]) -> Floats:
        each = self._constant + sum(factors @ stack(row) for stack, factors in self._groups)
        return self._ensemble.pooled(each[:, None])


def _kind(predictor: Predictor) -> Hashable:
    """Predictors of one kind make a stack."""
    return predictor.layout if isinstance(predictor, DenseNetwork | Forest) else None


def views_of_row(row: Mapping[View, Floats]) -> Views:
    return Views(lambda view: Views.of(row[view][None])[view])


class _OneByOne:
    def __init__(self, predictors: Sequence[Predictor]) -> None:
        self._predictors = predictors

    def __call__(self, row: Mapping[View, Floats]) -> Floats:
        """[predictors, outputs], as every stack gives."""
        return np.vstack([predictor.outputs(views_of_row(row)) for predictor in self._predictors])


class _Networks:
    """Of one shape."""

    def __init__(self, networks: Sequence[DenseNetwork]) -> None:
        weights = zip(*(network.weights for network in networks), strict=True)
        biases = zip(*(network.biases for network in networks), strict=True)
        self._stacked = DenseNetwork(
            networks[0].columns,
            tuple(np.array(layer, float) for layer in weights),
            tuple(np.array(layer, float)[:, None] for layer in biases),
            networks[0].bounded,
        )

    def __call__(self, row: Mapping[View, Floats]) -> Floats:
        return self._stacked.logits(row["scaled"][None])[:, 0]


class _Forests:
    """One booster has all their trees, and says at which leaf the row ends in each."""

    def __init__(self, forests: Sequence[Forest]) -> None:
        self._view, self._columns = forests[0].view, forests[0].columns
        self._count, self._outputs = len(forests), len(forests[0].start)
        self._scores = 1 if self._outputs == 2 else self._outputs
        trees = [_TREE.findall(forest.text) for forest in forests]
        # Classes take turns.
        slots = [
            n * self._scores + np.arange(len(own)) % self._scores for n, own in enumerate(trees)
        ]
        self._slots, texts = np.concatenate(slots), [tree for own in trees for tree in own]
        leaves = [_LEAVES.findall(text)[0].split() for text in texts]
        self._values = np.array([value for own in leaves for value in own], float)
        self._firsts = np.cumsum([0, *map(len, leaves)])[:-1]
        header = re.split(r"^tree_sizes=", forests[0].text, maxsplit=1, flags=re.MULTILINE)[0]
        body = "".join(f"Tree={number}\n{text}" for number, text in enumerate(texts))
        self._booster = booster_of(f"{header}\n{body}end of trees\n") if texts else None

    def __call__(self, row: Mapping[View, Floats]) -> Floats:
        if self._booster is None:
            return np.zeros((self._count, self._outputs))
        features = row[self._view][None, self._columns]
        leaves = self._booster.predict(features, pred_leaf=True, num_threads=1).ravel()
        values, size = self._values[self._firsts + leaves], self._count * self._scores
        scores = np.bincount(self._slots, values, size).astype(float).reshape(-1, self._scores)
        return as_logits(scores, self._outputs)


_STACKS: dict[type, type] = {DenseNetwork: _Networks, Forest: _Forests}
