"""An algorithm is a record of parts. The training loop calls them, and nothing reads its name."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from holdfast.algorithms.batches import Sampler, plain
from holdfast.algorithms.needs import Need
from holdfast.algorithms.space import Setting, Space, draw_setting
from holdfast.base.groups import Codes, Floats
from holdfast.data.data import TrainSet
from holdfast.features.views import Matrix

if TYPE_CHECKING:
    from holdfast.algorithms.stack import Network, Objective, Stack
    from holdfast.algorithms.updates import Update


def deferred(reference: str) -> Callable[..., Any]:
    """A part that needs torch, as module:name. So a fit that trains no network never imports it."""
    module, name = reference.split(":")
    return lambda *a, **kw: getattr(import_module(f"{__package__}.{module}"), name)(*a, **kw)


class GridContext(NamedTuple):
    """What the choice of an algorithm's hyperparameters may depend on."""

    # The model's own, the most useful first.
    base: Sequence[Setting]
    has_hidden_layer: bool
    provided: Need
    # Whether the user asked for this algorithm by itself, so that it has all the budget.
    alone: bool
    # For a random search.
    seed: int
    draws: int


class Reweighting(NamedTuple):
    """A loss that is plain but for row weights and offsets, which any learner can take."""

    weight_power: float = 0.0
    offset_share: float = 0.0
    # As a share of the time that the training rows span.
    half_life: float = math.inf

    def weights(self, train: TrainSet, rows: Codes) -> Floats:
        recency = 0.5 ** (train.age[rows] / self.half_life)
        return train.row_weights[rows] * train.weights[rows] ** self.weight_power * recency

    def offsets(self, train: TrainSet, rows: Codes) -> Floats:
        """[rows, outputs]."""
        if train.offsets is None or not self.offset_share:
            return np.zeros((len(rows), train.outputs))
        return self.offset_share * train.offsets[rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class Algorithm:
    # The table of presets gives it.
    name: str = ""
    needs: Need = Need.NOTHING

    batches: Sampler = plain
    # With `batches`: what the network sees in place of those rows' own inputs.
    inputs: Callable[["Stack", Codes], Matrix] | None = None
    objective: Callable[["Stack"], "Objective"] = field(default=deferred("stack:cross_entropy"))
    update: Callable[["Stack", "Network"], "Update"] = field(default=deferred("updates:Adam"))
    # Changes the network after the last step, which is then the only checkpoint.
    finish: Callable[["Stack", "Network"], None] | None = None
    # Whether the last hidden layer ends in tanh.
    bounded: bool = False
    # The same algorithm for a learner without batches, beside the penalty of any constraints.
    reweighting: Reweighting | None = None

    # For a random search. `fit` prefers a `grid`, where there is one.
    space: Space = field(default_factory=dict)
    grid: Callable[[GridContext], Iterable[Setting]] | None = None

    @property
    def is_drawn(self) -> bool:
        return self.grid is None and bool(self.space)

    def settings(self, context: GridContext) -> list[Setting]:
        """Those for `fit` to try, the most useful first."""
        if not self.is_drawn:
            return list(context.base if self.grid is None else self.grid(context))
        # Shared hyperparameters keep their defaults, so that all the draws train as one stack.
        varied = {name: values for name, values in self.space.items() if not values.shared}
        first = {**context.base[0], **draw_setting(self.space, context.seed, 0)}
        drawn = (first | draw_setting(varied, context.seed, n) for n in range(context.draws))
        return list({tuple(setting.values()): setting for setting in drawn}.values())
