"""How held-out rows are weighted or altered to stand in for new ones, as the graph dictates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from holdfast.base.groups import Cells, Codes, Floats, sizes
from holdfast.base.seeds import generator
from holdfast.data.data import Data
from holdfast.data.masking import VALIDATION_STRENGTH
from holdfast.features.views import Views
from holdfast.metrics.goal import WORST_GROUP
from holdfast.metrics.intervals import ENOUGH_FOR_A_GROUP
from holdfast.model.model import Method


@dataclass(frozen=True)
class ScoredRows:
    """Rows with all that a criterion needs of them."""

    # The label's targets.
    targets: np.ndarray
    # Those under which the rows stand in for shifted ones, and the rows' own.
    weights: Floats
    row_weights: Floats
    # Cells whose losses should be alike within a stratum.
    balanced: Cells | None = None
    # Constraints that the predictions must meet, for want of weights that would test them.
    watched: tuple[Cells, ...] = ()
    # Where the aim is the worst group: a class with one value of each attribute.
    groups: Codes | None = None
    # The held-out sites or periods, each of which is judged by itself.
    sites: Codes | None = None

    @property
    def unshifted(self) -> "ScoredRows":
        return replace(self, weights=self.row_weights, balanced=None, watched=())

    def take(self, rows: Codes) -> "ScoredRows":
        arrays = {
            name: own[rows] for name, own in vars(self).items() if isinstance(own, np.ndarray)
        }
        balanced = None if self.balanced is None else self.balanced.take(rows)
        watched = tuple(cells.take(rows) for cells in self.watched)
        return replace(self, **arrays, balanced=balanced, watched=watched)


@dataclass(frozen=True)
class Weighting:
    """How any of the training rows would be scored, were they held out."""

    rows: ScoredRows
    method: Method = "ordinary"
    # The columns that are reweighted, permuted or beyond help.
    columns: tuple[str, ...] = ()
    # The share of the balanced distribution that lies in cells with data.
    coverage: float = 1.0
    # The features with confounded attribute columns permuted, and with parts of each row hidden.
    permuted: Views | None = None
    masked: Views | None = None
    # Under the method "heuristic", what is left if the data refute the hidden confounder.
    otherwise: "Weighting | None" = None


def plan_weighting(data: Data, masked: bool = False) -> Weighting:
    coded, plan = data.coded, data.coded.plan
    targets, own = data.label_kind.targets(data.metadata.label), coded.row_weights
    rows = ScoredRows(targets, own * coded.for_scoring.weights, own)
    if data.spec.goal.metric == WORST_GROUP:
        rows = replace(rows, groups=_large_groups(data))
    weighting = Weighting(rows)
    if plan.attributes:
        rows, coverage = replace(rows, balanced=plan.cells(coded.codes)), plan.coverage(coded.codes)
        weighting = Weighting(rows, "reweighted", plan.attributes, coverage)
    elif coded.causes is not None:
        rows = replace(rows, balanced=Cells.of(coded.causes, [coded.y]))
        weighting = Weighting(rows, "reweighted")
    if plan.unresolved:
        watched = tuple(coded.cells[name] for name in plan.unresolved if name in coded.cells)
        weighting = _confounded(data, replace(weighting, rows=replace(rows, watched=watched)))
    return with_masks(data, weighting) if masked else weighting


def with_masks(data: Data, weighting: Weighting) -> Weighting:
    rng, shifted = generator(data.spec.seed, "masks"), weighting.permuted or data.views
    masks = data.fit_masks(np.arange(len(data)), data.coded.y, rng)
    hidden = masks.hide(shifted["scaled"].matrix, VALIDATION_STRENGTH, rng)
    return replace(weighting, masked=Views.of(hidden))


def _large_groups(data: Data) -> Codes:
    """Chance would make a tiny group the worst, so those of a class are taken together."""
    graph, y = data.spec.graph, data.coded.y
    group = data.coded.groups(graph.attributes or graph.nuisances)
    group = np.where(sizes(group) < ENOUGH_FOR_A_GROUP, group.max() + 1 + y, group)
    # What is still too small joins the largest group of its class.
    largest = pd.Series(group).groupby(y).agg(lambda codes: codes.mode().iloc[0]).to_numpy()
    return np.where(sizes(group) < ENOUGH_FOR_A_GROUP, largest[y], group)


def _confounded(data: Data, weighting: Weighting) -> Weighting:
    """No weights break a hidden confounder's tie. Permuting does, if the attribute is a feature."""
    names = data.coded.plan.unresolved
    if data.spec.end_to_end or not set(names) <= set(data.encoder.names):
        return replace(weighting, method="heuristic", columns=names, otherwise=weighting)
    donors = data.coded.permutation(generator(data.spec.seed, "permutation"))
    swapped = data.inputs.assign(**{name: data.inputs[name].array[donors] for name in names})
    columns = (*weighting.columns, *names)
    return replace(weighting, method="permuted", columns=columns, permuted=data.views_of(swapped))
