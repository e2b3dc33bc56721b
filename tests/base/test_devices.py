import pytest
import torch

from holdfast import HoldfastError
from holdfast.base.devices import CPU, resolve_device


def test_a_gpu_that_is_counted_but_cannot_run_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == CPU
    with pytest.raises(HoldfastError, match="no device 'cuda'"):
        resolve_device("cuda")
