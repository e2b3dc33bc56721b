"""A batch's labels, attributes and environments as strata and cells."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from holdfast.data.values import factorize
from holdfast.errors import HoldfastError
from holdfast.groups import MISSING, Codes, count, renumber
from holdfast.penalties.layout import BLANK

# In fewer rows, a discrete attribute may well have no value twice.
_ROWS_TO_CALL_CONTINUOUS = 16


class Coded(NamedTuple):
    """A column as codes in [0, span). The span is at most the number of rows."""

    codes: Codes
    span: int
    # Where the codes mean nothing.
    blank: np.ndarray | None = None


def batch_codes(values: Any, name: str, rows: int) -> Coded:
    if not isinstance(values, Tensor):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    elif values.dtype.is_floating_point:
        values = values.detach().cpu().double().numpy()
    else:
        values = (values if values.is_cpu else values.cpu()).numpy()
    if values.shape not in ((rows,), (rows, 1)):
        raise HoldfastError(
            f"{name!r} must have one value for each of the {rows} rows of the logits, but its "
            f"shape is {values.shape}."
        )
    values = values.ravel()
    if values.dtype.kind in "biu" and rows:
        codes = values.astype(np.int64, copy=False)
        # Seen as unsigned, a negative code is large. argmax is the cheapest call that finds it.
        if 0 <= (largest := codes.item(codes.view(np.uint64).argmax())) < rows:
            return Coded(codes, largest + 1)
    if values.dtype.kind not in "biuf":
        column = pd.Series(values, name=name).infer_objects()
        if column.dtype != float:
            codes, found = factorize(column)
            return Coded(codes.clip(min=0), max(len(found), 1), codes == MISSING)
        values = column.to_numpy()
    distinct, codes = np.unique(values, return_inverse=True)
    blank = np.isnan(values)
    if len(distinct) > max((~blank).sum() / 2, _ROWS_TO_CALL_CONTINUOUS) and (
        np.modf(values[~blank])[0].any()
    ):
        raise HoldfastError(
            f"{name!r} looks continuous: it has {len(distinct)} different values in {rows} rows. "
            "Cut it into bins, for example with torch.bucketize."
        )
    return Coded(codes, len(distinct), blank)


def refuse_identifier(column: Coded, name: str) -> None:
    if count(column.codes) == len(column.codes) > 2 * _ROWS_TO_CALL_CONTINUOUS:
        raise HoldfastError(
            f"{name!r} has a different value in each of the {len(column.codes)} rows, so its cells "
            "would be single rows. Merge its values, or cut them into bins."
        )


def cell_codes(attribute: Coded, given: Sequence[Coded]) -> tuple[Codes, Codes, int]:
    """Each row's stratum and cell, from 1 or else BLANK, and a number that they are below."""
    rows = len(attribute.codes)
    stratum, span, _ = given[0] if given else Coded(np.zeros(rows, dtype=np.int64), 1)
    for column in given[1:]:
        stratum, span = stratum * column.span + column.codes, span * column.span
        if span > rows:
            stratum, span = renumber(stratum), rows
    stratum, cell = stratum + 1, stratum * attribute.span + attribute.codes + 1
    for column in (attribute, *given):
        if column.blank is not None:
            stratum, cell = (np.where(column.blank, BLANK, codes) for codes in (stratum, cell))
    return stratum, cell, span * attribute.span + 1
