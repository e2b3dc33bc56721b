"""Accuracy against the weight of the penalty, as in Figure 3 of the CACM paper."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure

from holdfast.bench.folder import Entrant, SweepFolder
from holdfast.bench.table import Row


def penalty_figure(rows: Mapping[Entrant, Row]) -> Figure:
    """One dataset's rows. Entrants that differ only in their fixed penalty make one line."""
    lines = defaultdict(list)
    for entrant, row in rows.items():
        lines[replace(entrant, fixed=())].append((dict(entrant.fixed)["penalty"], row))
    first, ties = next(iter(rows.values())), list(dict.fromkeys(line.tie for line in lines))
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, key, title in zip(
        panels, ("score", "worst_group"), ("all rows", "worst group"), strict=True
    ):
        for line, points in lines.items():
            known = [(weight, row) for weight, row in points if row.seeds]
            axes.errorbar(
                [weight for weight, _ in known],
                [100 * getattr(row, key) for _, row in known],
                [100 * (getattr(row, f"{key}_se") or 0) for _, row in known],
                color="C0" if line.verdict == "correct" else "C1",
                linestyle=("-", "--")[ties.index(line.tie) % 2],
                marker="o",
                capsize=3,
                label=line.variant,
            )
        ceiling = first.ceiling if key == "score" else first.ceiling_worst_group
        assert ceiling is not None
        axes.axhline(100 * ceiling, color="grey", linestyle=":", label="causal features alone")
        axes.set(xscale="log", xlabel="penalty weight", title=title, ylim=(0, 100))
    panels[0].set_ylabel("test accuracy, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle(f"{first.dataset} ({first.test_domain}), selection: {first.selection}")
    return figure


def save_penalty_plots(rows: Mapping[Entrant, Row], folder: SweepFolder) -> Iterator[Path]:
    for dataset in dict.fromkeys(entrant.dataset for entrant in rows):
        figure = penalty_figure({e: row for e, row in rows.items() if e.dataset == dataset})
        content = BytesIO()
        figure.savefig(content, format="png", dpi=110)
        yield folder.add_file(f"penalty-{dataset}.png", content.getvalue())
