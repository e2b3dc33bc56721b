"""Slabs: one number in [0, 1] causes the label, and each attribute is an input beside it.

Appendices C.2 and D.1 of the CACM paper. The selected and anti-causal slabs are ours.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from holdfast.base.groups import Codes, Floats
from holdfast.bench.datasets.dataset import Dataset, Draw, Rows, moved, rates

ROWS_PER_DOMAIN = 10_000
CLASSES = 5
NOISE = 0.1

_HALF_WIDTHS = (0.4, 0.5, 0.8)
# The independent attribute is a quantity. Groups and cells use these bins of it.
_EDGES = (-0.4, 0.0, 0.4)


def _paper(source: Draw, tied: bool, independent: bool) -> list[Rows]:
    rng, domains = source.rng, []
    for rate, half_width in zip(rates(source, 0.9, 1.0, 0.0), _HALF_WIDTHS, strict=True):
        position, causal, y = _labelled(ROWS_PER_DOMAIN, rng)
        columns, codes = [position], {}
        if tied:
            codes["tied"] = _following(y, rate, rng)
            columns.append(codes["tied"].astype(float))
        if independent:
            columns.append(rng.uniform(-half_width, half_width, len(y)))
            codes["independent"] = np.searchsorted(_EDGES, columns[-1])
        domains.append(Rows(np.stack(columns, 1, dtype=np.float32), y, causal, codes))
    return domains


def _confounded(source: Draw) -> list[Rows]:
    rng, domains = source.rng, []
    for rate, confounded, pushed in zip(
        rates(source, 1.0, 0.9, 0.8), (0.25, 0.25, 0.75), (0.9, 0.9, 0.0), strict=True
    ):
        position, *chances = rng.random((4, ROWS_PER_DOMAIN))
        causal, confounder = (4 * position).astype(np.int64), chances[0] < confounded
        y = causal + (confounder & (chances[1] < pushed))
        shown = (confounder & (chances[2] < rate)).astype(np.int64)
        inputs = np.stack([position, 2 * shown], 1, dtype=np.float32)
        domains.append(Rows(inputs, y, causal, {"tied": shown}))
    return domains


def _selected(source: Draw) -> list[Rows]:
    """The attribute is drawn at random. Then rows are kept by how it goes with the label."""
    rng, domains = source.rng, []
    for number, rate in enumerate(rates(source, 0.9, 0.8, 0.9)):
        position, causal, y = _labelled(2 * CLASSES * ROWS_PER_DOMAIN, rng)
        tied = rng.integers(CLASSES, size=len(y))
        favoured = tied == (y if number < 2 else abs(y - 1))
        chance = np.where(favoured, rate, (1 - rate) / (CLASSES - 1))
        kept = np.flatnonzero(rng.random(len(y)) < chance / chance.max())[:ROWS_PER_DOMAIN]
        domains.append(_rows(position[kept], tied[kept], y[kept], causal[kept]))
    return domains


def _anti_causal(source: Draw) -> list[Rows]:
    """A hidden confounder sets the label and the attribute. The label then sets the slab."""
    rng, domains = source.rng, []
    for rate in rates(source, 0.9, 1.0, 0.0):
        confounder = rng.integers(CLASSES, size=ROWS_PER_DOMAIN)
        y = moved(confounder, CLASSES, NOISE, rng)
        slab = moved(y, CLASSES, NOISE, rng)
        position = (slab + rng.random(len(y))) / CLASSES
        domains.append(_rows(position, _following(confounder, rate, rng), y, slab))
    return domains


def _labelled(rows: int, rng: np.random.Generator) -> tuple[Floats, Codes, Codes]:
    position = rng.random(rows)
    causal = (CLASSES * position).astype(np.int64)
    # An inference: the authors' code for MNIST makes the noise and the attribute by one rule.
    return position, causal, _following(causal, 1 - NOISE, rng)


def _following(values: Codes, rate: float, rng: np.random.Generator) -> Codes:
    return np.where(rng.random(len(values)) < rate, values, abs(values - 1))


def _rows(position: Floats, tied: Codes, y: Codes, causal: Codes) -> Rows:
    return Rows(np.stack([position, tied], 1, dtype=np.float32), y, causal, {"tied": tied})


def _slab(
    build: Callable[[Draw], list[Rows]],
    shifts: Mapping[str, str],
    test_domain: str,
    anti_causal: bool = False,
) -> Dataset:
    return Dataset(
        build,
        shifts,
        test_domain,
        hidden=(256, 256, 256),
        batch_size=256,
        steps=5000,
        revision="2",
        linear_features=True,
        fixed={"kernel": "mean"},
        columns=("position", *shifts),
        anti_causal=anti_causal,
    )


_NEVER, _WIDER = "attribute never equals the label", "independent attribute within 0.8 of 0"
SLABS = {
    "slab-causal": _slab(partial(_paper, tied=True, independent=False), {"tied": "causal"}, _NEVER),
    "slab-independent": _slab(
        partial(_paper, tied=False, independent=True), {"independent": "independent"}, _WIDER
    ),
    "slab-both": _slab(
        partial(_paper, tied=True, independent=True),
        {"tied": "causal", "independent": "independent"},
        f"tied {_NEVER}; {_WIDER}",
    ),
    "slab-confounded": _slab(
        _confounded, {"tied": "confounded"}, "confounder on in 75% of rows, and moves no label"
    ),
    "slab-selected": _slab(
        _selected, {"tied": "selected"}, "attribute is the next class down in 90% of rows"
    ),
    "slab-anti-causal": _slab(
        _anti_causal, {"tied": "confounded"}, "attribute never equals the confounder", True
    ),
}
