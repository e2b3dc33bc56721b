"""A default fit with one worker and with two, by the clock."""

import json
import time
import warnings
from pathlib import Path

import pandas as pd

from holdfast import InvariantClassifier

# A table under the data folder, its label, and what is declared.
FITS = {
    "tasks/census/train.csv": ("income", {"shifts": {"sex": "selected"}, "env": "site"}),
    "natural/readmission/train.csv.gz": None,
    "natural/rain/train.csv.gz": None,
}


def report(data: Path, device: str) -> None:
    warnings.simplefilter("ignore")
    print("| table | one worker | two | times sooner |\n|---|--:|--:|--:|")
    for name, known in FITS.items():
        table = pd.read_csv(path := data / name, low_memory=False)
        if known is None:
            described = json.loads(path.with_name("task.json").read_text())
            known = described["label"], {key: described[key] for key in ("env", "subject", "time")}
        label, declared = known
        # No run is to pay for imports.
        InvariantClassifier(**declared, steps=1).fit(some := table.sample(500), some[label])
        seconds, chosen = [], []
        for workers in (1, 2):
            model = InvariantClassifier(**declared, device=device, n_jobs=workers)
            start = time.perf_counter()
            chosen.append(model.fit(table, table[label]).estimates_)
            seconds.append(time.perf_counter() - start)
        assert all(found.equals(chosen[0]) for found in chosen)
        one, two = seconds
        print(f"| {path.parent.name} | {one:.1f} s | {two:.1f} s | {one / two:.2f} |", flush=True)
