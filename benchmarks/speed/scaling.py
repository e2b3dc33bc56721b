"""Time and peak memory of the commands as the rows grow, as whole processes. For Linux."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from holdfast import load

OPTIONS = "--label income --shift sex=selected --env site"
MULTIPLES = (1, 100, 1000)
# A child's peak includes its parent's, so a bare interpreter starts each command and measures it.
_MEASURE = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
)


def cost(*arguments: object) -> tuple[float, float]:
    """CPU seconds and megabytes, imports included."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "holdfast"]
    run = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)
    if run.returncode:
        raise SystemExit(run.stderr)
    seconds, kilobytes = map(float, run.stdout.split())
    return seconds, kilobytes / 1024


def cell(*arguments: object) -> str:
    return "{:.0f} s, {:,.0f} MB".format(*cost(*arguments))


def write_enlarged(table: pd.DataFrame, multiple: int, paths: list[Path]) -> None:
    """Census rows many times over, with their ages and hours moved a little."""
    rng, schema = np.random.default_rng(0), None
    with ExitStack() as stack:
        for _ in range(multiple):
            rows = table.sample(frac=1, random_state=rng)
            for name in ("age", "hours_per_week"):
                rows[name] = (rows[name] + (multiple > 1) * rng.normal(size=len(rows))).round(2)
            block = pa.Table.from_pandas(rows, preserve_index=False)
            if schema is None:
                schema, kinds = block.schema, (csv.CSVWriter, parquet.ParquetWriter)
                writers = [
                    stack.enter_context(k(p, schema)) for k, p in zip(kinds, paths, strict=True)
                ]
            for writer in writers:
                writer.write_table(block)


def report_rows(data: Path, device: str) -> None:
    table, test = (pd.read_csv(data / "tasks" / "census" / f"{n}.csv") for n in ("train", "test"))
    print("| rows | `fit`, CSV | `fit`, Parquet | its test accuracy | `predict` | `evaluate` |")
    print("|--:|---|---|--:|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"train.{suffix}") for suffix in ("csv", "parquet")]
        model, small = Path(folder, "model"), Path(folder, "small")
        options = [*OPTIONS.split(), "--device", device]
        for multiple in MULTIPLES:
            write_enlarged(table, multiple, paths)
            cells = [cell("fit", path, *options, "--out", model) for path in paths]
            cells.append(f"{load(model).evaluate(test, test.income).accuracy:.3f}")
            # One model scores every file, and a small one, since its size adds the same to each.
            if not small.exists():
                cost("fit", paths[0], *options, "--trials", 1, "--steps", 5, "--out", small)
            cells.append(cell("predict", small, paths[1], "--out", Path(folder, "out.parquet")))
            cells.append(cell("evaluate", small, paths[1]))
            print(f"| {multiple * len(table):,} | {' | '.join(cells)} |", flush=True)
