"""Are the audit and the estimate honest? Generated data of each shift type, with a known truth.

python benchmarks/estimate.py [--seeds 100] [--trials 12] [--steps 100]
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from holdfast import HoldfastWarning, InvariantClassifier
from holdfast.causal.graph import SHIFTS
from holdfast.data.spec import Roles
from holdfast.diagnostics.audit import audit

ROWS = 600
AGREEMENT = np.array([0.9, 0.8])


def sample(shift: str, rows: int, rng: np.random.Generator, tied: bool = True) -> pd.DataFrame:
    """Two weak causes of the label, two columns that show `lamp`, four of noise, and two sites.

    The confounded label causes its features: otherwise `fit` gives no estimate.
    """
    many = 4 * rows
    site, hidden, lamp = rng.integers(2, size=(3, many))
    y = np.where(rng.random(many) < 0.9, hidden, 1 - hidden)
    agrees = rng.random(many) < AGREEMENT[site]
    kept = np.ones(many, dtype=bool)
    if shift == "independent":
        lamp = (rng.random(many) < 0.3 + 0.4 * site).astype(int)
    elif shift == "selected" and tied:
        kept = (lamp == y) == agrees
    elif tied:
        parent = y if shift == "causal" else hidden
        lamp = np.where(agrees, parent, 1 - parent)
    x = rng.normal(size=(many, 8)) + np.outer(y, [1, 1, 0, 0, 0, 0, 0, 0])
    x[:, 2:4] += 2 * lamp[:, None]
    return pd.DataFrame(x).add_prefix("x").assign(lamp=lamp, site=site, y=y)[kept].head(rows)


def audit_is_right(shift: str, seed: int) -> bool:
    table = sample(shift, ROWS, np.random.default_rng(seed))
    found = audit(table.drop(columns="y"), table.y, ["lamp"], "site", Roles())
    return found.is_tied("lamp") == (shift != "independent")


def trial(shift: str, seed: int, trials: int, steps: int) -> tuple[float, ...]:
    rng = np.random.default_rng(seed)
    train, shifted = sample(shift, ROWS, rng), sample(shift, 20_000, rng, tied=False)
    model = InvariantClassifier({"lamp": shift}, env="site", anti_causal=shift == "confounded")
    with warnings.catch_warnings(action="ignore", category=HoldfastWarning):
        model.set_params(trials=trials, steps=steps, random_state=seed).fit(train, train.y)
    truth = model.score(shifted, shifted.y)
    low, high = model.shift_accuracy_interval_ or (np.nan, np.nan)
    return (
        audit_is_right(shift, seed),
        model.shift_accuracy_,
        truth,
        high - low,
        low <= truth <= high,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    print("| shift | `audit` is right | mean estimate | mean truth | interval's width | it holds |")
    print("|---|---|---|---|---|---|")
    for shift in SHIFTS:
        jobs = product([shift], range(options.seeds), [options.trials], [options.steps])
        runs = Parallel(-1)(delayed(trial)(*job) for job in jobs)
        right, estimate, truth, width, held = np.transpose(runs)
        means = " | ".join(f"{np.nanmean(figure):.3f}" for figure in (estimate, truth, width))
        given = np.isfinite(width).sum()
        print(
            f"| `{shift}` | {right.sum():.0f} of {len(runs)} | {means} | {held.sum():.0f} of "
            f"{given} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
