"""The CACM paper's protocol on slab-causal, and on other readings of what the paper leaves unsaid.

python benchmarks/slab_protocol.py OUT [--variant NAME]... [--entrant NAME]... [--trials N]
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from holdfast.bench.datasets import DATASETS
from holdfast.bench.datasets.dataset import ENV, Rows, moved
from holdfast.bench.datasets.slab import CLASSES, NOISE, ROWS_PER_DOMAIN
from holdfast.bench.folder import Entrant, SweepFolder
from holdfast.bench.formats import format_rows
from holdfast.bench.sources import find_sources
from holdfast.bench.sweep import Budget, Machines, run_sweep
from holdfast.bench.table import read_rows
from holdfast.causal.graph import Constraint

OURS = "slab-causal"
ENTRANTS = {
    "erm": {"algorithm": "erm"},
    "cacm": {"algorithm": "cacm"},
    "incorrect": {
        "algorithm": "cacm",
        "constraints": (Constraint("tied", (ENV,)),),
        "verdict": "incorrect",
    },
}


def to_any_class(y, rng):
    return moved(y, CLASSES, NOISE, rng)


def to_the_class_below(y, rng):
    """By the rule that the paper gives for the attribute."""
    return np.where(rng.random(len(y)) < NOISE, abs(y - 1), y)


def to_a_neighbour(y, rng):
    step = np.where(rng.random(len(y)) < NOISE, rng.choice([-1, 1], len(y)), 0)
    last = CLASSES - 1
    return last - abs(last - abs(y + step))


def slabs(draw, noise=to_any_class, rows=ROWS_PER_DOMAIN, follows_noise=True):
    domains = []
    for rate in (0.9, 1.0, 0.0):
        position = draw.rng.random(rows)
        causal = (CLASSES * position).astype(np.int64)
        y = noise(causal, draw.rng)
        followed = y if follows_noise else causal
        tied = np.where(draw.rng.random(rows) < rate, followed, abs(followed - 1))
        inputs = np.stack([position, tied], 1, dtype=np.float32)
        domains.append(Rows(inputs, y, causal, {"tied": tied}))
    return domains


VARIANTS = {
    "noise-below": {"build": partial(slabs, noise=to_the_class_below)},
    "noise-beside": {"build": partial(slabs, noise=to_a_neighbour)},
    "noise-last": {"build": partial(slabs, follows_noise=False)},
    "fewer-rows": {"build": partial(slabs, rows=1000)},
    "two-layers": {"hidden": (256, 256)},
}
# At import, so that the worker processes have them too.
DATASETS.update({name: replace(DATASETS[OURS], **changes) for name, changes in VARIANTS.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path, help="the sweep's folder; an old one is resumed")
    parser.add_argument("--variant", action="append", choices=VARIANTS)
    parser.add_argument("--entrant", action="append", choices=ENTRANTS)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    names, chosen = options.variant or [OURS], options.entrant or ENTRANTS
    entrants = [Entrant(name, **ENTRANTS[entrant]) for name in names for entrant in chosen]
    budget, machines = Budget(options.trials, options.seeds, None), Machines("cpu", None, None)
    run_sweep(entrants, find_sources(names, None), budget, machines, options.out, print)
    for rule in ("oracle", "train-domain"):
        rows = read_rows(SweepFolder(options.out), rule)
        print(format_rows([rows[entrant] for entrant in entrants], "markdown", False), end="\n\n")


if __name__ == "__main__":
    main()
