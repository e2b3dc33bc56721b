"""holdfast's speed beside DoWhy's and plain PyTorch's, and its growth with the rows.

python benchmarks/speed ../shared/data [--only PART]... [--device cuda]
"""

import argparse
from pathlib import Path

import embedding
import peer
import scaling
import search
import steps
import workers

PARTS = {
    "steps": lambda data, device: steps.report(device),
    "search": search.report,
    "rows": scaling.report_rows,
    "workers": workers.report,
    "embedding": embedding.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder with tasks/")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    options = parser.parse_args()
    parts = options.only or list(PARTS)
    if {"steps", "search"} & set(parts) and not peer.is_installed():
        parser.error(f"steps and search need DoWhy: {peer.INSTALL}")
    if set(parts) != {"steps"} and not (options.data / "tasks").is_dir():
        parser.error(f"{options.data} has no folder tasks/")
    for name in parts:
        print(f"\n## {name}\n", flush=True)
        PARTS[name](options.data, options.device)


if __name__ == "__main__":
    main()
