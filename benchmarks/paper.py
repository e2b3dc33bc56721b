"""Print a sweep's results beside the CACM paper's, as the table of docs/benchmarks/papers.md."""

import argparse
from functools import partial
from pathlib import Path

from holdfast.bench.folder import SweepFolder
from holdfast.bench.formats import percent
from holdfast.bench.plan import PAPER_RIVALS
from holdfast.bench.table import read_rows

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a sweep of every algorithm on the six datasets")
    folder = SweepFolder(parser.parse_args().folder)
    oracle, blind = (
        {
            (e.dataset, e.algorithm): row
            for e, row in read_rows(folder, rule).items()
            if not e.variant
        }
        for rule in ("oracle", "reweighted")
    )

    def line(title: str, cell) -> None:
        print(f"| {title} | {' | '.join(map(cell, PAPER))} |")

    def beside_the_paper(name: str, place: int, dataset: str) -> str:
        row, theirs = oracle[dataset, name], PAPER[dataset][place]
        ours = percent(row.score, row.score_se)
        return f"{f'**{ours}**' if abs(100 * row.score - theirs) > FAR else ours} ({theirs})"

    def with_worst(rows: dict, name: str, dataset: str) -> str:
        row = rows[dataset, name]
        return f"{percent(row.score, row.score_se)} / {percent(row.worst_group, None)}"

    line("algorithm", "`{}`".format)
    line("---", lambda _: "---")
    for place, name in enumerate((*PAPER_RIVALS, "cacm")):
        line(f"`{name}`", partial(beside_the_paper, name, place))
    print()
    line("accuracy / worst group", "`{}`".format)
    line("---", lambda _: "---")
    line("`cacm`, by the oracle", partial(with_worst, oracle, "cacm"))
    for name in ("erm", "cacm", "auto"):
        line(f"`{name}`, with no test labels", partial(with_worst, blind, name))
    ceilings = {dataset: oracle[dataset, "erm"] for dataset in PAPER}
    line(
        "The causal features alone",
        lambda d: f"{100 * ceilings[d].ceiling:.1f} / {100 * ceilings[d].ceiling_worst_group:.1f}",
    )


if __name__ == "__main__":
    main()
