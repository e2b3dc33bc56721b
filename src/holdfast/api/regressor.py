"""The regressor."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin

from holdfast.api.base import InvariantEstimator, PathLike
from holdfast.data.roles import Names
from holdfast.metrics.errors import RegressionEvaluation
from holdfast.model import summary
from holdfast.model.storage import Stored


class InvariantRegressor(RegressorMixin, InvariantEstimator):
    """A regressor that keeps working when nuisance attributes shift. It minimises squared error.

    It takes the arguments of `InvariantClassifier`, but for `causes` and the rival algorithms.

    Attributes:
        constraints_: The derived constraints, each with `attribute` and `given`.
        chosen_: The ensemble that the search chose.
        shift_rmse_: The estimated root mean squared error under shift, or None where none is valid.
        shift_rmse_interval_: Its 90% interval, or None.
    """

    _regression: ClassVar = True

    def predict(self, X: Any) -> np.ndarray:
        target = self._model.target
        assert target is not None
        return target.restore(self._outputs(X))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        by: Names = None,
        attributes: Any = None,
        report: PathLike | None = None,
    ) -> RegressionEvaluation:
        """The error overall and in each group, beside that of the baselines.

        A group is a third of the training labels, with one value of each column in
        `by`, which defaults to the attributes. Where X lacks those, pass them as `attributes`.
        `report` names an HTML file to write.
        """
        return self._evaluate(X, y, by, None, attributes, report)

    def _adopt(self, stored: Stored) -> Self:
        found = summary.as_json(stored.model)
        self.shift_rmse_, self.shift_rmse_interval_ = (
            found["shift_rmse"],
            found["shift_rmse_interval"],
        )
        return super()._adopt(stored)
