"""Is the estimate of accuracy under shift honest? Generated data, where the truth can be measured.

python benchmarks/estimate.py [--seeds 50]
"""

import argparse

import numpy as np
import pandas as pd

from holdfast import InvariantClassifier


def sample(rows: int, agreement: float, rng: np.random.Generator) -> pd.DataFrame:
    """Two weak causal columns, two that carry the attribute, and four of noise."""
    y = rng.integers(2, size=rows)
    lamp = np.where(rng.random(rows) < agreement, y, 1 - y)
    x = rng.normal(size=(rows, 8)) + np.outer(y, [1, 1, 0, 0, 0, 0, 0, 0])
    x[:, 2:4] += 2 * lamp[:, None]
    return pd.DataFrame(x).add_prefix("x").assign(lamp=lamp, y=y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    runs = []
    for seed in range(options.seeds):
        rng = np.random.default_rng(seed)
        train, shifted = sample(600, 0.9, rng), sample(20_000, 0.5, rng)
        model = InvariantClassifier({"lamp": "causal"}, steps=options.steps, random_state=seed)
        truth = model.fit(train, train.y).score(shifted, shifted.y)
        low, high = model.shift_accuracy_interval_
        runs.append((model.shift_accuracy_, truth, low <= truth <= high))
    estimate, truth, covered = np.transpose(runs)
    error = np.std(estimate - truth, ddof=1) / len(runs) ** 0.5
    print(f"mean estimate {estimate.mean():.3f}, mean truth {truth.mean():.3f} (± {error:.3f})")
    print(f"the 90% interval held the truth in {covered.sum():.0f} of {len(runs)} seeds")


if __name__ == "__main__":
    main()
