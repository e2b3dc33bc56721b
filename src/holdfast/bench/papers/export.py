"""Synthetic NLP as files: the very rows that a sweep draws for a seed, and its feature lists."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from holdfast.base.files import replace_file
from holdfast.base.seeds import generator
from holdfast.bench.datasets.dataset import ENV, LABEL, Rows
from holdfast.bench.datasets.synthetic_nlp import CAUSES, CLASSES, feature_lists
from holdfast.bench.problem import draw_problem
from holdfast.errors import HoldfastError

NAME = "synthetic-nlp"


def export_synthetic_nlp(seed: int, single_cause: float | None, out: Path) -> list[str]:
    """The names of the files that it wrote."""
    problem = draw_problem(NAME, seed, None, None, single_cause)
    seen, lists = _table(problem.train), feature_lists(generator(seed, NAME))
    tables = {
        "train.csv": seen[~problem.train_held_out].sample(frac=1, random_state=0),
        "validation.csv": seen[problem.train_held_out].sample(frac=1, random_state=0),
        "test.csv": _table(problem.test),
    }
    words = {
        f"{label}_{cause}": sorted(listed.tolist())
        for cause, by_class in zip(CAUSES, lists.causes, strict=True)
        for label, listed in zip(CLASSES, by_class, strict=True)
    }
    files = {name: table.to_csv(index=False, lineterminator="\n") for name, table in tables.items()}
    files["features.json"] = json.dumps(words | {"regular_vocab": sorted(lists.regular.tolist())})
    try:
        for name, content in files.items():
            if (out / name).exists() and (out / name).read_bytes() != content.encode():
                raise HoldfastError(f"{out / name} exists. Remove it, or choose another --out.")
        out.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            replace_file(out / name, content.encode())
    except OSError as error:
        raise HoldfastError(f"Cannot write to {out}: {error.strerror}.") from error
    return list(files)


def _table(rows: Rows) -> pd.DataFrame:
    table = pd.DataFrame({"text": rows.inputs, LABEL: np.array(CLASSES)[rows.y]})
    table[list(CAUSES)] = np.asarray(rows.causes, dtype=int)
    return table.assign(**{ENV: rows.codes[ENV]}) if ENV in rows.codes else table
