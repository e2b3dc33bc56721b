"""Attributes that are known for some rows only.

A blank gets a value drawn from P(attribute | features, label, other guides). So the rows are again
a sample of the training distribution, and weights, offsets and penalties work as on known values.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from holdfast.base.groups import MISSING, Codes, combine, count, renumber
from holdfast.features.views import Matrix

_LEAST_KNOWN_ROWS = 50
_MOST_ROWS = 10_000
_MOST_VALUES = 50
_C_VALUES = (0.01, 0.1, 1.0, 10.0)
# The label and the guides matter most, so the ridge term should hardly hold them back.
_GUIDE_SCALE = 5.0


def can_impute(value: Codes) -> bool:
    known = (value != MISSING).sum()
    return _LEAST_KNOWN_ROWS <= known < len(value) and 1 < count(value) <= _MOST_VALUES


def donors(
    value: Codes, features: Matrix, guides: Sequence[Codes], rng: np.random.Generator
) -> Codes:
    """For each row, one to take the value from: itself if it has one. `guides[0]` is the label."""
    known, blank = rng.permutation(np.flatnonzero(value != MISSING)), value == MISSING
    drawn = value.copy()
    drawn[blank] = _draw(value, features, guides, known[:_MOST_ROWS], np.flatnonzero(blank), rng)
    donor = np.arange(len(value))
    # A donor of the same class, where there is one, keeps the tie within a bin too.
    for cell in (drawn, combine([drawn, guides[0]], len(value))):
        ordered = known[np.argsort(cell[known], kind="stable")]
        first, last = (cell[ordered].searchsorted(cell, side) for side in ("left", "right"))
        served = blank & (first < last)
        donor[served] = ordered[rng.integers(first[served], last[served])]
    return donor


def _draw(
    value: Codes,
    features: Matrix,
    guides: Sequence[Codes],
    known: Codes,
    blank: Codes,
    rng: np.random.Generator,
) -> Codes:
    from sklearn.linear_model import LogisticRegression

    codes = [renumber(guide - MISSING) for guide in guides]
    codes.append(combine(codes, len(value)))
    ones = np.full(len(value), _GUIDE_SCALE, dtype=np.float32)
    one_hot = sparse.hstack(
        [sparse.csr_array((ones, (np.arange(len(c)), c))) for c in codes], "csr"
    )

    def design(rows: Codes) -> Matrix:
        return sparse.hstack([sparse.csr_array(features[rows]), one_hot[rows]], format="csr")

    def fitted(c: float, rows: Codes) -> LogisticRegression:
        return LogisticRegression(C=c, max_iter=1000, tol=1e-3).fit(design(rows), value[rows])

    def loss(c: float) -> float:
        model = fitted(c, train)
        right = model.classes_ == value[held_out, None]
        return -np.log((model.predict_proba(design(held_out)) * right).sum(axis=1) + 1e-3).sum()

    # Every value has a row on the training side.
    known = np.union1d(known, np.unique(value, return_index=True)[1][1:])
    out = rng.random(len(known)) < 0.25
    out[np.unique(value[known], return_index=True)[1]] = False
    train, held_out = known[~out], known[out]
    model = fitted(min(_C_VALUES, key=loss) if out.any() else 1.0, known)
    chunks = np.array_split(blank, 1 + len(blank) // _MOST_ROWS)
    bounds = np.vstack([model.predict_proba(design(rows)) for rows in chunks]).cumsum(axis=1)
    return model.classes_[(bounds[:, :-1] < rng.random((len(blank), 1))).sum(axis=1)]
