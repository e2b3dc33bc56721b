"""The regressor."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from holdfast.api.base import InvariantEstimator, PathLike
from holdfast.metrics.quantity import Quantity
from holdfast.metrics.results import RegressionEvaluation
from holdfast.model.storage import Stored
from holdfast.tables.inputs import Names


class InvariantRegressor(RegressorMixin, InvariantEstimator):
    """A regressor that keeps working when nuisance attributes shift.

    It takes the arguments of `InvariantClassifier`, but for `causes`, `positive`, `miss_cost` and
    the algorithms that need classes. `metric` is "rmse" (the default) or "mae".

    Attributes:
        constraints_: The derived constraints, each with `attribute` and `given`.
        chosen_: The ensemble that the search chose.
        shift_rmse_: The estimated root mean squared error under shift, or None where none is valid.
        shift_rmse_interval_: Its 90% interval, or None.
        estimates_: By metric, the `value` under shift with the `low` and `high` of its interval.
    """

    _label_kind = Quantity

    def predict(self, X: Any) -> np.ndarray:
        return self._predictions(X).decisions

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Names = None,
        attributes: Any = None,
        sample_weight: Any = None,
        against: Any = None,
        report: PathLike | None = None,
    ) -> RegressionEvaluation:
        """The error overall and in each group, beside that of the baselines.

        A group is a third of the training labels, with one value of each column in
        `by`, which defaults to the attributes. Where X lacks those, pass them as `attributes`.
        `sample_weight` is as in `fit`.
        `against` holds another model's predictions for these rows, to compare with.
        `report` names an HTML file to write.
        """
        return self._evaluate(X, y, by, None, attributes, sample_weight, against, report)

    def _adopt(self, stored: Stored) -> Self:
        estimate = stored.model.outcome.chosen.estimate
        self.shift_rmse_, self.shift_rmse_interval_ = estimate.value, estimate.interval
        return super()._adopt(stored)
