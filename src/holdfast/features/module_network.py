"""A copy of the user's own `nn.Module`, run on rows of its inputs."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from holdfast.base.groups import Codes, Floats
from holdfast.errors import HoldfastError
from holdfast.features.module_inputs import ModuleRows


class ModuleNetwork(nn.Module):
    def __init__(
        self, module: object, rows: ModuleRows, outputs: int, device: torch.device
    ) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise HoldfastError(f"module must be an instance of torch.nn.Module, not {module!r}.")
        self.module, self._rows, self._outputs = copy.deepcopy(module).to(device), rows, outputs
        trained = [weight for weight in self.parameters() if weight.requires_grad]
        if not trained:
            raise HoldfastError("The module has no parameter that requires a gradient.")
        self._device, self._dtype = device, trained[0].dtype
        # Lazy layers get their shapes here, before an optimiser sees them.
        try:
            next(in_batches(self, np.arange(min(len(rows), 2)), 2))
        except (RuntimeError, TypeError) as error:
            raise HoldfastError(
                f"The module cannot read a batch of X: {error}. Pass a tensor of the shape and "
                "type that it takes. A DataFrame becomes floats."
            ) from error

    def forward(self, rows: Codes) -> Tensor:
        """[rows, outputs]."""
        batch = self._rows.batch(rows)
        for part in batch.values() if isinstance(batch, Mapping) else [batch]:
            if isinstance(part, Tensor) and part.is_cpu and part.isnan().any():
                row = rows[int(part.isnan().nonzero()[0, 0])]
                raise HoldfastError(f"X[{row}] holds NaN, which a module cannot read. Fill it in.")
        if isinstance(batch, Mapping):
            found = self.module(**{name: self._placed(part) for name, part in batch.items()})
        else:
            found = self.module(self._placed(batch))
        found = getattr(found, "logits", found)
        shape = tuple(found.shape) if isinstance(found, Tensor) else type(found).__name__
        if self._outputs <= 2 and shape in ((len(rows),), (len(rows), 1)):
            score = found.float().view(-1, 1)
            return score if self._outputs == 1 else torch.cat([-score, score], 1) / 2
        if shape != (len(rows), self._outputs):
            raise HoldfastError(
                f"For {len(rows)} rows the module must return logits of the shape "
                f"{len(rows), self._outputs}, but it gave {shape}. Change its last layer."
            )
        return found.float()

    def _placed(self, part: Any) -> Any:
        if not isinstance(part, Tensor):
            return part
        return part.detach().to(self._device, self._dtype if part.is_floating_point() else None)


@torch.no_grad()
def in_batches(network: nn.Module, rows: Codes, size: int) -> Iterator[Floats]:
    """What a network from row positions to outputs gives in prediction."""
    network.eval()
    for start in range(0, len(rows), size):
        yield network(rows[start : start + size]).cpu().numpy()
