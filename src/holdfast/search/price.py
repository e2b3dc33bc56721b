"""What a constraint costs. A true one leaves the ranking within an attribute's groups alone.

Within a group the attribute is constant, so a model gains nothing there by leaning on it. If the
constrained model ranks worse even there, it has given up causal features: the graph is wrong.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from holdfast.base.groups import Codes, Floats, group_rows
from holdfast.errors import listing
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.labels import Classes
from holdfast.metrics.metric import auc, over_classes
from holdfast.model.model import Price
from holdfast.search.validation import Validation

_CHUNKS = 10
_MOST_GROUPS = 6
_STANDARD_ERRORS, _STANDARD_ERRORS_IN_A_GROUP = 2.5, 3.5


def excessive_price(
    ours: Floats, free: Floats, validation: Validation
) -> tuple[float, float] | None:
    """The ranking of each, from their held-out outputs, where the cost is large and beyond chance.

    That is over all groups, or else in one of the largest, since the mean hides a minority's cost.
    """
    groups = sorted(group_rows(validation.attributes), key=len, reverse=True)[:_MOST_GROUPS]
    scopes = [(np.arange(len(ours)), _STANDARD_ERRORS)]
    scopes += [(rows, _STANDARD_ERRORS_IN_A_GROUP) for rows in groups]
    prices = (_price(ours, free, rows, errors, validation) for rows, errors in scopes)
    return next(filter(None, prices), None)


def _price(
    ours: Floats, free: Floats, rows: Codes, standard_errors: float, validation: Validation
) -> tuple[float, float] | None:
    price = _ranking(ours, rows, validation), _ranking(free, rows, validation)
    cost = price[1] - price[0]
    if not cost > validation.policy.fair_price:
        return None
    chunks = group_rows(np.random.default_rng(0).permutation(len(rows)) % _CHUNKS)
    # The jackknife, since a chunk by itself may hold too little of a group.
    rests = [np.delete(rows, chunk) for chunk in chunks]
    costs = [_ranking(free, rest, validation) - _ranking(ours, rest, validation) for rest in rests]
    error = np.std(costs) * (_CHUNKS - 1) ** 0.5
    return price if cost > standard_errors * error else None


def why_too_costly(price: Price, columns: Sequence[str]) -> str:
    remedy = (
        "So the model does without them, and is not protected against a change in that "
        "correlation. For even errors across the groups, use --metric worst-group. If they are "
        "who recorded the label, make the shift type rater."
        if price.refused
        else "They are enforced as you asked; --algorithm auto would do without them."
    )
    return (
        f"The data contradict the graph. Within groups of {listing(columns)}, a true constraint "
        f"costs little, but in all or one of them these take the held-out ranking (AUC) from "
        f"{price.unconstrained:.3f} to {price.constrained:.3f}: the causal features seem to differ "
        "between the groups. " + remedy
    )


def _ranking(outputs: Floats, used: Codes, validation: Validation) -> float:
    """AUC, or for a number its rank correlation on that scale, as the mean over groups' rows."""
    kind, figures = validation.label_kind, []
    # Without the folds' own priors, which differ and would shuffle their rows.
    scores = kind.link(outputs - validation.priors + validation.priors.mean(axis=0))
    for group in group_rows(validation.attributes[used]):
        truth, said = validation.label[used[group]], scores[used[group]]
        if len(group) < ENOUGH_FOR_A_GROUP or truth.min() == truth.max():
            continue
        if isinstance(kind, Classes):
            figure = over_classes(auc, truth, said, validation.rows.row_weights[used[group]])
            # A group that nearly lacks a class has few pairs to compare.
            figures.append((figure, len(group) - np.bincount(truth).max()))
        else:
            agreement = stats.spearmanr(truth, said).statistic if np.ptp(said) else 0.0
            figures.append(((1 + agreement) / 2, len(group)))
    if not figures:
        return np.nan
    found, weights = zip(*figures, strict=True)
    return float(np.average(found, weights=weights))
