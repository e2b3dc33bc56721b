"""The forms in which models read a table's rows. Each learner names the one that suits it."""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from holdfast.base.groups import Codes, Floats

# "scaled" is for networks: float32, with standardised numbers and one-hot categories.
# "raw" is for trees: float64, with numbers as they are, NaN for blanks, and a code for a category.
# "second" is another reading of each embedded column: a text's words, a small picture's pixels, or
# a middle layer of its encoder.
View = Literal["scaled", "raw", "second"]

# Dense or sparse, [rows, features].
Matrix = Any


class Features(NamedTuple):
    """An array or a CSR matrix. Its leading `basic_width` columns are the basic features."""

    matrix: Matrix
    basic_width: int


def dense(matrix: Matrix) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


class Views:
    """Some rows in every view. A view is computed when it is first asked for."""

    def __init__(self, encode: Callable[[View], Features]) -> None:
        self._encode, self._found = encode, dict[View, Features]()

    @classmethod
    def of(cls, matrix: Matrix) -> "Views":
        """For rows that look the same to every learner."""
        features = Features(matrix, matrix.shape[1])
        return cls({"scaled": features, "raw": features}.__getitem__)

    def __getitem__(self, view: View) -> Features:
        if view not in self._found:
            self._found[view] = self._encode(view)
        return self._found[view]

    def map(self, change: Callable[[Matrix], Matrix]) -> "Views":
        return Views(partial(self._changed, change))

    def take(self, rows: Codes) -> "Views":
        return self.map(itemgetter(rows))

    def _changed(self, change: Callable[[Matrix], Matrix], view: View) -> Features:
        return self[view]._replace(matrix=change(self[view].matrix))


class Parts(NamedTuple):
    """What the features are made of. A column is one part, and so is a word."""

    # [2, features]. A pair of words has two parts; any other feature has its one part twice.
    of_feature: Codes
    # The features that stand for a column of numbers.
    numeric: Codes

    @classmethod
    def of_matrix(cls, matrix: Matrix) -> "Parts":
        columns = np.arange(matrix.shape[1])
        return cls(
            np.stack([columns, columns]), columns[:0] if sparse.issparse(matrix) else columns
        )


class Encoder(Protocol):
    """What training asks of the fitted transform of its inputs."""

    @property
    def names(self) -> list[str]:
        """The columns that it reads, if they have names."""

    def views(self, inputs: Any) -> Views: ...

    def parts(self, inputs: Any) -> Parts | None:
        """None for images, which have sides in place of parts."""
