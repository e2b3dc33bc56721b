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
    check_row_order,
    has_names,
    nuisance_columns,
    respell,
    side_columns,
)

# Where wrappers keep a fitted estimator. Only a frozen or calibrated one has it under the last.
_WRAPPED = ("best_estimator_", "calibrated_classifiers_", "regressor_", "estimator_", "estimator")


class ShiftScorer:
    """Accuracy, or minus the RMSE, on held-out rows, reweighted as the estimator's graph dictates.

    Unlike `score`, it serves wrappers too, and refuses rows that it cannot reweight. It
    finds attributes, causes and the environment as `fit` does, in X or through metadata routing.

    Examples:
        >>> from sklearn.model_selection import cross_val_score
        >>> from holdfast import InvariantClassifier, load_census, shift_scorer
        >>> rows = load_census()[0][::6]
        >>> model = InvariantClassifier({"sex": "selected"}, trials=1)
        >>> len(cross_val_score(model, rows, rows["income"], scoring=shift_scorer, cv=2))
        2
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
        check_row_order(X=X, y=y, attributes=attributes, env=env)
        kept = np.flatnonzero(own := last._weights(table, labels, sample_weight))
        truth, predicted = model.label_kind.read(labels.iloc[kept])[0], np.asarray(predicted)[kept]
        weights = shift_weights(model, truth, table, attributes, env, own, must=True)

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


def shift_weights(
    model: Model,
    truth: np.ndarray,
    table: Table,
    attributes: Any,
    env: Any,
    own: Floats,
    must: bool,
) -> Floats:
    """For the rows whose `own` weight is not 0, which `truth` is of.

    Unless it `must` reweight, it does as much as the columns and the graph allow. It
    makes none of `fit`'s checks, which a small fold may fail by chance.
    """
    graph, kept = model.graph, np.flatnonzero(own)
    beside = side_columns(attributes, graph, len(own), model.causes)
    inside = respell(table, [*graph.nuisances, *model.causes]) if has_names(table) else ()
    given = {*beside, *inside, *([graph.env] if env is not None else [])}
    causes = model.causes
    if absent := [name for name in causes if name not in given]:
        if must:
            warn(f"The scored rows have no column {listing(absent)}, so causes are not evened out.")
        causes, beside = [], {name: beside[name] for name in beside if name not in causes}
    if not must and not (given.intersection(graph.attributes) or causes):
        return own[kept]
    if not must:
        # A column that is absent is taken to have one value, which leaves nothing to untie.
        beside |= {name: np.zeros(len(own)) for name in graph.nuisances if name not in given}

    columns = nuisance_columns(graph, table, beside, env, causes)
    columns = {name: column.iloc[kept] for name, column in columns.items()}
    present = read_causes({name: columns[name] for name in causes}) if causes else None
    values = {nuisance.name: nuisance.read(columns[nuisance.name]) for nuisance in model.nuisances}
    rows = CodedRows.fit(
        Metadata(graph, [], model.label_kind, truth, values, present, weights=own[kept])
    )
    if must:
        refuse_unresolved(rows)
    if rows.for_scoring.weights.any():
        return rows.row_weights * rows.for_scoring.weights
    if must:
        raise HoldfastError(f"No scored row has a value for {listing(rows.plan.attributes)}.")
    return own[kept]


shift_scorer = ShiftScorer()
