"""The inputs of a user's own module: an array, a tensor, a table of numbers or a Dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from holdfast.base.groups import Codes
from holdfast.errors import HoldfastError
from holdfast.tables.cells import refuse
from holdfast.tables.inputs import as_table, has_names, require, respell
from holdfast.tables.quantities import to_numbers

MODULE_BATCH_SIZE = 128


@dataclass(frozen=True)
class ModuleInputs:
    """Takes the place of an encoder: the module reads its inputs as they are."""

    # Those of a table that the module reads, in its order.
    names: list[str]
    kind: Literal["module"] = "module"

    @property
    def kinds(self) -> dict[str, str]:
        return dict.fromkeys(self.names, "number")

    def rows_of(self, X: Any) -> "ModuleRows":
        if not has_names(X):
            return ModuleRows(X)
        table = respell(as_table(X, self.names), self.names)
        require(table, self.names, "the module was trained on")
        columns = [table[name] for name in self.names or table]
        return ModuleRows(np.column_stack([_filled(column) for column in columns]))


class ModuleRows:
    """Batches of any rows. A Dataset is read item by item, so it need not fit in memory."""

    def __init__(self, data: Any, kept: Codes | None = None) -> None:
        import torch

        # A list of pairs or of dicts is a Dataset in all but name.
        is_list = isinstance(data, list | tuple)
        of_numbers = is_list and not any(isinstance(item, tuple | Mapping) for item in data[:1])
        self._data = np.asarray(data) if of_numbers else data
        self._kept = kept
        self._is_array = isinstance(self._data, np.ndarray | torch.Tensor)
        is_dataset = isinstance(data, torch.utils.data.Dataset) and hasattr(data, "__len__")
        if not (self._is_array or is_list or is_dataset):
            raise HoldfastError(
                "With a module, X is a tensor, an array, a table of numbers or a Dataset that has "
                f"a length, not a {type(data).__name__}."
            )

    def __len__(self) -> int:
        return len(self._data if self._kept is None else self._kept)

    def take(self, rows: Codes) -> "ModuleRows":
        return ModuleRows(self._data, rows)

    def batch(self, rows: Codes) -> Any:
        """A tensor, or a mapping of tensors. Of an item that is a tuple, only the first part."""
        from torch.utils.data import default_collate, default_convert

        rows = rows if self._kept is None else self._kept[rows]
        try:
            if self._is_array:
                return default_convert(self._data[rows])
            items = (self._data[row] for row in rows.tolist())
            return default_collate([i[0] if isinstance(i, tuple | list) else i for i in items])
        except (TypeError, RuntimeError) as error:
            raise HoldfastError(f"The rows of X must be numbers of one shape. {error}") from error

    def labels(self) -> list[Any] | None:
        """The second part of a Dataset's items, where they have one."""
        first = None if self._is_array else self._data[0]
        if isinstance(first, Mapping) or not isinstance(first, tuple | list) or len(first) < 2:
            return None
        return [np.asarray(self._data[row][1]).item() for row in range(len(self))]


def _filled(column: pd.Series) -> np.ndarray:
    numbers = to_numbers(column)
    refuse(column, np.isnan(numbers), "a missing value, which a module cannot read. Fill it in")
    return numbers
