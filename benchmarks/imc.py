"""Print a sweep's results beside the IMC supplement's, as Markdown tables.

python benchmarks/imc.py FOLDER...
"""

import sys
from pathlib import Path

from holdfast.bench.folder import MULTICAUSE, Entrant, SweepFolder
from holdfast.bench.formats import percent
from holdfast.bench.plan import FOR_CAUSES, IMC_RIVALS
from holdfast.bench.table import Row, read_rows

# Worst cause, in the order of IMC_RIVALS: Table 8, by average accuracy, which stops at IRM, and
# Table 9, by worst-class accuracy.
PAPER = {
    "synthetic-nlp": (
        (16.0, 16.0, 16.8, 16.8, 14.9, 16.0),
        (19.0, 19.0, 14.6, 14.6, 11.5, 16.1, 12.6, 9.6, 5.2),
    ),
    "odds-evens": (
        (45.6, 63.8, 58.5, 63.8, 66.2, 13.7),
        (63.8, 66.9, 63.8, 70.2, 65.7, 19.7, 11.0, 45.5, 63.8),
    ),
    "playing-cards": (
        (56.7, 76.0, 72.2, 79.5, 72.4, 63.3),
        (70.3, 70.0, 77.8, 67.8, 72.4, 67.4, 61.0, 47.7, 72.2),
    ),
    "hatexplain": (
        (21.6, 20.1, 21.6, 31.6, 25.4, 23.4),
        (23.9, 24.5, 32.0, 24.8, 39.5, 36.8, 40.8, 40.8, 26.8),
    ),
}
HEAD = (
    "| algorithm | average | worst group | best cause | worst cause | worst subgroup | paper's "
    "worst cause | worst cause by `worst-class` | paper's |\n|---" + "|--:" * 8 + "|"
)


def worst_cause(row: Row) -> str:
    return percent(row.causes["worst_cause"], row.causes["worst_cause_se"])


def main(folders: list[str]) -> None:
    own, average, worst_class = (
        {e: row for f in folders for e, row in read_rows(SweepFolder(Path(f)), rule).items()}
        for rule in ("reweighted", "average", "worst-class")
    )
    for dataset, tables in PAPER.items():
        print(f"### {dataset}\n\n{HEAD}")
        by_average, by_class = (dict(zip(IMC_RIVALS, table, strict=False)) for table in tables)
        lines = [(name, average) for name in FOR_CAUSES[:-1]] + [(MULTICAUSE, own)]
        if own[Entrant(dataset, "groupdro")].selection == "reweighted":
            lines[-1:-1] = [("groupdro", own), ("balanced-linear", own)]
        for name, rule in lines:
            row = rule[Entrant(dataset, name)]
            figures = row.score, row.worst_group, row.causes["best_cause"]
            line = [f"`{name}`" + f", by `{row.selection}`" * (rule is own)]
            line += [*(percent(figure, None) for figure in figures), worst_cause(row)]
            line += [percent(row.causes["worst_subgroup"], None)]
            if rule is own:
                line += [""] * 3
            else:
                second = worst_cause(worst_class[Entrant(dataset, name)])
                line += [f"{by_average.get(name, '')}", second, f"{by_class.get(name, '')}"]
            print(f"| {' | '.join(line)} |")
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
