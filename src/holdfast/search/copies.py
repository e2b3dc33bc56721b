"""Copies of a row, as oversampling makes. If they straddle a split, memorising looks like skill."""

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import Codes, combine, count, sizes
from holdfast.errors import warn
from holdfast.features.views import Features

_MOST_VALUES = 2_000_000
# Fewer different rows are the values of a coarse column or two.
_FEWEST_ORIGINALS = 10


def copy_codes(features: Features, group: Codes) -> Codes:
    """One code for each original row. `group` codes the label and the attributes together.

    Rows can also be alike by chance, and new rows will then be like them too. So they are taken
    for copies only if nearly all agree on `group`, and the columns vary too much for chance.
    """
    matrix, rows = features.matrix, len(group)
    if sparse.issparse(matrix):
        keys = matrix @ np.random.default_rng(0).normal(size=matrix.shape[1])
    else:
        keys = pd.util.hash_pandas_object(pd.DataFrame(matrix, copy=False), index=False)
    pattern = pd.factorize(keys)[0]
    alike = sizes(pattern)
    disputed = sizes(combine([pattern, group], rows)) < alike
    if count(pattern) < _FEWEST_ORIGINALS or disputed.sum() >= 0.2 * (alike > 1).sum():
        return np.arange(rows)
    originals = np.unique(pattern, return_index=True)[1]
    # How many twins chance gives a row, against how many it has.
    expected, found = len(originals) * _coincidence(features, originals), rows / len(originals) - 1
    if expected > np.clip(0.1 * found, 0.01, 0.1):
        return np.arange(rows)
    if count(pattern) < 0.9 * rows:
        warn(
            f"Only {count(pattern)} of the {rows} rows differ. The rest are taken for copies, so "
            "the estimate is for rows unlike any in training."
        )
    return pattern


def _coincidence(features: Features, originals: Codes) -> float:
    """The chance that two rows are alike, if the columns were independent.

    It is measured on distinct rows. Among copies, a continuous column looks like categories.
    """
    values_in_a_row = features.matrix.size / features.matrix.shape[0]
    sample = np.random.default_rng(0).permutation(originals)
    sample = sample[: max(int(_MOST_VALUES / max(values_in_a_row, 1)), 2)]
    basic, rows = sparse.csc_array(features.matrix[sample][:, : features.basic_width]), len(sample)
    basic.eliminate_zeros()
    filled = np.diff(basic.indptr)
    column, zeros = np.repeat(np.arange(len(filled)), filled), rows - filled.astype(float)
    twins = sizes(combine([column, pd.factorize(basic.data)[0]], len(column))) - 1
    chances = (np.bincount(column, twins, len(filled)) + zeros * (zeros - 1)) / (rows * (rows - 1))
    # Where no value repeats, the finest step between values tells how many there could be.
    for number in np.flatnonzero(chances == 0):
        values = np.sort(basic[:, [number]].toarray().ravel())
        chances[number] = np.diff(values).min() / np.ptp(values)
    return float(np.prod(chances))
