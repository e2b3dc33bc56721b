"""Generated tables and texts with two causes of the label, an easy one and a hard one."""

import numpy as np
import pandas as pd

from holdfast.bench.problem import draw_problem

CAUSES = ["easy", "hard"]
TRAINING_ROWS, TEST_ROWS = 3000, 3000


def present(rows: int, single: float, rng: np.random.Generator) -> np.ndarray:
    """[rows, causes], with the share `single` lacking one."""
    lacking = np.where(rng.random(rows) < single, rng.integers(2, size=rows), -1)
    return np.arange(2) != lacking[:, None]


def numbers(y: np.ndarray, has: np.ndarray, rng: np.random.Generator) -> dict:
    """One sharp column, or six faint ones. An absent cause is noise around 0."""
    sign, noise = 2 * y - 1, rng.normal(size=(12, len(y)))
    faint = {f"faint{n}": 0.8 * sign * has[:, 1] + noise[n] for n in range(6)}
    idle = {f"idle{n}": noise[n] for n in range(7, 12)}
    return {"sharp": 6 * sign * has[:, 0] + noise[6], **faint, **idle}


def interaction(y: np.ndarray, has: np.ndarray, rng: np.random.Generator) -> dict:
    """Eight columns that read one gauge, or the product of two signs."""
    sign, noise = 2 * y - 1, rng.normal(size=(12, len(y)))
    gauge = 4 * sign * has[:, 0] + noise[10]
    left = rng.choice([-1, 1], len(y))
    return {f"gauge{n}": gauge + 0.3 * noise[n] for n in range(8)} | {
        "left": left * has[:, 1] + 0.3 * noise[8],
        "right": left * sign * has[:, 1] + 0.3 * noise[9],
    }


def categories(y: np.ndarray, has: np.ndarray, rng: np.random.Generator) -> dict:
    """A code with 2 values, or one with 300. An absent cause has a value that tells nothing."""
    short, long = np.char.add("s", y.astype(str)), 2 * rng.integers(150, size=len(y)) + y
    idle = {f"idle{n}": rng.integers(100, size=len(y)).astype(str) for n in range(3)}
    return {name: np.char.add("v", values) for name, values in idle.items()} | {
        "short": np.where(has[:, 0], short, "none"),
        "long": np.where(has[:, 1], np.char.add("c", long.astype(str)), "none"),
    }


TABLES = {"numbers": numbers, "interaction": interaction, "categories": categories}


def table_task(name: str, seed: int, single: float, shortcut: bool = False) -> list[pd.DataFrame]:
    """Training and test rows. A `shortcut` follows the label in 95% and in 5% of them."""
    rng, frames = np.random.default_rng(seed), []
    for rows, share, tie in ((TRAINING_ROWS, single, 0.95), (TEST_ROWS, 1, 0.05)):
        y, has = rng.integers(2, size=rows), present(rows, share, rng)
        frame = pd.DataFrame(TABLES[name](y, has, rng)).assign(label=y)
        frame[CAUSES] = has
        if shortcut:
            frame["lamp"] = np.where(rng.random(rows) < tie, y, 1 - y)
            frame["glare"] = frame["lamp"] + 0.1 * rng.normal(size=rows)
        frames.append(frame)
    return frames


def text_task(seed: int, single: float) -> list[pd.DataFrame]:
    problem = draw_problem("synthetic-nlp", seed, None, None, single)
    return [
        pd.DataFrame(rows.causes, columns=CAUSES).assign(text=rows.inputs, label=rows.y)
        for rows in (problem.train, problem.test)
    ]
