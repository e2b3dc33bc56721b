"""Time and peak memory of a default `holdfast fit`, against a fit of one plain linear candidate.

python benchmarks/cost.py ../shared/data
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

OPTIONS = {
    "census": "--label income --shift sex=selected --env site",
    "reviews": "--label sentiment --text text --shift source=selected",
    "heart": "--label disease --env hospital",
}


def cost(train: Path, options: str) -> tuple[float, float]:
    """Seconds and megabytes of the whole process, imports included. For Linux."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "holdfast", "fit", train, *options.split(), "--out", out]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"holdfast fit {train} {options} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with tasks/")
    data = parser.parse_args().data
    print("| task | one plain candidate | default fit | time ratio | memory ratio |")
    print("|---|---|---|---|---|")
    for name, options in OPTIONS.items():
        train = data / "tasks" / name / "train.csv"
        plain, default = cost(train, f"{options} --algorithm erm --trials 1"), cost(train, options)
        cells = [f"{seconds:.0f} s, {megabytes:.0f} MB" for seconds, megabytes in (plain, default)]
        cells += [f"{ours / theirs:.1f}" for ours, theirs in zip(default, plain, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
