"""A batch's labels, attributes and environments as codes, gathered from all processes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, distributed

from holdfast.base.groups import MISSING, Codes, Floats, count, rank_of, renumber
from holdfast.errors import HoldfastError
from holdfast.penalties.layout import BLANK
from holdfast.tables.cells import factorize
from holdfast.tables.quantities import to_numbers

# In fewer rows, a discrete attribute may well have no value twice.
_ROWS_TO_CALL_CONTINUOUS = 16
# For a continuous column that a constraint is given, such as a numeric label.
_BINS = 8


class BatchCodes(NamedTuple):
    """A column as codes in [0, span). The span is at most the number of rows."""

    codes: Codes
    span: int
    # Where the codes mean nothing.
    blank: np.ndarray | None = None
    # For a continuous column, whose codes are bins.
    rank: Floats | None = None


def batch_values(values: Any, name: str, rows: int) -> np.ndarray:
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
    return values.ravel()


def batch_codes(values: Any, name: str, rows: int, continuous: bool = False) -> BatchCodes:
    values = batch_values(values, name, rows)
    if continuous:
        return _ranked(to_numbers(pd.Series(values, name=name).infer_objects()))
    if values.dtype.kind in "biu" and rows:
        codes = values.astype(np.int64, copy=False)
        # Seen as unsigned, a negative code is large. argmax is the cheapest call that finds it.
        if 0 <= (largest := codes.item(codes.view(np.uint64).argmax())) < rows:
            return BatchCodes(codes, largest + 1)
    if values.dtype.kind not in "biuf":
        column = pd.Series(values, name=name).infer_objects()
        if column.dtype != float:
            codes, found = factorize(column)
            return BatchCodes(codes.clip(min=0), max(len(found), 1), codes == MISSING)
        values = column.to_numpy()
    distinct, codes = np.unique(values, return_inverse=True)
    blank = np.isnan(values)
    if len(distinct) > max((~blank).sum() / 2, _ROWS_TO_CALL_CONTINUOUS) and (
        np.modf(values[~blank])[0].any()
    ):
        return _ranked(values)
    return BatchCodes(codes, len(distinct), blank)


def _ranked(numbers: Floats) -> BatchCodes:
    rank, bins = rank_of(numbers), max(min(_BINS, len(numbers)), 1)
    return BatchCodes((np.nan_to_num(rank) * bins).astype(np.int64), bins, np.isnan(rank), rank)


def refuse_identifier(column: BatchCodes, name: str) -> None:
    if (
        column.rank is None
        and count(column.codes) == len(column.codes) > 2 * _ROWS_TO_CALL_CONTINUOUS
    ):
        raise HoldfastError(
            f"{name!r} has a different value in each of the {len(column.codes)} rows, so its cells "
            "would be single rows. If it is continuous, name it in continuous=."
        )


def cell_codes(attribute: BatchCodes, given: Sequence[BatchCodes]) -> tuple[Codes, Codes, int]:
    """Each row's stratum and cell, from 1 or else BLANK, and a number that they are below."""
    rows = len(attribute.codes)
    stratum, span, *_ = given[0] if given else BatchCodes(np.zeros(rows, dtype=np.int64), 1)
    for column in given[1:]:
        stratum, span = stratum * column.span + column.codes, span * column.span
        if span > rows:
            stratum, span = renumber(stratum), rows
    stratum, cell = stratum + 1, stratum * attribute.span + attribute.codes + 1
    for column in (attribute, *given):
        if column.blank is not None:
            stratum, cell = (np.where(column.blank, BLANK, codes) for codes in (stratum, cell))
    return stratum, cell, span * attribute.span + 1


def global_batch(logits: Tensor, columns: Mapping[str, Any]) -> tuple[Tensor, Mapping[str, Any]]:
    """Batches may differ in size. Only this process's own logits have a gradient.

    It is multiplied by the number of processes, since DistributedDataParallel then takes the mean
    of their gradients, and the penalty's is their sum.
    """
    if not (distributed.is_available() and distributed.is_initialized()):
        return logits, columns
    own = {name: batch_values(values, name, logits.shape[-2]) for name, values in columns.items()}
    shared: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(shared, (logits.detach().cpu().numpy(), own))
    parts = [torch.as_tensor(part, device=logits.device) for part, _ in shared]
    parts[distributed.get_rank()] = logits.detach() + len(shared) * (logits - logits.detach())
    joined = {name: np.concatenate([values[name] for _, values in shared]) for name in own}
    return torch.cat(parts, dim=-2), joined
