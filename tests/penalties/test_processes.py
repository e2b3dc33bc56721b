import os
import subprocess
import sys

import pytest
import torch

from holdfast import CACMPenalty

SHIFTS = {"color": "causal", "age": "selected"}
# Unequal batches. Alone, neither has two colours to compare.
PARTS = slice(0, 25), slice(25, 60)


def gradient(rows, kernel, wrap=lambda network: network):
    generator = torch.Generator().manual_seed(0)
    x, age = torch.randn(60, 4, generator=generator), torch.rand(60, generator=generator)
    y, color = torch.arange(60) % 2, ["red"] * 25 + ["blue"] * 35
    network = torch.nn.Linear(4, 2, bias=False)
    network.weight.data = torch.randn(2, 4, generator=generator)
    wrapped, penalty = wrap(network), CACMPenalty(SHIFTS, kernel=kernel, distributed=True)
    value = penalty(wrapped(x[rows]), y[rows], {"color": color[rows], "age": age[rows]})
    value.backward()
    return value.detach(), network.weight.grad


@pytest.mark.slow
def test_two_processes_give_the_value_and_gradient_of_the_global_batch(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = [[sys.executable, __file__, str(rank), tmp_path] for rank in (0, 1)]
    workers = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [worker.wait(120) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    expected = [gradient(slice(None), kernel) for kernel in ("mean", "rbf")]
    assert all(gradient.norm() > 1e-3 for _, gradient in expected)
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), sys.argv[2]
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    parallel = torch.nn.parallel.DistributedDataParallel
    found = [gradient(PARTS[rank], kernel, parallel) for kernel in ("mean", "rbf")]
    torch.save(found, f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()
