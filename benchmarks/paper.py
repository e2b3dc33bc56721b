"""Print a sweep's results beside the CACM paper's, as the Markdown tables of docs/papers.md."""

import argparse
from pathlib import Path

from holdfast.bench.folder import Entrant, SweepFolder
from holdfast.bench.formats import percent
from holdfast.bench.plan import FOR_SHIFTS
from holdfast.bench.table import Row, read_rows

# Tables 11 to 16, with test-domain validation and no early stopping: erm, irm, vrex, mmd, coral,
# dann, cmmd, cdann and cacm.
PAPER = {
    "slab-causal": (32.2, 68.4, 66.0, 23.3, 28.6, 44.6, 36.7, 40.0, 94.1),
    "slab-independent": (86.3, 84.7, 84.1, 86.0, 87.6, 84.0, 85.3, 84.9, 86.4),
    "slab-both": (26.4, 51.0, 23.3, 23.8, 21.7, 46.4, 27.6, 40.5, 84.3),
    "mnist-causal": (30.9, 50.0, 30.3, 29.7, 28.5, 20.7, 29.4, 30.8, 70.4),
    "mnist-independent": (61.9, 61.2, 62.1, 62.2, 62.5, 61.9, 62.3, 61.8, 62.4),
    "mnist-both": (25.2, 39.6, 23.3, 24.1, 23.5, 32.0, 32.2, 30.8, 54.1),
}
FAR = 5


def cells(row: Row) -> list[str]:
    return [percent(row.score, row.score_se), percent(row.worst_group, None)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a sweep of every algorithm on the six datasets")
    folder = SweepFolder(parser.parse_args().folder)
    oracle, blind = read_rows(folder, "oracle"), read_rows(folder, "reweighted")
    for dataset, published in PAPER.items():
        first = blind[Entrant(dataset, "erm")]
        print(f"### {dataset}\n\nTest domain: {first.test_domain}.\n")
        print(f"| algorithm | paper | `oracle` | worst group | `{first.selection}` | worst group |")
        print("|---|--:|--:|--:|--:|--:|")
        theirs = dict(zip(FOR_SHIFTS, published, strict=False))
        for name in FOR_SHIFTS:
            peeking, ours = oracle[Entrant(dataset, name)], blind[Entrant(dataset, name)]
            line = [f"`{name}`", f"{theirs.get(name, '')}", *cells(peeking), *cells(ours)]
            if name in theirs and abs(100 * peeking.score - theirs[name]) > FAR:
                line[2] = f"**{line[2]}**"
            if ours.selection != first.selection:
                line[4] += f" (`{ours.selection}`)"
            print(f"| {' | '.join(line)} |")
        ceiling = f"{100 * first.ceiling:.1f} | {100 * first.ceiling_worst_group:.1f}"
        print(f"| causal features alone | | {ceiling} | {ceiling} |\n")


if __name__ == "__main__":
    main()
