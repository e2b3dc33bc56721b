"""Where to train, and how arrays get there."""

import numpy as np
import torch
from torch import Tensor

from holdfast.errors import HoldfastError, listing


def resolve_device(name: str) -> torch.device:
    spelling = name.strip().casefold()
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if spelling in ("auto", "cuda") and gpus:
        # Worker threads do not inherit the current device, so name it.
        return torch.device("cuda", torch.cuda.current_device())
    if spelling not in ("auto", "cpu", *gpus):
        raise HoldfastError(
            f"There is no device {name!r} here. Choose from {listing(['auto', 'cpu', *gpus])}."
        )
    return torch.device("cpu" if spelling == "auto" else spelling)


def send(array: np.ndarray, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """The array on the device, without waiting for a GPU. On the CPU they may share memory."""
    tensor = torch.as_tensor(array, dtype=dtype)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor if device.type == "cpu" else tensor.to(device)
