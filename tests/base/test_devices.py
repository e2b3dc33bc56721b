import pytest
import torch

from holdfast import HoldfastError
from holdfast.base.devices import CPU, resolve_device, seeded


def test_a_gpu_that_is_counted_but_cannot_run_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert resolve_device("auto") == CPU
    with pytest.raises(HoldfastError, match="no device 'cuda'"):
        resolve_device("cuda")


def test_a_seed_holds_for_a_while_and_reaches_no_other_device(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _: pytest.fail("it seeded the GPUs"))
    state = torch.get_rng_state()
    with seeded(CPU, 7):
        drawn = torch.rand(3)
    assert torch.equal(drawn, torch.rand(3, generator=torch.Generator().manual_seed(7)))
    assert torch.equal(torch.get_rng_state(), state)
