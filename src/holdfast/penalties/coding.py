"""A batch's labels, attributes and environments as strata and cells, on the logits' device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from holdfast.data.values import factorize
from holdfast.errors import HoldfastError
from holdfast.groups import MISSING

# In fewer rows, a discrete attribute may well have no value twice.
_ROWS_TO_CALL_CONTINUOUS = 16


def batch_codes(values: Any, name: str, rows: int, device: torch.device) -> Tensor:
    """Codes in [0, rows), and MISSING for a blank."""
    if not isinstance(values, Tensor):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if tuple(values.shape) not in ((rows,), (rows, 1)):
        raise HoldfastError(
            f"{name!r} must have one value for each of the {rows} rows of the logits, but its "
            f"shape is {tuple(values.shape)}."
        )
    if isinstance(values, np.ndarray):
        column = pd.Series(values.ravel(), name=name).infer_objects()
        values = torch.tensor(column.to_numpy() if column.dtype == float else _codes(column))
    values = values.detach().flatten().to(device)
    if not values.is_floating_point():
        return values.unique(return_inverse=True)[1]
    known = ~values.isnan()
    distinct, codes = values.nan_to_num(torch.finfo(values.dtype).min).unique(return_inverse=True)
    if (
        len(distinct) > max(known.sum() / 2, _ROWS_TO_CALL_CONTINUOUS)
        and values[known].frac().any()
    ):
        raise HoldfastError(
            f"{name!r} looks continuous: it has {len(distinct)} different values in {rows} rows. "
            "Cut it into bins, for example with torch.bucketize."
        )
    return codes.where(known, MISSING)


def refuse_identifier(codes: Tensor, name: str) -> None:
    if len(codes.unique()) == len(codes) > 2 * _ROWS_TO_CALL_CONTINUOUS:
        raise HoldfastError(
            f"{name!r} has a different value in each of the {len(codes)} rows, so its cells would "
            "be single rows. Merge its values, or cut them into bins."
        )


def cell_codes(attribute: Tensor, given: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Each row's stratum and cell, in [0, rows). The cell is MISSING where any code is."""
    stratum = torch.zeros_like(attribute)
    for codes in given:
        stratum = _pair(stratum, codes)
    return stratum, _pair(stratum, attribute)


def _pair(first: Tensor, second: Tensor) -> Tensor:
    joint = (first * len(first) + second).unique(return_inverse=True)[1]
    return joint.where(first.minimum(second) != MISSING, MISSING)


def _codes(column: pd.Series) -> np.ndarray:
    codes = factorize(column)[0]
    return np.where(codes == MISSING, np.nan, codes)
