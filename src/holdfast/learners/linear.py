"""Linear and additive models of a narrow table, solved on all of a fold's rows at once.

The penalty of the mean kernel is quadratic in the weights, as the L2 term is.

"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Codes, Floats, as_logits
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.data import TrainSet
from holdfast.learners.learner import Architecture, Candidate, Fold, Learner, Result
from holdfast.learners.solver import Trials, solve
from holdfast.metrics.labels import Classes, LabelKind
from holdfast.model.predictors import DenseNetwork
from holdfast.penalties.layout import Dependence

# The weight of half the squared weights against the loss summed over rows, the most useful first.
STRENGTHS = (10.0, 100.0, 1.0, 1000.0)

# Past these, minibatches get there sooner.
_MOST_COLUMNS, _MOST_CLASSES = 400, 10
# More rows teach so few weights little.
_MOST_ROWS_OF_A_FOLD, _MOST_ROWS = 25_000, 100_000


@dataclass(frozen=True, kw_only=True)
class LinearArchitecture(Architecture):
    steps: int = 1
    extra_features: bool = False


class LinearLearner(Learner):
    name = "linear"
    is_quick = True

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        adjustable = label_kind is Classes or Need.OFFSETS not in algorithm.needs
        return algorithm.reweighting is not None and adjustable

    def suits_data(self) -> bool:
        if not self.data.has_features or sparse.issparse(matrix := self.features.matrix):
            return False
        return matrix.shape[1] <= _MOST_COLUMNS and len(self.data.prior) <= _MOST_CLASSES

    def architectures(self, algorithm: Algorithm, folds: int) -> list[LinearArchitecture]:
        matrix, basic_width = self.features
        additive = LinearArchitecture(name="additive", extra_features=True)
        return [LinearArchitecture(name="linear"), *[additive] * (matrix.shape[1] > basic_width)]

    def settings(
        self, algorithm: Algorithm, architecture: Architecture, alone: bool
    ) -> list[Setting]:
        return self.grid(algorithm, [{"l2": l2} for l2 in STRENGTHS], False, alone)

    def jobs(self, candidates: Sequence[Candidate], folds: Sequence[Fold]) -> list[list[Candidate]]:
        alike = defaultdict(list)
        for candidate in candidates:
            alike[candidate.architecture].append(candidate)
        return list(alike.values())

    def cost(self, candidate: Candidate) -> float:
        return 0.02

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        by_fold = []
        for fold in folds:
            by_fold.append(self._solved(candidates, fold))
            progress(1 / len(folds))
        for candidate, *predictors in zip(candidates, *by_fold, strict=True):
            yield Result.of(folds, candidate, 1, predictors)

    def _solved(self, candidates: Sequence[Candidate], fold: Fold) -> list[DenseNetwork]:
        (matrix, width), train = self.features, fold.train
        width = matrix.shape[1] if candidates[0].architecture.extra_features else width
        most = _MOST_ROWS_OF_A_FOLD if len(fold.held_out) else _MOST_ROWS
        used, factors = train.thinned(most, generator(self.spec.seed, self.name))
        inputs = np.ones((len(used), width + 1), np.float32)
        inputs[:, :-1] = matrix[train.rows[used], :width]
        # From scores to outputs. Two classes have one score.
        spread = as_logits(np.eye(1 if train.outputs < 3 else train.outputs), train.outputs)
        gather = np.linalg.pinv(spread)
        parts = {
            a: _parts(a, train, used, factors, inputs) for a in {c.algorithm for c in candidates}
        }
        own, ridge = [parts[c.algorithm] for c in candidates], np.diag([*[1.0] * width, 0.0])
        quadratics = [
            float(c.setting["l2"]) / len(self.data) * ridge
            + float(c.setting.get("penalty", 0)) * part.penalty
            for c, part in zip(candidates, own, strict=True)
        ]
        trials = Trials(
            shares=np.array([part.shares for part in own], np.float32),
            scores=np.array([((p.offsets + train.prior) @ gather).T for p in own], np.float32),
            quadratics=np.array(quadratics) * (spread[0] @ spread[0]),
        )
        found = solve(inputs, train.targets[used], trials).mT @ spread
        found[:, -1] += train.prior
        return [DenseNetwork(np.arange(width), (w[:-1],), (w[-1],)) for w in found.astype("f4")]


class _Parts(NamedTuple):
    """An algorithm on a fold: shares and offsets of rows, and a penalty as a Hessian."""

    shares: Floats
    offsets: Floats
    penalty: Floats


def _parts(
    algorithm: Algorithm, train: TrainSet, used: Codes, factors: Floats, inputs: Floats
) -> _Parts:
    how = algorithm.reweighting
    assert how is not None
    weights, penalty = factors * how.weights(train, used), np.zeros((inputs.shape[1],) * 2)
    for constraint in train.constraints.values() if Need.CONSTRAINTS in algorithm.needs else ():
        totals = Dependence(constraint.take(used), weights / weights.mean()).totals(inputs)
        penalty += 2 * totals.T @ totals
    return _Parts(weights / weights.sum(), how.offsets(train, used), penalty)
