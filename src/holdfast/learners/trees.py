"""The tree learner: LightGBM, with row weights, offsets and, as a custom objective, the penalty."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, product
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.boosted import BoostedObjective
from holdfast.algorithms.lookup import shared_needs
from holdfast.algorithms.needs import Need
from holdfast.algorithms.presets import find_preset
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Codes, Floats
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.data.data import Data, TrainSet
from holdfast.features.encoding import TableEncoder
from holdfast.features.views import View
from holdfast.learners.learner import Architecture, Candidate, Fold, Learner, Result
from holdfast.metrics.labels import Classes, LabelKind
from holdfast.model.predictors import Forest, lightgbm, readable

# Past these, a round of boosting costs more than trees are likely to bring.
_MOST_COLUMNS, _MOST_CLASSES = 256, 10
# The same for the baseline, which then gets fewer rounds.
_MOST_BASELINE_COLUMNS, _MOST_BASELINE_CLASSES, _FEWER_ROUNDS = 5000, 100, 100
# A round takes time in proportion to its rows and columns, and more teach a small tree little.
_MOST_ROWS, _MOST_COLUMNS_IN_A_TREE = 100_000, 100
# Up to so many rows, a column at a time is the quicker way to fill histograms.
_ROWS_IN_CACHE = 40_000
# Past so many columns, searching their bins takes most of a round, and they get fewer.
_MANY_COLUMNS, _BINS, _FEWER_BINS = 64, 255, 63
# Past this, small trees add nothing to an ensemble, unless weights leave few rows that count.
_ROWS_FOR_LARGE_TREES = 10_000
_FASTEST_RATE = 0.5
_MOST_LONE_CATEGORIES = 64
_CELLS_AS_COSTLY_AS_AN_MLP = 400_000
# The share of the held-out loss that a checkpoint must gain on the last, for boosting to go on.
_LEAST_GAIN = 0.004

# LightGBM's cut beside 0, and ours. They are of one length, since the text lists its trees' sizes.
_ZERO, _PAST_RESIDUE, _TINY = "1.0000000180025095e-35", "1.0000000180025095e-12", 1e-11
_FIXED: dict[str, Any] = {
    "lambda_l2": 5.0,
    "feature_pre_filter": False,
    "deterministic": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(frozen=True, kw_only=True)
class TreeArchitecture(Architecture):
    """A step is a round."""

    # The learning rate of all rounds together, so that fewer rounds take longer steps.
    total_rate: float


TREES = TreeArchitecture(
    name="trees", steps=300, checkpoints=(0.1, 0.2, 0.45, 1.0), total_rate=40.0
)


# The binned table of each fit.
_BINNED: WeakKeyDictionary[Data, Any] = WeakKeyDictionary()
_BINNING = threading.Lock()


class TreeLearner(Learner):
    name = "trees"
    view: ClassVar[View] = "raw"

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        # Adjusting a regression would take a tree for each bin of the label.
        adjustable = label_kind is Classes or Need.OFFSETS not in algorithm.needs
        return algorithm.reweighting is not None and adjustable

    def suits_data(self) -> bool:
        # Masked validation hides the networks' features, which trees do not read.
        is_masked = Need.MASKS in shared_needs(self.spec.algorithm)
        return not is_masked and self._is_table_within(_MOST_COLUMNS, _MOST_CLASSES)

    def can_be_a_baseline(self) -> bool:
        return self._is_table_within(_MOST_BASELINE_COLUMNS, _MOST_BASELINE_CLASSES)

    def _is_table_within(self, columns: int, classes: int) -> bool:
        table, roles = self.data.inputs, self.spec.roles
        if not isinstance(table, pd.DataFrame) or roles.text or roles.image:
            return False
        return table.shape[1] <= columns and len(self.data.prior) <= classes

    def architectures(self, algorithm: Algorithm, folds: int) -> list[TreeArchitecture]:
        shape = TREES
        if self.spec.algorithm != self.name and not self._is_table_within(
            _MOST_COLUMNS, _MOST_CLASSES
        ):
            shape = replace(shape, steps=_FEWER_ROUNDS, total_rate=shape.total_rate / 3)
        return [replace(shape, steps=self.asked_steps or shape.steps)]

    def cost(self, candidate: Candidate) -> float:
        columns = min(self.features.basic_width, _MOST_COLUMNS_IN_A_TREE)
        cells = min(len(self.data), _MOST_ROWS) * columns * max(len(self.data.prior) - 1, 1)
        return 0.3 + cells / _CELLS_AS_COSTLY_AS_AN_MLP

    def settings(
        self, algorithm: Algorithm, architecture: TreeArchitecture, alone: bool
    ) -> list[Setting]:
        sizes: list[Setting] = [{"leaves": 6.0}, {"leaves": 20.0}]
        is_search = find_preset(self.spec.algorithm).is_search and self.spec.algorithm != self.name
        if is_search and len(self.data) > _ROWS_FOR_LARGE_TREES and Need.TIE not in self.provided:
            sizes = sizes[1:]
        if Need.CONSTRAINTS not in algorithm.needs:
            return sizes
        # Beside balancing a light penalty is enough, and trees with the penalty alone never win.
        unaided = [1.0, 3.0, 10.0] if alone or Need.WEIGHTS not in self.provided else []
        weights = [0.2, 1.0] if Need.WEIGHTS in algorithm.needs else unaided
        return [{**size, "kernel": "mean", "penalty": w} for size, w in product(sizes, weights)]

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        [candidate], before = candidates, np.inf
        stops, name = candidate.architecture.stops, candidate.algorithm.name
        rngs = (generator(self.spec.seed, "trees", n, name) for n in range(len(folds)))
        on_round = partial(progress, 1 / len(folds) / stops[-1])
        growing = [
            self._grow(candidate, fold, rng, on_round)
            for fold, rng in zip(folds, rngs, strict=True)
        ]
        for step, *forests in zip(stops, *growing, strict=True):
            yield (result := Result.of(folds, candidate, step, forests))
            if (loss := result.loss(folds)) > (1 - _LEAST_GAIN) * before:
                progress(1 - step / stops[-1])
                return
            before = loss

    def _grow(
        self,
        candidate: Candidate,
        fold: Fold,
        rng: np.random.Generator,
        on_round: Callable[[], None],
    ) -> Iterator[Forest]:
        """It pauses with a forest at each checkpoint."""
        shape, width, train = candidate.architecture, self.features.basic_width, fold.train
        # The final model draws each tree's rows from all of them. A fold needs only a sample.
        used, factors = train.thinned(_MOST_ROWS if len(fold.held_out) else len(train.rows), rng)
        rate = min(shape.total_rate / shape.steps, _FASTEST_RATE)
        parameters = _parameters(candidate.setting, len(used), width, train.outputs)
        parameters |= {"learning_rate": rate, "seed": int(rng.integers(2**31))}
        if Need.TIE in self.provided:
            # A few heavy rows would choose a set of categories, so each is split off by itself.
            parameters["max_cat_to_onehot"] = _MOST_LONE_CATEGORIES
        objective, labels = _objective(candidate, train, used, factors, rate)
        if objective is not None:
            parameters["objective"] = "none"
        dataset = self._binned().subset(train.rows[used].tolist()).construct()
        for field, values in labels.items():
            dataset.set_field(field, values)
        booster = lightgbm().Booster(parameters, dataset)
        # Where no column varies enough to split on, a custom objective would make LightGBM fail.
        can_split = any(map(dataset.feature_num_bin, range(width)))
        for start, stop in pairwise([0, *shape.stops]):
            for _ in range((stop - start) * can_split):
                on_round()
                # It tells of a round with no split, but the next round draws other columns.
                booster.update(fobj=objective)
            text = booster.model_to_string().replace(_ZERO, self._zero)
            yield Forest.of(text, np.arange(width), train.prior)

    def _binned(self) -> Any:
        """All the rows, for every fold and candidate to take its own from. Bins read no label."""
        with _BINNING:
            if self.data not in _BINNED:
                (matrix, width), encoder = self.features, self.data.encoder
                categories = encoder.raw_categories if isinstance(encoder, TableEncoder) else []
                _BINNED[self.data] = (
                    lightgbm()
                    .Dataset(
                        readable(matrix[:, :width]),
                        np.zeros(len(self.data)),
                        categorical_feature=categories,
                        params=_binning(width),
                    )
                    .construct()
                )
            return _BINNED[self.data]

    @cached_property
    def _zero(self) -> str:
        """Where trees part 0 from the rest: past rounding residue, unless values are as small."""
        matrix = self.features.matrix
        sample = (
            matrix.data if sparse.issparse(matrix) else matrix[:: len(matrix) // _MOST_ROWS + 1]
        )
        has_tiny = ((sample != 0) & (abs(sample) < _TINY)).any()
        return _ZERO if has_tiny else _PAST_RESIDUE


def _binning(width: int) -> dict[str, Any]:
    return _FIXED | {"max_bin": _BINS if width <= _MANY_COLUMNS else _FEWER_BINS}


def _parameters(setting: Setting, rows: int, width: int, outputs: int) -> dict[str, Any]:
    # With one column, a tree could learn no interaction.
    columns = max(width / 2, 2)
    return _binning(width) | {
        "force_col_wise" if rows <= _ROWS_IN_CACHE else "force_row_wise": True,
        "objective": {1: "regression", 2: "binary"}.get(outputs, "multiclass"),
        "num_class": outputs if outputs > 2 else 1,
        "num_leaves": int(setting["leaves"]),
        "feature_fraction": min(columns, _MOST_COLUMNS_IN_A_TREE, width) / width,
        "bagging_fraction": min(_MOST_ROWS / rows, 1),
        "bagging_freq": 1,
        "min_data_in_leaf": int(np.clip(rows // 20, 1, 20)),
        # LightGBM's 100 would leave a small table's categories unsplit.
        "min_data_per_group": int(np.clip(rows // 20, 1, 100)),
        # Its own settings overfit a category with hundreds of values.
        "cat_smooth": min(rows / 200, 50),
        "cat_l2": min(rows / 200, 50),
    }


def _objective(
    candidate: Candidate, train: TrainSet, used: Codes, factors: Floats, rate: float
) -> tuple[BoostedObjective | None, dict[str, Floats]]:
    """Our own for a penalty. Otherwise LightGBM's is quicker, and its dataset takes these."""
    how = candidate.algorithm.reweighting
    assert how is not None
    weights, offsets = factors * how.weights(train, used), train.prior + how.offsets(train, used)
    weights /= weights.mean()
    if penalty := float(candidate.setting.get("penalty", 0)):
        constraints = [constraint.take(used) for constraint in train.constraints.values()]
        targets = train.targets[used]
        return BoostedObjective(
            targets, train.outputs, weights, offsets, constraints, penalty, rate
        ), {}
    start = offsets if train.outputs > 2 else offsets @ ([-1, 1] if train.outputs == 2 else [1])
    return None, {"label": train.targets[used], "weight": weights, "init_score": start}
