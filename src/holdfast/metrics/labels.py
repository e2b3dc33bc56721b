"""What differs between classification and regression, behind one interface.

A label has three forms. Its *values* are class codes, or numbers in the user's units. Its
*targets* are what a model's outputs are trained towards. Its *strata* are codes that weights,
constraints and folds are given: the classes, or bins of the numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from holdfast.base.groups import Coded, Codes, Floats, bin_codes, bin_edges, bin_names, rank_of
from holdfast.errors import HoldfastError, listing, warn
from holdfast.tables.cells import is_numeric, refuse
from holdfast.tables.labelled import in_one_spelling, label_key
from holdfast.tables.numerals import are_answers, truth_of
from holdfast.tables.quantities import to_numbers

MAX_CLASSES = 1000

_ROWS_PER_BIN = 100
_FEWEST_BINS, _MOST_BINS = 2, 16
_BINS_IN_REPORTS = 3


class Predictions(NamedTuple):
    # Class probabilities as [rows, classes], or numbers.
    scores: Floats
    # In the form of the label's values.
    decisions: np.ndarray

    @classmethod
    def of_decisions(cls, decisions: np.ndarray) -> "Predictions":
        return cls(decisions, decisions)

    @property
    def has_scores(self) -> bool:
        """Numbers are their own scores. Class codes are not."""
        return self.scores.dtype.kind == "f"

    def take(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.scores[rows], self.decisions[rows])


class LabelKind(ABC):
    # What a message calls the label's part in a group.
    group_noun: ClassVar[str]

    @classmethod
    @abstractmethod
    def fit(cls, labels: pd.Series) -> tuple[Self, np.ndarray]:
        """The kind as the training labels define it, and their values."""

    @abstractmethod
    def refit(self, values: np.ndarray, weights: Floats) -> Self:
        """The kind as one fold's training values define it."""

    @abstractmethod
    def read(self, labels: pd.Series) -> tuple[np.ndarray, Coded]:
        """The values of new labels, and the groups that they are reported in."""

    @abstractmethod
    def strata(self, values: np.ndarray) -> Codes: ...

    @abstractmethod
    def most_strata(self, rows: int) -> int:
        """A bound on the strata of so many rows or fewer, whatever their labels."""

    @abstractmethod
    def ranks(self, values: np.ndarray) -> Floats | None:
        """Where the label has an order, each row's place in it."""

    @abstractmethod
    def targets(self, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def prior(self, values: np.ndarray, weights: Floats) -> Floats:
        """The best outputs for a row of which nothing is known. The weights have a mean of 1."""

    @abstractmethod
    def conversion(self, other: Any) -> tuple[float, float]:
        """The factor and the shift that turn outputs under this kind into those under `other`."""

    @abstractmethod
    def link(self, outputs: Floats) -> Floats:
        """[..., rows, outputs] as scores."""

    @abstractmethod
    def decide(self, scores: Floats) -> np.ndarray:
        """The likeliest value for each row."""

    def predictions(self, outputs: Floats, bias: Floats | float = 0.0) -> Predictions:
        """`bias` moves the decisions, and leaves the scores as they are."""
        scores = self.link(outputs)
        return Predictions(
            scores, self.decide(self.link(outputs + bias) if np.any(bias) else scores)
        )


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
    labels = in_one_spelling(labels)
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
            "so it looks continuous (Unknown label type). Use --task regression, "
            "or cut it into named classes",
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
            "For a continuous number, use --task regression (for balancing_weights, floats)."
        )
    return codes, classes


def _match(labels: pd.Series, classes: Sequence[object]) -> tuple[Codes, list[str]]:
    """Codes into the model's classes, then into any labels that it never saw; and their names."""
    _refuse_blanks(labels)
    names = [str(value) for value in classes]
    takes_synonyms = are_answers(names) and len({*map(truth_of, names)}) == len(names)

    def key(text: str) -> object:
        return truth_of(label_key(text)) if takes_synonyms else label_key(text)

    code_of = {key(name): code for code, name in enumerate(names)}
    code_of |= {name: code for code, name in enumerate(names)}
    rows, distinct = pd.factorize(labels.astype(str))
    codes = []
    for text in distinct:
        codes.append(
            code_of[text] if text in code_of else code_of.setdefault(key(text), len(names))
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
    refuse(labels, blank.to_numpy(), "a missing label. Leave such rows out")


@dataclass(frozen=True)
class Quantity(LabelKind):
    centre: float
    spread: float
    # Groups are reported by the label's thirds.
    edges: list[float]
    # The edges of the strata. Each has training rows, since an edge is the label of one.
    bins: list[float]
    # No prediction is below it, not even by rounding.
    floor: float | None = None
    kind: Literal["quantity"] = "quantity"

    group_noun: ClassVar[str] = "the label"

    @classmethod
    def fit(cls, labels: pd.Series) -> tuple[Self, Floats]:
        numbers = _numbers(labels)
        if numbers.min() == numbers.max():
            raise HoldfastError(
                f"The label {labels.name!r} has one value in all its {len(numbers)} sample(s). "
                "Training needs two."
            )
        return cls._of(numbers, np.ones(len(numbers))), numbers

    @classmethod
    def _of(cls, numbers: Floats, weights: Floats) -> Self:
        if numbers.min() == numbers.max():
            return cls(float(numbers[0]), 1.0, [], [])
        edges, bins = (bin_edges(numbers, n) for n in (_BINS_IN_REPORTS, _bins_for(len(numbers))))
        centre = float(np.average(numbers, weights=weights))
        spread = float(np.sqrt(np.average(np.square(numbers - centre), weights=weights)))
        return cls(centre, spread, edges, bins)

    def refit(self, values: Floats, weights: Floats) -> Self:
        return self._of(values, weights)

    def read(self, labels: pd.Series) -> tuple[Floats, Coded]:
        numbers = _numbers(labels)
        return numbers, (bin_codes(numbers, self.edges), bin_names(self.edges))

    def strata(self, values: Floats) -> Codes:
        return bin_codes(values, self.bins)

    def most_strata(self, rows: int) -> int:
        return _bins_for(rows)

    def ranks(self, values: Floats) -> Floats:
        return rank_of(values)

    def targets(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread

    def prior(self, values: Floats, weights: Floats) -> Floats:
        return np.zeros(1)

    def conversion(self, other: Any) -> tuple[float, float]:
        return self.spread / other.spread, (self.centre - other.centre) / other.spread

    def link(self, outputs: Floats) -> Floats:
        numbers = self.centre + self.spread * np.asarray(outputs[..., 0], dtype=float)
        return numbers if self.floor is None else np.maximum(numbers, self.floor)

    def decide(self, scores: Floats) -> Floats:
        return scores


def _numbers(labels: pd.Series) -> Floats:
    numbers = to_numbers(labels)
    refuse(labels, np.isnan(numbers), "a missing (NaN) label. Leave such rows out")
    refuse(labels, abs(numbers) > 1e100, "a label that is too large. Rescale the column")
    return numbers


def _bins_for(rows: int) -> int:
    """Narrow bins leave little of a tie within them, but each needs rows to balance."""
    return int(np.clip(rows // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS))
