"""The score under shift as a scikit-learn scorer."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from holdfast.api.base import InvariantEstimator
from holdfast.api.reweighting import refuse_unresolved
from holdfast.base.groups import Codes, Floats, rank_of
from holdfast.causal.balancing import plan_balancing
from holdfast.data.coded_rows import Shift
from holdfast.data.weighting import merge_sparse
from holdfast.errors import HoldfastError, listing
from holdfast.metrics.labels import match_labels
from holdfast.metrics.quantity import label_bins, label_numbers
from holdfast.model.attributes import read_guides
from holdfast.model.model import Model
from holdfast.tables.inputs import guide_columns


class ShiftScorer:
    """Accuracy, or minus the RMSE, on held-out rows, reweighted as the estimator's graph dictates.

    Pass it as `scoring=`: a plain score would choose the model that leans on the attribute. It
    finds attributes and the environment as `fit` does, in X or through metadata routing.
    """

    def __call__(
        self, estimator: Any, X: Any, y: Any, attributes: Any = None, env: Any = None
    ) -> float:
        last = estimator
        while isinstance(last, Pipeline):
            last = last[-1]
        if not isinstance(last, InvariantEstimator):
            raise HoldfastError(
                "shift_scorer takes the graph from an InvariantClassifier or InvariantRegressor, "
                f"or from a Pipeline that ends in one, but got a {type(last).__name__}."
            )
        predictions, model, (table, labels, _) = (
            estimator.predict(X),
            last._model,
            last._labelled(X, y),
        )
        columns = guide_columns(model.graph, table, attributes, env)
        if model.target is not None:
            numbers = label_numbers(labels)
            weights = _weights(model, label_bins(numbers, labels.name), columns, numbers)
            return -(float(np.average((predictions - numbers) ** 2, weights=weights)) ** 0.5)
        truth, _ = match_labels(labels, model.classes)
        correct = np.searchsorted(last.classes_, predictions) == truth
        return float(np.average(correct, weights=_weights(model, truth, columns)))

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        for name in ("attributes", "env"):
            request.score.add_request(param=name, alias=True)
        return request

    def __repr__(self) -> str:
        return "shift_scorer"


def _weights(
    model: Model, y: Codes, columns: dict[str, pd.Series], numbers: Floats | None = None
) -> Floats:
    """With none of `fit`'s checks, which a small fold may fail by chance."""
    codes, ranks = read_guides(model.guides, columns)
    if numbers is not None:
        ranks[model.graph.label] = rank_of(numbers)
    codes = merge_sparse(model.graph, {model.graph.label: y, **codes})
    shift = Shift(model.graph, codes, [], plan_balancing(model.graph, codes), ranks)
    refuse_unresolved(shift)
    if not shift.balanced.weights.any():
        raise HoldfastError(f"No scored row has a value for {listing(shift.balance.attributes)}.")
    return shift.balanced.weights


shift_scorer = ShiftScorer()
