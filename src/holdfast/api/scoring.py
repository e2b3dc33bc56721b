"""The score under shift as a scikit-learn scorer."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from holdfast.api.base import InvariantEstimator
from holdfast.api.reweighting import refuse_unresolved
from holdfast.base.groups import Floats
from holdfast.data.causes import read_causes
from holdfast.data.coded_rows import CodedRows
from holdfast.data.metadata import Metadata
from holdfast.errors import HoldfastError, listing, warn
from holdfast.metrics.labels import Classes, Predictions
from holdfast.model.model import Model
from holdfast.tables.inputs import (
    Table,
    has_names,
    nuisance_columns,
    respell,
    side_columns,
    warn_of_row_order,
)
from holdfast.tables.labelled import read_weights

# Where wrappers keep a fitted estimator. Only a frozen or calibrated one has it under the last.
_WRAPPED = ("best_estimator_", "calibrated_classifiers_", "regressor_", "estimator_", "estimator")


class ShiftScorer:
    """Accuracy, or minus the RMSE, on held-out rows, reweighted as the estimator's graph dictates.

    Pass it as `scoring=`: a plain score would choose the model that leans on the attribute. It
    finds attributes, causes and the environment as `fit` does, in X or through metadata routing.
    """

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        attributes: Any = None,
        env: Any = None,
        sample_weight: Any = None,
    ) -> float:
        if not isinstance(last := _innermost(estimator), InvariantEstimator):
            raise HoldfastError(
                "shift_scorer takes the graph from an InvariantClassifier or InvariantRegressor, "
                f"or a pipeline, search or calibrator around one, but got a {type(last).__name__}."
            )
        predicted, model = estimator.predict(X), last._model
        table, labels, _ = last._labelled(X, y)
        warn_of_row_order(X=X, y=y, attributes=attributes, env=env)
        truth, _ = model.label_kind.read(labels)
        weights = _weights(
            model, truth, table, attributes, env, read_weights(sample_weight, table)[0]
        )
        if isinstance(model.label_kind, Classes):
            predicted = np.searchsorted(model.label_kind.array, predicted)
        return model.metric.merit(model.metric(truth, Predictions.of_decisions(predicted), weights))

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        for name in ("attributes", "env", "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request

    def __repr__(self) -> str:
        return "shift_scorer"


def _innermost(estimator: Any) -> Any:
    """The fitted model within scikit-learn's wrappers. Of several, all have the same graph."""
    if isinstance(estimator, Pipeline):
        return _innermost(estimator[-1])
    # A wrapper may pass on the attributes of what it wraps, so only its own are looked at.
    own = {} if isinstance(estimator, InvariantEstimator) else getattr(estimator, "__dict__", {})
    inner = next((own[name] for name in _WRAPPED if own.get(name) is not None), None)
    return (
        estimator if inner is None else _innermost(inner[0] if isinstance(inner, list) else inner)
    )


def _weights(
    model: Model, truth: np.ndarray, table: Table, attributes: Any, env: Any, own: Floats | None
) -> Floats:
    """With none of `fit`'s checks, which a small fold may fail by chance."""
    beside = side_columns(attributes, model.graph, len(truth), model.causes)
    inside = respell(table, model.causes) if has_names(table) else ()
    causes = model.causes
    if absent := [name for name in causes if name not in beside and name not in inside]:
        warn(f"The scored rows have no column {listing(absent)}, so causes are not evened out.")
        causes, attributes = [], {name: beside[name] for name in beside if name not in causes}
    columns = nuisance_columns(model.graph, table, attributes, env, causes)
    present = read_causes({name: columns[name] for name in causes}) if causes else None
    nuisances = {
        nuisance.name: nuisance.read(columns[nuisance.name]) for nuisance in model.nuisances
    }
    metadata = Metadata(model.graph, [], model.label_kind, truth, nuisances, present, weights=own)
    kept, weights = (
        np.arange(len(truth)) if own is None else np.flatnonzero(own),
        np.zeros(len(truth)),
    )
    rows = CodedRows.fit(metadata.take(kept))
    refuse_unresolved(rows)
    if not rows.for_scoring.weights.any():
        raise HoldfastError(f"No scored row has a value for {listing(rows.plan.attributes)}.")
    weights[kept] = rows.row_weights * rows.for_scoring.weights
    return weights


shift_scorer = ShiftScorer()
