"""A calibrated model of the cells, from rows that validation held out."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from holdfast.base.groups import Codes, Floats
from holdfast.features.attributes import AttributeEncoder
from holdfast.model.adjustment import Adjustment
from holdfast.monitoring.linear import Rows, fit_adjustment

# Values of the attributes form cells if each has so many held-out rows of every class, and
# together they have this share of the rows.
_ROWS_OF_A_CELL, _LEAST_COVERED = 10, 0.8
_MOST_CELLS = 40
_FREEDOM = 3.0


def attribute_values(
    guides: Sequence[AttributeEncoder], columns: Mapping[str, pd.Series]
) -> pd.Series:
    """Each row's values of all the attributes as one text, which is NA if any is blank."""
    coded = (guide.encode(columns[guide.name]) for guide in guides)
    first, *rest = (pd.Series(np.array([*v, None])[codes], dtype="string") for codes, v in coded)
    return first.str.cat(rest, sep=", ") if rest else first


def common_values(texts: pd.Series, y: Codes, classes: int) -> list[str]:
    """Those that can form cells, or none."""
    counts = pd.crosstab(texts.to_numpy(), y).reindex(columns=range(classes), fill_value=0)
    rows = counts[counts.min(axis=1) >= _ROWS_OF_A_CELL].sum(axis=1)
    rows = rows.nlargest(_MOST_CELLS // classes)
    is_enough = len(rows) > 1 and rows.sum() >= _LEAST_COVERED * texts.count()
    return sorted(rows.index) if is_enough else []


def value_codes(texts: pd.Series, values: list[str]) -> Codes:
    return pd.Index(values).get_indexer(texts.astype(object))


def cell_probabilities(calibration: Adjustment, rows: Rows) -> Floats:
    """[rows, classes, values]"""
    return softmax(calibration.cell_logits(*rows), axis=(1, 2))


def calibrate(rows: Rows, cell: Codes, values: int, rng: np.random.Generator) -> Adjustment:
    """Under the shares that these rows have.

    The ensemble has discarded the attributes, so the features must tell them. The outputs' scale is
    settled first: beside the features, it would learn which fold held a row out, and so its label.
    """
    of_classes = fit_adjustment(rows, cell // values)
    if values == 1:
        return of_classes
    fixed = of_classes.scale * rows.outputs.repeat(values, axis=1)
    rows = Rows(0 * rows.outputs, rows.features)

    def head(used: np.ndarray) -> Adjustment:
        return fit_adjustment(rows.take(used), cell[used], _FREEDOM, values, fixed[used])

    half = np.lexsort((rng.random(len(cell)), cell)).argsort() % 2 == 0
    heads, logits = [head(~half), head(half)], np.zeros_like(fixed)
    for own, scored in zip(heads, (half, ~half), strict=True):
        logits[scored] = own.cell_logits(*rows.take(scored)).reshape(scored.sum(), -1)
    outer = fit_adjustment(Rows(logits, None), cell, fixed=fixed)
    bias, weights = (
        outer.scale * np.mean([getattr(own, part) for own in heads], axis=0)
        for part in ("bias", "weights")
    )
    bias += outer.bias.reshape(bias.shape)
    return Adjustment(of_classes.scale, bias, weights.astype(np.float32))
