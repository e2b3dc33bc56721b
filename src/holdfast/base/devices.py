"""Where to train, and how arrays and weights get there and back."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from holdfast.base.workers import ThreadLimit
from holdfast.errors import HoldfastError, listing

CPU = torch.device("cpu")


def resolve_device(name: str) -> torch.device:
    spelling = name.strip().casefold()
    # The count includes GPUs that the driver is too old to run.
    usable = spelling != "cpu" and torch.cuda.is_available()
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count() if usable else 0)]
    if spelling in ("auto", "cuda") and gpus:
        # Worker threads do not inherit the current device, so name it.
        return torch.device("cuda", torch.cuda.current_device())
    if spelling not in ("auto", "cpu", *gpus):
        raise HoldfastError(
            f"There is no device {name!r} here. Choose from {listing(['auto', 'cpu', *gpus])}."
        )
    return torch.device("cpu" if spelling == "auto" else spelling)


@contextmanager
def seeded(device: torch.device, seed: int) -> Iterator[None]:
    """torch's global generators draw from this seed, and are then left as they were."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        # torch.manual_seed would seed the other GPUs too.
        for generator in (
            torch.default_generator,
            *(torch.cuda.default_generators[n] for n in gpus),
        ):
            generator.manual_seed(seed)
        yield


def _limit_torch() -> tuple[int, Callable[[], object]]:
    # A thread keeps the count that it first saw, which may be that of a worker.
    with ThreadPoolExecutor(1) as fresh:
        threads = fresh.submit(torch.get_num_threads).result()
    return threads, partial(torch.set_num_threads, threads)


_ONE_THREAD = ThreadLimit(_limit_torch)


@contextmanager
def on_one_thread() -> Iterator[None]:
    """And with denormal numbers as 0, since decaying weights would be slow to compute with."""
    with _ONE_THREAD:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


def send(array: np.ndarray, device: torch.device) -> Tensor:
    """The array on the device, without waiting for a GPU. On the CPU they may share memory."""
    tensor = torch.from_numpy(array)
    if device == CPU:
        return tensor
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def precision(tensor: Tensor) -> type:
    """The NumPy type of a float32 or float64 tensor."""
    return np.float32 if tensor.dtype == torch.float32 else np.float64


def snapshot(module: torch.nn.Module) -> dict[str, np.ndarray]:
    """A copy of a module's state on the host. NumPy has no bfloat16."""
    tensors = {n: t for n, t in module.state_dict().items() if isinstance(t, Tensor)}
    return {
        name: (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu().numpy().copy()
        for name, tensor in tensors.items()
    }


def restore(module: torch.nn.Module, state: Mapping[str, np.ndarray]) -> None:
    tensors = {name: torch.tensor(array) for name, array in state.items()}
    others = {n: t for n, t in module.state_dict().items() if not isinstance(t, Tensor)}
    try:
        module.load_state_dict(tensors | others)
    except RuntimeError as error:
        raise HoldfastError(
            f"The saved weights do not fit this network. Use the one that was trained. {error}"
        ) from error
