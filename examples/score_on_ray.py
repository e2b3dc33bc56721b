"""Batch scoring on Ray Data: python score_on_ray.py MODEL ROWS.parquet OUT_FOLDER.

Ray does not keep the order of the rows, so each row's columns go out beside its prediction.
"""

import sys
from pathlib import Path

import pandas as pd
import ray

import holdfast


class Scorer:
    """Each worker gets the model once. It needs no copy of the model's folder."""

    def __init__(self, model) -> None:
        self.model = model

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(prediction=self.model.predict(rows))


folder, source, out = (str(Path(name).resolve()) for name in sys.argv[1:])
ray.data.read_parquet(source).map_batches(
    Scorer,
    fn_constructor_args=[holdfast.load(folder)],
    batch_format="pandas",
    batch_size=50_000,
    compute=ray.data.ActorPoolStrategy(min_size=1),
).write_parquet(out)
