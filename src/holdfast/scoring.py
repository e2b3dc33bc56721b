"""Accuracy under shift as a scikit-learn scorer."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from holdfast.causal.balancing import plan_balance
from holdfast.data.labels import as_labels, match_labels
from holdfast.data.tables import as_table, guide_columns
from holdfast.errors import HoldfastError, listing
from holdfast.estimator import InvariantClassifier


class ShiftScorer:
    """Accuracy on held-out rows, reweighted as the classifier's graph dictates.

    Pass it as `scoring=`: plain accuracy would choose the model that leans on the attribute. It
    finds attributes and the environment as `fit` does, in X or through metadata routing.
    """

    def __call__(
        self, estimator: Any, X: Any, y: Any, attributes: Any = None, env: Any = None
    ) -> float:
        classifier = estimator
        while isinstance(classifier, Pipeline):
            classifier = classifier[-1]
        if not isinstance(classifier, InvariantClassifier):
            raise HoldfastError(
                "shift_scorer takes the graph from an InvariantClassifier, or from a Pipeline "
                f"that ends in one, but got a {type(classifier).__name__}."
            )
        predictions = estimator.predict(X)
        model = classifier._stored.model
        truth, _ = match_labels(as_labels(y, len(predictions)), model.classes)
        correct = np.searchsorted(classifier.classes_, predictions) == truth
        columns = guide_columns(model.graph, as_table(X), attributes, env)
        codes = {guide.name: guide.encode(columns[guide.name])[0] for guide in model.guides}
        codes[model.graph.label] = truth
        plan = plan_balance(model.graph, codes)
        if plan.unresolved:
            raise HoldfastError(
                f"No weighting removes the label's tie to {listing(plan.unresolved)}, so accuracy "
                "under shift cannot be scored. Let the classifier's own search choose."
            )
        weights = plan.weights(codes) if plan.attributes else np.ones(len(correct))
        if not weights.any():
            raise HoldfastError(f"No scored row has a value for {listing(plan.attributes)}.")
        return float(np.average(correct, weights=weights))

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        for name in ("attributes", "env"):
            request.score.add_request(param=name, alias=True)
        return request

    def __repr__(self) -> str:
        return "shift_scorer"


shift_scorer = ShiftScorer()
