"""Time and peak memory of `holdfast fit` and `predict`, as whole processes. For Linux."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

OPTIONS = {
    "census": "--label income --shift sex=selected --env site",
    "reviews": "--label sentiment --text text --shift source=selected",
    "heart": "--label disease --env hospital",
}
MULTIPLES = (1, 10, 100)
STREAMED_ROWS = (1_000_000, 10_000_000)

# A child's peak includes its parent's, so a bare interpreter starts each command and measures it.
_MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and megabytes, imports included."""
    command = [
        sys.executable,
        "-c",
        _MEASURE,
        sys.executable,
        "-m",
        "holdfast",
        *map(str, arguments),
    ]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        raise SystemExit(run.stderr)
    seconds, kilobytes = map(float, run.stdout.split())
    return seconds, kilobytes / 1024


def enlarged(table: pd.DataFrame, multiple: int) -> pd.DataFrame:
    """Census rows many times over, with their ages and hours moved a little."""
    rng = np.random.default_rng(0)
    large = pd.concat([table] * multiple).sample(frac=1, random_state=0)
    for name in ("age", "hours_per_week"):
        large[name] = (large[name] + rng.normal(size=len(large))).round(2)
    return large


def report_rows(data: Path, device: str) -> None:
    table = pd.read_csv(data / "tasks" / "census" / "train.csv")
    print("| rows | `fit` | `predict` | `fit`, times the row above | `predict`, the same |")
    print("|---|---|---|---|---|")
    before = None
    for multiple in MULTIPLES:
        with tempfile.TemporaryDirectory() as folder:
            train, model = Path(folder, "train.csv"), Path(folder, "model")
            enlarged(table, multiple).to_csv(train, index=False)
            fit = cost("fit", train, *OPTIONS["census"].split(), "--device", device, "--out", model)
            costs = np.array([fit, cost("predict", model, train, "--out", os.devnull)])
        growth = ["", ""] if before is None else [f"{r:.1f}" for r in costs[:, 0] / before[:, 0]]
        print(f"| {multiple * len(table):,} | {' | '.join(_cells(costs) + growth)} |", flush=True)
        before = costs


def report_streaming(data: Path, device: str) -> None:
    """With a small model, since its size adds the same to every file."""
    train = data / "tasks" / "census" / "train.csv"
    block = pa.Table.from_pandas(
        enlarged(pd.read_csv(train), 100)[: STREAMED_ROWS[0]], preserve_index=False
    )
    print("| rows | `predict`, CSV | `predict`, Parquet |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        cost("fit", train, *OPTIONS["census"].split(), "--trials", 4, "--steps", 20, "--out", model)
        for rows in STREAMED_ROWS:
            costs = []
            for suffix, writer in (("csv", csv.CSVWriter), ("parquet", parquet.ParquetWriter)):
                source, out = Path(folder, f"rows.{suffix}"), Path(folder, f"out.{suffix}")
                with writer(source, block.schema) as file:
                    for _ in range(rows // len(block)):
                        file.write_table(block)
                costs.append(cost("predict", model, source, "--out", out))
            print(f"| {rows:,} | {' | '.join(_cells(np.array(costs)))} |", flush=True)


def report_defaults(data: Path, device: str) -> None:
    print("| task | one plain candidate | default fit | time ratio | memory ratio |")
    print("|---|---|---|---|---|")
    for name, options in OPTIONS.items():
        with tempfile.TemporaryDirectory() as out:
            train = data / "tasks" / name / "train.csv"
            fit = ["fit", train, *options.split(), "--device", device, "--out", out]
            costs = np.array([cost(*fit, "--algorithm", "erm", "--trials", 1), cost(*fit)])
        ratios = [f"{ratio:.1f}" for ratio in costs[1] / costs[0]]
        print(f"| {name} | {' | '.join(_cells(costs) + ratios)} |", flush=True)


def _cells(costs: np.ndarray) -> list[str]:
    return [f"{seconds:.0f} s, {megabytes:,.0f} MB" for seconds, megabytes in costs]
