"""The batches of all processes as one, under DistributedDataParallel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed

from holdfast.penalties.coding import batch_values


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
