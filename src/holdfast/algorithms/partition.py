"""A batch by domain or by group. Those with no row in the batch take no part."""

from typing import NamedTuple

import torch
from torch import Tensor

from holdfast.algorithms.stack import Stack
from holdfast.base.groups import Codes


class Subsets(NamedTuple):
    # [trials, rows]: each row's part. [trials, parts]: each part's rows.
    codes: Tensor
    sizes: Tensor

    @classmethod
    def of(cls, codes: Tensor, parts: int) -> "Subsets":
        ones = torch.ones(codes.shape, device=codes.device)
        return cls(codes, ones.new_zeros(len(codes), parts).scatter_add(-1, codes, ones))

    @property
    def present(self) -> Tensor:
        return self.sizes > 0

    def means(self, values: Tensor) -> Tensor:
        """[trials, rows] -> [trials, parts], with 0 for an absent part."""
        totals = values.new_zeros(self.sizes.shape).scatter_add(-1, self.codes, values)
        return totals / self.sizes.clamp(min=1)

    def average(self, values: Tensor) -> Tensor:
        """[trials, parts] -> [trials]."""
        return (values * self.present).sum(-1) / self.present.sum(-1)

    def of_rows(self, values: Tensor) -> Tensor:
        """[trials, parts] -> [trials, rows]."""
        return values.gather(-1, self.codes)


class Partition:
    """The training set's domains or groups, on the training device."""

    def __init__(self, stack: Stack, codes: Codes) -> None:
        self._codes, self.count = stack.resident(codes), int(codes.max()) + 1

    def __call__(self, rows: Tensor) -> Subsets:
        return Subsets.of(self._codes.take(rows), self.count)
