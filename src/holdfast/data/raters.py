"""Taking the raters' strictness out of the label, so that it is what an average rater records.

A strict rater adds a constant to the log-odds, or to a number. It is fitted together with the
features, since a rater with many positives may only have had the harder cases.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

from holdfast.base.groups import MISSING, Floats, as_logits
from holdfast.data.data import Data
from holdfast.data.metadata import Metadata
from holdfast.errors import HoldfastError
from holdfast.metrics.labels import Quantity
from holdfast.monitoring.cells import mean_and_variance

# The prior standard deviations of what all the features add to an output, and of what a rater does.
_OF_FEATURES, _OF_A_RATER = 4.0, 1.5
_MOST_LOG_WEIGHT = 3.0


def as_by_an_average_rater(data: Data, raters: tuple[str, ...]) -> Metadata:
    """Classes get row weights, and numbers are moved."""
    if data.spec.end_to_end:
        raise HoldfastError(
            "A rater's strictness is measured beside fixed features, so not with a module or "
            f"--finetune. Declare {raters[0]!r} as selected."
        )
    metadata, features = data.metadata, data.views["scaled"].matrix
    features = features * (_OF_FEATURES / max(mean_and_variance(features)[1].sum(), 1e-9) ** 0.5)
    # A blank is a rater of its own.
    codes = (metadata.coded[0][name] - MISSING for name in raters)
    who = sparse.hstack(
        [_OF_A_RATER * sparse.eye_array(own.max() + 1).tocsr()[own] for own in codes]
    )
    both = sparse.hstack([sparse.csr_array(features), who], "csr")
    kind, y, weights = metadata.label_kind, metadata.label, metadata.row_weights

    def strictness(coefficients: Floats) -> Floats:
        found = who @ coefficients.T[-who.shape[1] :]
        return found - np.average(found, axis=0, weights=weights)

    if isinstance(kind, Quantity):
        numbers = y - strictness(Ridge().fit(both, y, weights).coef_)
        return replace(metadata, label=numbers, label_kind=kind.refit(numbers, weights))
    model = LogisticRegression(max_iter=500, tol=1e-3).fit(both, y, weights)
    recorded, added = (
        as_logits(own.squeeze(), len(kind.labels))
        for own in (model.decision_function(both), strictness(model.coef_))
    )
    logs = log_softmax(recorded - added, axis=1) - log_softmax(recorded, axis=1)
    factors = np.exp(logs[np.arange(len(y)), y].clip(-_MOST_LOG_WEIGHT, _MOST_LOG_WEIGHT))
    return replace(metadata, weights=weights * factors)
