"""The few candidates that a network which is trained whole can afford."""

from collections.abc import Sequence

import numpy as np

from holdfast.learners.learner import Architecture, Candidate

MODULE = Architecture("module", (), False, 1e-3, 128, 0, (0.1, 0.25, 0.5, 1.0), kind="whole")
FINETUNED = Architecture("finetuned", (), False, 5e-5, 32, 0, (0.25, 0.5, 1.0), kind="whole")

# By name: passes over the rows, the fewest and most steps, and how many candidates.
_BUDGETS = {MODULE.name: (20, 400, 5000, 5), FINETUNED.name: (4, 100, 3000, 3)}
_ORDER = ("balanced-adjusted", "balanced-cacm", "adjusted", "cacm", "balanced", "erm")


def whole_steps(shape: Architecture, rows: int) -> int:
    passes, fewest, most, _ = _BUDGETS[shape.name]
    return int(np.clip(passes * rows // shape.batch_size, fewest, most))


def on_whole(
    found: Sequence[Candidate], shape: Architecture, trials: int | None
) -> list[Candidate]:
    """The algorithms and settings of small models' candidates, less their L2 term."""
    moved = [
        Candidate(c.algorithm, shape, {k: v for k, v in c.setting.items() if k != "l2"})
        for c in found
        if c.architecture.hidden
    ]
    distinct = list(dict.fromkeys(moved))

    def turn(candidate: Candidate) -> tuple[int, int]:
        alike = [c for c in distinct if c.algorithm == candidate.algorithm]
        lead = _ORDER.index(candidate.algorithm) if candidate.algorithm in _ORDER else 0
        return alike.index(candidate), lead

    return sorted(distinct, key=turn)[: trials or _BUDGETS[shape.name][-1]]
