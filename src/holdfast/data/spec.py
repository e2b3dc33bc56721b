"""Everything that the user says about one fit, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from holdfast.causal.graph import CausalGraph
from holdfast.errors import HoldfastError, listing
from holdfast.metrics.goal import Goal
from holdfast.metrics.labels import Classes, Quantity
from holdfast.tables.inputs import require


@dataclass(frozen=True)
class Roles:
    text: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    # Columns to take as they are. Only these are features though they are declared or suspect, and
    # new rows share their values or their period.
    keep: tuple[str, ...] = ()
    # Columns that say which causes a row has. They too are features only if they are kept.
    causes: tuple[str, ...] = ()
    # Columns of paths.
    image: tuple[str, ...] = ()
    # Whom and when a row is from. They too are features only if they are kept.
    subject: str | None = None
    time: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.text, *self.image, *self.drop, *self.keep, *self.origins)

    @property
    def origins(self) -> tuple[str, ...]:
        return tuple(name for name in (self.subject, self.time) if name is not None)

    def features(self, table: pd.DataFrame, graph: CausalGraph) -> list[str]:
        for option in ("text", "image", "drop", "keep"):
            named = [name for name in getattr(self, option) if name != graph.label]
            require(table, named, f"is named as {option}")
        if both := [name for name in self.text if name in self.image]:
            raise HoldfastError(f"{listing(both)} is named as text and as image. Give it one role.")
        declared = {*graph.nuisances, *self.causes, *self.origins}

        left_out = {*self.drop, *declared} - (set(self.keep) - set(self.drop))
        if clash := [name for name in (*self.text, *self.image) if name in left_out]:
            raise HoldfastError(
                f"{listing(clash)} is named as a feature, but is also dropped or is an attribute, "
                "a cause, the subject or the time. Give it one role."
            )
        features = [name for name in table.columns if name not in left_out]
        if not features:
            raise HoldfastError(
                "No column is left as a feature: each is the label, an attribute, a cause, the "
                "environment, the subject, the time or dropped."
            )
        return features


@dataclass(frozen=True, kw_only=True)
class Spec:
    graph: CausalGraph
    roles: Roles = field(default_factory=Roles)
    label_kind: type[Classes | Quantity] = Classes
    goal: Goal = field(default_factory=Goal)
    algorithm: str = "auto"
    # The kinds of some columns, in place of those that their values suggest.
    types: Mapping[str, str] = field(default_factory=dict)
    # An attribute for an algorithm to compare across, in place of the environment.
    domain: str | None = None
    trials: int | None = None
    steps: int | None = None
    seed: int = 0
    device: str = "auto"
    # As joblib's n_jobs. None is every core.
    workers: int | None = None
    verbose: bool | None = None
    # Names or folders of pretrained models.
    encoders: tuple[str, ...] = ()
    finetune: bool = False
    # The user's own scikit-learn estimator, or network.
    estimator: Any = None
    module: object = None
    # For that, or for fine-tuning.
    learning_rate: float | None = None
    batch_size: int | None = None

    @property
    def end_to_end(self) -> bool:
        return self.finetune or self.module is not None
