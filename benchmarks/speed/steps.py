"""One training step with each penalty, as a multiple of the step with none."""

import copy
import time
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import peer
import torch
from torch import Tensor, nn

from holdfast import CACMPenalty

GAMMA = 0.01

_BATCHES, _ROUNDS, _SECONDS_A_TURN = 16, 100, 0.015


class Shape(NamedTuple):
    widths: tuple[int, ...]
    envs: int
    rows_each: int
    values: int
    # How often the attribute is set to the label. Otherwise it is random.
    tie: float = 0.9

    def __str__(self) -> str:
        inputs, *hidden, classes = self.widths
        sizes = f"{inputs}, {len(hidden)} x {hidden[0]}, {classes}, {self.envs} x {self.rows_each}"
        return f"{sizes}, {self.values}" + ("" if self.tie else ", always random")


class Batch(NamedTuple):
    x: Tensor
    y: Tensor
    attribute: Tensor
    env: Tensor


SHAPES = (
    Shape((3, 256, 256, 256, 5), 2, 128, 5),
    Shape((392, 390, 390, 2), 2, 64, 2),
    Shape((128, 256, 256, 10), 4, 128, 10),
    Shape((128, 256, 256, 10), 4, 128, 10, tie=0),
)

Penalty = Callable[[Tensor, Batch], Tensor]


def draw(shape: Shape, device: str = "cpu") -> Batch:
    rows = shape.envs * shape.rows_each
    y = torch.randint(shape.widths[-1], (rows,))
    attribute = y.where(torch.rand(rows) < shape.tie, torch.randint(shape.values, (rows,)))
    parts = torch.randn(rows, shape.widths[0]), y, attribute, torch.arange(rows) // shape.rows_each
    return Batch(*(part.to(device) for part in parts))


def ours(**options) -> Penalty:
    penalty = CACMPenalty({"a": "causal"}, **options)
    return lambda logits, batch: penalty(logits, batch.y, {"a": batch.attribute}, env=batch.env)


def theirs(shape: Shape) -> Penalty:
    return lambda logits, batch: peer.penalty(logits, batch.y, batch.attribute, shape.envs, GAMMA)


def disagreement(shape: Shape) -> float:
    """The larger relative difference of the two RBF penalties, in value or gradient, in float64."""
    batch = draw(shape)
    logits = (3 * torch.randn(len(batch.y), shape.widths[-1], dtype=torch.float64)).requires_grad_()
    alike = ours(kernel="rbf", gamma=GAMMA, reduction="sum", weight=1 / peer.pairs_of(shape.envs))
    values = [penalty(logits, batch) for penalty in (alike, theirs(shape))]
    gradients = [torch.autograd.grad(value, logits)[0] for value in values]
    return max(((a - b).norm() / b.norm()).item() for a, b in (values, gradients))


def stepper(network: nn.Module, penalty: Penalty | None, batches: list[Batch]):
    """A function that takes so many steps, and returns the seconds of each."""
    network = copy.deepcopy(network)
    # The fused Adam gives the quickest plain step, and so the least flattering ratios.
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-5, fused=True)
    wait = torch.cuda.synchronize if batches[0].x.is_cuda else lambda: None

    def run(steps: int) -> float:
        wait()
        start = time.perf_counter()
        for step in range(steps):
            batch = batches[step % len(batches)]
            optimiser.zero_grad()
            logits = network(batch.x)
            loss = nn.functional.cross_entropy(logits, batch.y)
            (loss if penalty is None else loss + penalty(logits, batch)).backward()
            optimiser.step()
        wait()
        return (time.perf_counter() - start) / steps

    return run


def measure(shape: Shape, penalties: list[Penalty], device: str) -> list[float]:
    """The plain step's milliseconds, then each penalty's median ratio to it within a round."""
    layers = [part for pair in pairwise(shape.widths) for part in (nn.Linear(*pair), nn.ReLU())]
    network = nn.Sequential(*layers[:-1]).to(device)
    batches = [draw(shape, device) for _ in range(_BATCHES)]
    runs = [stepper(network, penalty, batches) for penalty in (None, *penalties)]
    turns = [max(round(_SECONDS_A_TURN / min(run(1), run(2))), 1) for run in runs]
    seconds = np.array(
        [[run(steps) for run, steps in zip(runs, turns, strict=True)] for _ in range(_ROUNDS)]
    )
    return [1000 * np.median(seconds[:, 0]), *np.median(seconds[:, 1:] / seconds[:, :1], axis=0)]


def report(device: str) -> None:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    worst = max(map(disagreement, SHAPES))
    print(f"In float64, the RBF penalties and their gradients differ by {worst:.0e} at most.\n")
    if not worst < 1e-9:
        raise SystemExit("That is too much: their times cannot be compared.")
    print("| shape | plain step | DoWhy | our RBF | our mean difference |\n|---|---|---|---|---|")
    for shape in SHAPES:
        penalties = [theirs(shape), ours(kernel="rbf", gamma=GAMMA), ours(kernel="mean")]
        plain, dowhy, rbf, mean = measure(shape, penalties, device)
        print(f"| {shape} | {plain:.1f} ms | {dowhy:.1f} | {rbf:.2f} | {mean:.2f} |", flush=True)
    torch.set_num_threads(threads)
