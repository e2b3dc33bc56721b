"""How columns go together. A swap or a recoding can break that, and leave each one looking well."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from holdfast.base.groups import Floats
from holdfast.model.reference import Correlations, Profile
from holdfast.monitoring.profiles import ranks

_MOST_COLUMNS = 150
# The ranks of a column that is nine tenths one value spread less, and correlate erratically.
_LEAST_SPREAD = 0.15
_LEAST_CORRELATION = 0.15
# A column is broken if it keeps less of its correlations, by so many standard errors.
_KEPT, _ERRORS = 0.3, 6.0


def fit_correlations(profiles: Sequence[Profile], values: Mapping[str, Floats]) -> Correlations:
    ranked = {p.name: ranks(p, values[p.name]) for p in profiles if len(p.shares)}
    names = [name for name, own in ranked.items() if own.std() >= _LEAST_SPREAD][:_MOST_COLUMNS]
    return Correlations(names, _correlations([ranked[name] for name in names]).astype(np.float32))


def broken_relations(
    trained: Correlations,
    trained_rows: int,
    profiles: Mapping[str, Profile],
    values: Mapping[str, Floats],
    excused: Collection[str],
) -> dict[str, str]:
    """Each column that has lost its relations, with the one that it went with most."""
    if not trained.names:
        return {}
    ranked = [ranks(profiles[name], values[name]) for name in trained.names]
    new, error = _correlations(ranked), (1 / len(ranked[0]) + 1 / trained_rows) ** 0.5
    old = np.where(abs(trained.matrix) >= _LEAST_CORRELATION, trained.matrix, 0.0)
    np.fill_diagonal(old, 0)
    found, out = dict[str, str](), np.isin(trained.names, list(excused))
    while True:
        # The worst goes first, so that its partners are not blamed for it.
        old[out], old[:, out] = 0, 0
        strength = np.square(old).sum(axis=1).clip(min=1e-12)
        kept = (old * new).sum(axis=1) / strength
        lost = np.where(kept < _KEPT, (1 - kept) * strength**0.5 / error, 0)
        if lost[worst := lost.argmax()] < _ERRORS:
            return found
        found[trained.names[worst]], out[worst] = trained.names[abs(old[worst]).argmax()], True


def _correlations(columns: list[Floats]) -> Floats:
    if not columns:
        return np.empty((0, 0))
    centred = np.array(columns) - np.mean(columns, axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-9)
    return centred @ centred.T
