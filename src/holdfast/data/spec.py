"""Everything that the user says about one fit, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from holdfast.causal.graph import CausalGraph
from holdfast.data.roles import Roles
from holdfast.metrics.classes import Classes
from holdfast.metrics.goal import Goal
from holdfast.metrics.quantity import Quantity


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
