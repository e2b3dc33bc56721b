"""Copies of a row, as oversampling makes. If they straddle a split, memorising looks like skill."""

import numpy as np
import pandas as pd
from scipy import sparse

from holdfast.base.groups import Codes, combine, count, sizes
from holdfast.errors import warn
from holdfast.features.views import Features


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
    if disputed.sum() >= 0.2 * (alike > 1).sum() or rows * _coincidence(features) > 0.01:
        return np.arange(rows)
    if count(pattern) < 0.9 * rows:
        warn(
            f"Only {count(pattern)} of the {rows} rows differ. The rest are taken for copies, so "
            "the estimate is for rows unlike any in training."
        )
    return pattern


def _coincidence(features: Features) -> float:
    """The chance that two rows are alike, if the columns were independent."""
    basic = features.matrix[:, : features.basic_width]
    if sparse.issparse(basic):
        filled = (basic != 0).mean(axis=0)
        return float(np.prod(filled**2 + (1 - filled) ** 2))
    shares = (np.unique(column, return_counts=True)[1] / len(column) for column in basic.T)
    return float(np.prod([share @ share for share in shares]))
