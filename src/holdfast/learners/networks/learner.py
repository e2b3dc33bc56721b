"""The network learners. They gather candidates into stacks, which train together.

Weights can do nothing where an attribute's value has no high labels, or no low ones. Logit
adjustment can: it tells the model that such rows were unlikely to be seen.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import find_preset
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Codes
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.data import Data, JoinedSets, TrainSet
from holdfast.features.views import Features, Matrix
from holdfast.learners.learner import Candidate, Fold, Learner, NetworkArchitecture, Result
from holdfast.learners.linear import STRENGTHS, LinearLearner
from holdfast.metrics.labels import Classes, LabelKind
from holdfast.model.predictors import Binned, DenseNetwork, Predictor

# Bounds the memory of a stack: Adam holds four floats for each weight.
_MOST_WEIGHTS = 4_000_000
# Multiplications in a forward pass. Here a CPU step's fixed cost is about a fifth of its time, so
# a larger stack saves little, and two smaller ones can take a core each.
_ENOUGH_FOR_A_CORE = 40_000_000

_EARLY = (0.15, 0.35, 1.0)
LINEAR = NetworkArchitecture(name="linear", learning_rate=0.05, batch_size=256, steps=400)
MLP = NetworkArchitecture(
    name="mlp", hidden=(64, 64), learning_rate=0.01, batch_size=128, steps=800, checkpoints=_EARLY
)
ADDITIVE = replace(LINEAR, name="additive", extra_features=True)
ADDITIVE_MLP = replace(MLP, name="additive-mlp", extra_features=True)
# A step moves the weight of every term, so fewer and longer ones pay.
_FOR_SPARSE: dict[str, Any] = {"steps": 150, "learning_rate": 0.1}

# An MLP on a whole vocabulary is slow and no better; it reads the heaviest sparse columns.
_MOST_SPARSE_INPUTS = 1024
_FEW_ROWS, _WIDE = 300, 500
_ROWS_FOR_STRONG_L2 = 1500
_ROWS_FOR_USUAL_STEPS, _USUAL_FOLDS = 10_000, 5
# Of the steps. A shortcut is learnt first, so it is under a tie that the later ones pay.
_LEAN_SHARE = 0.6
# A stack stops once the held-out loss of all its trials has risen by this share.
_OVERFIT = 0.004


def gather(
    candidates: Sequence[Candidate],
    inputs: Mapping[NetworkArchitecture, Matrix],
    classes: int,
    folds: int,
    on_cpu: bool,
) -> list[list[Candidate]]:
    """The slowest stacks come first, so that workers end together."""
    alike = defaultdict(list)
    for candidate in candidates:
        space = candidate.algorithm.space
        shared = sorted(
            (name, value)
            for name, value in candidate.setting.items()
            if isinstance(value, str) or (name in space and space[name].shared)
        )
        alike[candidate.algorithm, candidate.architecture, tuple(shared)].append(candidate)
    stacks = []
    for (_, shape, _), members in alike.items():
        matrix, widths = inputs[shape], (*shape.hidden, classes)
        weights = folds * _weights(matrix.shape[1], *widths)
        # `size` counts only the stored values of a sparse matrix.
        products = folds * shape.batch_size * _weights(matrix.size / matrix.shape[0], *widths)
        share = max(weights / _MOST_WEIGHTS, products / _ENOUGH_FOR_A_CORE if on_cpu else 0)
        parts = min(math.ceil(len(members) * share), len(members))
        for part in np.array_split(np.arange(len(members)), parts):
            cost = len(part) * weights * shape.steps
            stacks.append((cost, [members[position] for position in part]))
    return [stack for _, stack in sorted(stacks, key=lambda entry: -entry[0])]


def _weights(*widths: float) -> float:
    return sum(before * after for before, after in pairwise(widths))


class NetworkInputs(NamedTuple):
    """The feature columns that an architecture reads, and those columns alone."""

    columns: Codes
    matrix: Matrix


class NetworkLearner(Learner):
    name = "networks"

    def __init__(self, data: Data) -> None:
        super().__init__(data)
        self._read = dict[Hashable, NetworkInputs]()

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        return label_kind is Classes or Need.OFFSETS not in algorithm.needs

    def suits_data(self) -> bool:
        return self.data.has_features

    def architectures(self, algorithm: Algorithm, folds: int) -> list[NetworkArchitecture]:
        matrix, basic_width = self.features
        shapes = [LINEAR, MLP]
        if matrix.shape[1] > basic_width:
            shapes = [LINEAR, ADDITIVE, MLP] + ([] if sparse.issparse(matrix) else [ADDITIVE_MLP])
        if self._is_search_on_words:
            shapes = self._for_words(shapes, algorithm)
        if self._is_plain_search and sparse.issparse(matrix):
            shapes = [shape if shape.hidden else replace(shape, **_FOR_SPARSE) for shape in shapes]
        # A rival from the literature was made for networks, so the largest leads.
        shapes = shapes[::-1] if algorithm.is_drawn else shapes
        solver = LinearLearner(self.data)
        is_solved = solver.suits_data() and solver.supports(algorithm, type(self.data.label_kind))
        return [
            replace(shape, steps=self.asked_steps or self._steps(shape, folds))
            for shape in shapes
            if shape.hidden or not (is_solved or Need.HIDDEN_LAYER in algorithm.needs)
        ]

    def settings(
        self, algorithm: Algorithm, architecture: NetworkArchitecture, alone: bool
    ) -> list[Setting]:
        """`l2` is the weight of half the squared weights against the loss summed over rows."""
        hidden = bool(architecture.hidden)
        if sparse.issparse(self.features.matrix):
            strengths = [3.0] if hidden else [1.0, 10.0, 0.1]
        elif hidden:
            # On few rows, a strong L2 term flattens an MLP before it finds any interaction.
            strengths = [10.0, 30.0 if len(self.data) >= _ROWS_FOR_STRONG_L2 else 2.0]
        else:
            strengths = [*STRENGTHS]
        base = [{"l2": l2} for l2 in strengths]
        return self.grid(algorithm, base, hidden, alone)

    def jobs(self, candidates: Sequence[Candidate], folds: Sequence[Fold]) -> list[list[Candidate]]:
        shapes = {candidate.architecture for candidate in candidates}
        matrices = {shape: self._inputs(shape).matrix for shape in shapes}
        outputs = self._trained_on(folds[0].train).outputs
        return gather(candidates, matrices, outputs, len(folds), self._device.type == "cpu")

    def cost(self, candidate: Candidate) -> float:
        return 1 if candidate.architecture.hidden else 0.15

    @property
    def is_worth_screening(self) -> bool:
        # On few columns, a step of one fold costs half as much as a step of five.
        return self.features.matrix.shape[1] > _WIDE / 2

    @cached_property
    def _device(self) -> Any:
        from holdfast.base.devices import resolve_device

        return resolve_device(self.spec.device)

    @property
    def _is_plain_search(self) -> bool:
        return find_preset(self.spec.algorithm).is_search and not self.data.has_masks

    @property
    def _is_search_on_words(self) -> bool:
        return (
            self._is_plain_search
            and bool(self.spec.roles.text)
            and sparse.issparse(self.features.matrix)
        )

    def _for_words(
        self, shapes: list[NetworkArchitecture], algorithm: Algorithm
    ) -> list[NetworkArchitecture]:
        """On words alone no MLP won, nor, with an offset or penalty, a model without characters."""
        unwanted = [MLP] if len(self.data.encoder.names) == len(self.spec.roles.text) else []
        if ADDITIVE in shapes and algorithm.needs & (Need.CONSTRAINTS | Need.OFFSETS):
            unwanted.append(LINEAR)
        return [shape for shape in shapes if shape not in unwanted]

    def _steps(self, shape: NetworkArchitecture, folds: int) -> int:
        """Many rows need few folds, and the time saved goes into longer training."""
        matrix, rows = self.features.matrix, len(self.data)
        if shape.hidden and not sparse.issparse(matrix) and matrix.shape[1] > max(rows, _WIDE):
            # With more columns than rows, as a few embeddings have, it soon knows them by heart.
            return shape.steps // 4
        if rows < _FEW_ROWS and not self._is_search_on_words:
            return shape.steps // 2
        is_short = self._is_plain_search and Need.TIE not in self.provided
        is_short &= bool(shape.hidden) or not sparse.issparse(matrix)
        is_short &= not self._is_search_on_words
        longer = max(min(_USUAL_FOLDS / folds, rows / _ROWS_FOR_USUAL_STEPS), 1)
        return round(shape.steps * longer * (_LEAN_SHARE if is_short else 1))

    def _trained_on(self, train: TrainSet) -> TrainSet:
        return train

    def _predictor(self, network: DenseNetwork, train: TrainSet) -> Predictor:
        return network

    def _inputs(self, shape: NetworkArchitecture) -> NetworkInputs:
        if (key := (shape.extra_features, bool(shape.hidden))) not in self._read:
            self._read[key] = _inputs(self.features, shape)
        return self._read[key]

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        from holdfast.base.devices import on_one_thread

        with on_one_thread():
            results = list(self._results(candidates, folds, progress))
        return iter(results)

    def _results(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        from holdfast.learners.loop import new_stack, train
        from holdfast.learners.networks.stacked import StackedNetwork

        algorithm, shape = candidates[0].algorithm, candidates[0].architecture
        sets = JoinedSets.of([self._trained_on(fold.train) for fold in folds])
        inputs, device = self._inputs(shape), self._device
        settings = [candidate.setting for _ in folds for candidate in candidates]
        rngs = [generator(self.spec.seed, algorithm.name, shape.name, n) for n in range(len(folds))]
        stack = new_stack(
            sets.of_columns(inputs.columns), inputs.matrix, settings, shape, device, rngs
        )
        network = StackedNetwork(
            inputs.matrix,
            [*shape.hidden, sets.train.outputs],
            stack.numbers("l2").view(len(folds), -1) / len(self.data),
            rngs,
            bounded=algorithm.bounded,
            paper_defaults=shape.paper_defaults,
        )
        network.start_at(np.array([self._trained_on(fold.train).prior for fold in folds]))
        before = np.full(len(candidates), np.inf)
        for step in train(algorithm, stack, network, shape, partial(progress, 1 / shape.steps)):
            results = []
            for index, candidate in enumerate(candidates):
                predictors = [
                    self._predictor(network.predictor(number, index, inputs.columns), fold.train)
                    for number, fold in enumerate(folds)
                ]
                results.append(Result.of(folds, candidate, step, predictors))
            yield from results
            if self._is_plain_search and step < shape.steps:
                losses = np.array([result.loss(folds) for result in results])
                if (losses > (1 + _OVERFIT) * before).all():
                    return
                before = losses


def _inputs(features: Features, shape: NetworkArchitecture) -> NetworkInputs:
    matrix, basic_width = features
    width = matrix.shape[1] if shape.extra_features else basic_width
    columns = np.arange(width)
    if not sparse.issparse(matrix):
        # torch refuses an array that it may not write to, as Ray gives.
        return NetworkInputs(columns, np.require(matrix, requirements=["C", "W"])[:, :width])
    if shape.hidden:
        energy = np.bincount(matrix.indices, matrix.data**2, width)[:width]
        columns = np.sort(np.argsort(-energy, kind="stable")[:_MOST_SPARSE_INPUTS])
    return NetworkInputs(columns, matrix[:, columns] if len(columns) < matrix.shape[1] else matrix)


class BinnedLearner(NetworkLearner):
    name = "binned"

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        return not NetworkLearner.supports(algorithm, label_kind)

    def _trained_on(self, train: TrainSet) -> TrainSet:
        return replace(train, targets=train.y, prior=np.zeros(train.classes))

    def _predictor(self, network: DenseNetwork, train: TrainSet) -> Binned:
        totals = np.bincount(train.y, train.row_weights * train.targets)
        means = (totals / np.bincount(train.y, train.row_weights)).astype(np.float32)
        # The outputs of bins that this fold does not have are dropped.
        weights = (*network.weights[:-1], network.weights[-1][:, : len(means)])
        biases = (*network.biases[:-1], network.biases[-1][: len(means)])
        return Binned(replace(network, weights=weights, biases=biases), means)
