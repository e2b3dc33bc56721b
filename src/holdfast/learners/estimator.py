"""The learner of a user's scikit-learn estimator. It gets balancing and recency as row weights."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from holdfast.algorithms.algorithm import Algorithm
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Setting
from holdfast.base.groups import Floats, resampled
from holdfast.base.progress import Progress
from holdfast.base.seeds import generator
from holdfast.errors import HoldfastError, listing
from holdfast.features.category_column import CategoryColumn
from holdfast.features.columns import PlainColumn
from holdfast.features.date_column import DateColumn
from holdfast.features.encoding import TableEncoder
from holdfast.features.views import View, Views
from holdfast.learners.learner import Architecture, Candidate, Fold, Learner, Result
from holdfast.metrics.labels import Classes, LabelKind
from holdfast.model.estimator import EstimatorTable, FittedEstimator
from holdfast.model.predictors import Exponential, Forest, Predictor, Rescaled, lightgbm

# LightGBM refuses these in a column's name.
_JSON_MARKS = re.compile(r'[",:\[\]{}]')
# Its options under which a leaf is no plain constant, or a blank no plain NaN.
_UNUSUAL_TREES = ("is_linear=1", "\naverage_output", "[zero_as_missing: 1]")
_ROWS_COMPARED = 200


class EstimatorLearner(Learner):
    name = "estimator"
    view: ClassVar[View] = "raw"
    is_exclusive = True

    @classmethod
    def supports(cls, algorithm: Algorithm, label_kind: type[LabelKind]) -> bool:
        beyond_weights = algorithm.needs & (Need.OFFSETS | Need.CONSTRAINTS)
        return algorithm.reweighting is not None and not beyond_weights

    def suits_data(self) -> bool:
        return self.spec.estimator is not None

    def architectures(self, algorithm: Algorithm, folds: int) -> list[Architecture]:
        return [Architecture(name=type(self.spec.estimator).__name__, steps=1)]

    def settings(self, algorithm: Algorithm, architecture: Any, alone: bool) -> list[Setting]:
        return [{}]

    def train(
        self, candidates: Sequence[Candidate], folds: Sequence[Fold], progress: Progress
    ) -> Iterator[Result]:
        [candidate], predictors = candidates, []
        how = candidate.algorithm.reweighting
        assert how is not None
        for fold in folds:
            weights = how.weights(fold.train, np.arange(len(fold.train.rows)))
            predictor = self._as_trees(self._fitted(fold, weights / weights.mean()))
            if not isinstance(kind := fold.train.label_kind, Classes):
                predictor = Rescaled(predictor, 1 / kind.spread, -kind.centre / kind.spread)
            predictors.append(predictor)
            progress(1 / len(folds))
        yield Result.of(folds, candidate, 1, predictors)

    @cached_property
    def _is_lightgbm(self) -> bool:
        return isinstance(self.spec.estimator, lightgbm().LGBMModel)

    @cached_property
    def _tables(self) -> list[EstimatorTable]:
        """The table as it is, and then for an estimator that takes only numbers."""
        encoder, (matrix, width) = self.data.encoder, self.features
        if not isinstance(encoder, TableEncoder):
            return [EstimatorTable(np.arange(width), [], {})]
        order = np.argsort(self.data.inputs.columns.get_indexer(encoder.names))
        columns, places = (
            [own[n] for n in order] for own in (encoder.columns, encoder.plan.places["raw"])
        )
        if not all(isinstance(column, PlainColumn) for column in columns):
            return [EstimatorTable(np.concatenate(places), [], {})]
        names = [_JSON_MARKS.sub("_", c.name) if self._is_lightgbm else c.name for c in columns]
        if len({name.replace(" ", "_") for name in names}) < len(names) and self._is_lightgbm:
            names = [f"{name}_{number}" for number, name in enumerate(names)]
        pairs = [*zip(names, columns, strict=True)]
        categories = {name: c.values for name, c in pairs if isinstance(c, CategoryColumn)}
        # A date is its time alone, so that each column is one feature.
        dates = [(name, c.parts[0]) for name, c in pairs if isinstance(c, DateColumn)]
        times = {name: (t.centre, t.scale or 1.0) for name, t in dates if not self._is_lightgbm}
        table = EstimatorTable(np.array([own[0] for own in places]), names, categories, None, times)
        medians = pd.DataFrame(matrix[:, table.columns]).median().fillna(0)
        return [table, replace(table, fillings=medians.tolist())]

    def _fitted(self, fold: Fold, weights: Floats) -> FittedEstimator:
        rows, rng, failures = fold.train.rows, generator(self.spec.seed, self.name), []
        option, options = _weight_option(self.spec.estimator), {}
        if np.ptp(weights) and option:
            options[option] = weights
        elif np.ptp(weights):
            order = rng.permutation(len(rows))
            rows = rows[order[resampled(weights[order], len(rows), rng)]]
        y, has_class = self.data.metadata.label[rows], []
        if isinstance(kind := self.data.label_kind, Classes):
            y, has_class = kind.array[y], np.isin(range(len(kind.labels)), y).tolist()
        for table in self._tables:
            found = FittedEstimator(self._new_estimator(), table, has_class)
            try:
                found.estimator.fit(table.of(self.features.matrix[rows]), y, **options)
                if len(fold.held_out):
                    found.outputs_of(table.of(self.features.matrix[fold.held_out]))
                return found
            # No tag tells whether an estimator takes categories, and each has errors of its own.
            except Exception as error:
                failures.append(error)
        reasons = dict.fromkeys(f"{type(e).__name__}: {str(e).strip()[:300]}" for e in failures)
        raise HoldfastError(
            f"The estimator failed on the columns {listing(table.names) or 'of a matrix'}. "
            + " With missing values filled and categories one-hot: ".join(reasons)
        ) from failures[0]

    def _new_estimator(self) -> Any:
        """Seeded where the user left that open, and LightGBM quiet."""
        estimator = clone(self.spec.estimator)
        given = estimator.get_params()
        unseeded = [n for n in given if n.split("__")[-1] == "random_state" and given[n] is None]
        is_loud = self._is_lightgbm and not given.keys() & {"verbose", "verbosity"}
        quiet = {"verbosity": -1} if is_loud else {}
        return estimator.set_params(**dict.fromkeys(unseeded, self.spec.seed % 2**31), **quiet)

    def _as_trees(self, fitted: FittedEstimator) -> Predictor:
        """LightGBM's as our own are, wherever that gives the same outputs."""
        if not self._is_lightgbm or not all(fitted.has_class):
            return fitted
        text, outputs = fitted.estimator.booster_.model_to_string(), len(self.data.prior)
        if any(option in text for option in _UNUSUAL_TREES) or fitted.table.fillings:
            return fitted
        forest = Forest.of(text, fitted.table.columns, np.zeros(outputs))
        rows = Views.of(self.features.matrix[:: len(self.data) // _ROWS_COMPARED + 1])
        scores = partial(softmax, axis=1) if outputs > 1 else np.asarray
        for trees in (forest, Exponential(forest)):
            with np.errstate(over="ignore"):
                ours, theirs = (scores(model.outputs(rows)) for model in (trees, fitted))
            # A category that training saw once is a blank to the one, and unseen to the other.
            if np.isclose(ours, theirs, atol=1e-4 * (outputs > 1)).mean() > 0.9:
                return trees
        return fitted


def _weight_option(estimator: Any) -> str | None:
    """The argument of `fit` that takes row weights, if there is one."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return (inner := _weight_option(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
