"""A label of classes: as codes, and back in the user's own values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from holdfast.base.groups import Coded, Codes, Floats
from holdfast.errors import HoldfastError, listing, warn
from holdfast.metrics.label_kind import LabelKind
from holdfast.tables.cells import is_numeric, refuse
from holdfast.tables.labelled import label_key, warn_of_twins
from holdfast.tables.values import warn_of_lookalikes

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Classes(LabelKind):
    # The sorted labels, and their NumPy type.
    labels: list[bool | int | float | str]
    dtype: str
    kind: Literal["classes"] = "classes"

    group_noun: ClassVar[str] = "class"

    @classmethod
    def fit(cls, labels: pd.Series) -> tuple[Self, Codes]:
        codes, classes = _encode(labels)
        return cls(classes.tolist(), classes.dtype.name), codes

    @property
    def array(self) -> np.ndarray:
        return np.array(self.labels, dtype=self.dtype)

    def refit(self, values: Codes, weights: Floats) -> Self:
        return self

    def read(self, labels: pd.Series) -> tuple[Codes, Coded]:
        codes, names = _match(labels, self.labels)
        return codes, (codes, names)

    def strata(self, values: Codes) -> Codes:
        return values

    def most_strata(self, rows: int) -> int:
        return len(self.labels)

    def ranks(self, values: Codes) -> None:
        return None

    def targets(self, values: Codes) -> Codes:
        return values

    def prior(self, values: Codes, weights: Floats) -> Floats:
        # Half a row keeps a class possible that a fold lacks.
        mass = np.bincount(values, weights, len(self.labels))
        return np.log(np.where(mass > 0, mass, 0.5) / len(values))

    def conversion(self, other: Any) -> tuple[float, float]:
        return 1.0, 0.0

    def link(self, outputs: Floats) -> Floats:
        return softmax(outputs, axis=-1)

    def decide(self, scores: Floats) -> Codes:
        return scores.argmax(axis=-1)


def _encode(labels: pd.Series) -> tuple[Codes, np.ndarray]:
    """Each row's code, and the sorted classes."""
    _refuse_blanks(labels)
    try:
        classes, codes = np.unique(labels.astype(object).to_numpy(), return_inverse=True)
    except TypeError as error:
        raise HoldfastError(
            f"Unknown label type: {labels.name!r} mixes text and numbers. Use one or the other."
        ) from error
    classes = pd.Series(classes, dtype=object).infer_objects().to_numpy()
    if is_numeric(labels):
        classes = classes.astype(labels.to_numpy().dtype)
    if classes.dtype.kind == "f":
        refuse(labels, np.isinf(classes)[codes], "an infinite value. Leave such rows out")
        refuse(
            labels,
            (classes % 1 != 0)[codes],
            "so it looks continuous (Unknown label type). Use --task regression "
            "(InvariantRegressor in Python), or cut it into named classes",
        )
    elif classes.dtype.kind not in "biu" and not all(isinstance(c, str) for c in classes):
        raise HoldfastError(
            f"Unknown label type: {labels.name!r} must hold text, whole numbers or booleans."
        )
    if len(classes) < 2:
        raise HoldfastError(
            f"The label {labels.name!r} has only one class, {listing(classes)}. "
            "Training needs rows of at least two."
        )
    if len(classes) > min(MAX_CLASSES, max(len(labels) / 2, 25)):
        raise HoldfastError(
            f"The label {labels.name!r} has {len(classes)} classes in {len(labels)} rows. The "
            f"limit is {MAX_CLASSES}, with two rows each on average. Is it the right column? "
            "For a quantity, use --task regression (InvariantRegressor in Python, or floats for "
            "balancing_weights)."
        )
    warn_of_twins(classes, "are separate classes")
    warn_of_lookalikes(labels.name, list(map(str, classes)))
    return codes, classes


def _match(labels: pd.Series, classes: Sequence[object]) -> tuple[Codes, list[str]]:
    """Codes into the model's classes, then into any labels that it never saw; and their names."""
    _refuse_blanks(labels)
    names = [str(value) for value in classes]
    code_of = {label_key(name): code for code, name in enumerate(names)}
    code_of |= {name: code for code, name in enumerate(names)}
    rows, distinct = pd.factorize(labels.astype(str))
    codes = []
    for text in distinct:
        codes.append(
            code_of[text] if text in code_of else code_of.setdefault(label_key(text), len(names))
        )
        if codes[-1] == len(names):
            names.append(text)
    if unseen := names[len(classes) :]:
        message = f"The labels {listing(unseen)} are not among the classes {listing(classes)}."
        if min(codes) >= len(classes):
            raise HoldfastError(f"{message} Spell them as in training.")
        warn(f"{message} Their rows count as wrong.")
    return np.array(codes)[rows], names


def _refuse_blanks(labels: pd.Series) -> None:
    blank = labels.isna() | labels.astype(object).isin([""])
    refuse(labels, blank.to_numpy(), "a blank label. Leave such rows out")
