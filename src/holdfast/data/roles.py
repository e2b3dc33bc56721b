"""Which columns are features."""

from dataclasses import dataclass

import pandas as pd

from holdfast.causal.graph import CausalGraph
from holdfast.errors import HoldfastError, listing
from holdfast.tables.inputs import require


@dataclass(frozen=True)
class Roles:
    text: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    # Attributes and the environment are features only if they are named here.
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
            require(table, getattr(self, option), f"is named as {option}")
        if both := [name for name in self.text if name in self.image]:
            raise HoldfastError(f"{listing(both)} is named as text and as image. Give it one role.")
        guiding = {*graph.guides, *self.causes, *self.origins}
        if stray := [name for name in self.keep if name not in guiding]:
            raise HoldfastError(
                f"keep names {listing(stray)}, which is not an attribute, a cause, the "
                "environment, the subject or the time. Other columns are features already."
            )
        left_out = {*self.drop, *guiding} - (set(self.keep) - set(self.drop))
        if clash := [name for name in (*self.text, *self.image, *self.keep) if name in left_out]:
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
