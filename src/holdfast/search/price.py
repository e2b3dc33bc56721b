"""What a constraint costs. A true one leaves the ranking within an attribute's groups alone.

Within a group the attribute is constant, so a model gains nothing there by leaning on it. If the
constrained model ranks worse even there, it has given up causal features: the graph is wrong.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from holdfast.base.groups import Codes, Floats, group_rows
from holdfast.errors import listing
from holdfast.metrics.classes import Classes
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.metrics.ranking import auc, over_classes
from holdfast.model.model import Price
from holdfast.search.validation import Validation

_CHUNKS = 10
_STANDARD_ERRORS = 2.5


def excessive_price(
    ours: Floats, free: Floats, validation: Validation
) -> tuple[float, float] | None:
    """The ranking of each, from their held-out outputs, if the cost is large and beyond chance."""
    everything = np.arange(len(ours))
    price = _ranking(ours, everything, validation), _ranking(free, everything, validation)
    cost = price[1] - price[0]
    if not cost > validation.policy.fair_price:
        return None
    chunks = group_rows(np.random.default_rng(0).permutation(everything) % _CHUNKS)
    # The jackknife, since a chunk by itself may hold too little of a group.
    rests = [np.delete(everything, chunk) for chunk in chunks]
    costs = [_ranking(free, rest, validation) - _ranking(ours, rest, validation) for rest in rests]
    error = np.std(costs) * (_CHUNKS - 1) ** 0.5
    return price if cost > _STANDARD_ERRORS * error else None


def why_too_dear(price: Price, columns: Sequence[str]) -> str:
    remedy = (
        "So the model does without them, and is not protected against a change in that tie. For "
        "even errors across the groups, use --metric worst-group."
        if price.refused
        else "They are enforced as you asked; --algorithm auto would do without them."
    )
    return (
        f"The data contradict the graph. Within groups of {listing(columns)}, a true constraint "
        f"costs little, but these take the held-out ranking (AUC) from {price.unconstrained:.3f} "
        f"to {price.constrained:.3f}: the causal features seem to differ between the groups. "
        + remedy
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
            figure = over_classes(auc, truth, said, np.ones(len(group)))
            # A group that nearly lacks a class has few pairs to compare.
            figures.append((figure, len(group) - np.bincount(truth).max()))
        else:
            agreement = stats.spearmanr(truth, said).statistic if np.ptp(said) else 0.0
            figures.append(((1 + agreement) / 2, len(group)))
    if not figures:
        return np.nan
    found, weights = zip(*figures, strict=True)
    return float(np.average(found, weights=weights))
