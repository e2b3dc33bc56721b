"""Proposals in words, as JSON and as a page."""

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from holdfast.diagnostics.discovery.proposals import Discovery, Proposal
from holdfast.diagnostics.discovery.search import Cost
from holdfast.diagnostics.pages import thumbnail, write_page

_WIDTH, _SHOWN = 96, 240


def as_json(discovery: Discovery) -> dict[str, Any]:
    def entry(proposal: Proposal) -> dict[str, Any]:
        figures = proposal.cost._asdict()
        interval = [figures.pop("cost_low"), figures.pop("cost_high")]
        return {
            "column": proposal.column,
            "tie": proposal.tie,
            "description": proposal.description,
            **figures,
            "cost_interval": interval,
            "groups": [group._asdict() for group in proposal.groups],
        }

    return {"rows": discovery.rows, "attributes": list(map(entry, discovery.proposals))}


def as_text(discovery: Discovery) -> str:
    if not discovery.proposals:
        return textwrap.fill(
            f"No hidden attribute was found in {discovery.rows} rows. A shortcut may also be one "
            "column or one word: audit lists those, and --words makes an attribute of words.",
            _WIDTH,
        )
    closing = (
        "Data cannot tell a shortcut from the true signal. Declare an attribute only if what parts "
        f"its groups ought not to decide {discovery.label}."
    )
    parts = [_proposal(proposal, discovery.label) for proposal in discovery.proposals]
    return "\n\n".join([*parts, textwrap.fill(closing, _WIDTH)])


def _proposal(proposal: Proposal, label: str) -> str:
    lines = [
        f"{proposal.column}: correlation with {label} {proposal.tie:.2f} (0 is none, 1 is complete)"
    ]
    for group in proposal.groups:
        usual = max(group.classes, key=group.classes.__getitem__)
        lines.append(f"  {group.name}: {group.rows} rows, {group.classes[usual]:.0%} {usual}")
        is_listed = proposal.medium == "columns" and group.marks
        lines += [_filled(line, 4) for line in (is_listed or [proposal.traits(group)])]
    return "\n".join([*lines, _filled(price(proposal.cost), 2)])


def price(cost: Cost) -> str:
    return (
        f"Removing it takes a quick model's held-out accuracy from {cost.plain_accuracy:.1%} to "
        f"{cost.accuracy:.1%} (90% interval of the cost: {100 * cost.cost_low:.1f} to "
        f"{100 * cost.cost_high:.1f} points), and its worst group from "
        f"{cost.plain_worst_group:.1%} to {cost.worst_group:.1%}."
    )


def _filled(text: str, indent: int) -> str:
    filled = textwrap.fill(text, _WIDTH - indent, break_on_hyphens=False, break_long_words=False)
    return textwrap.indent(filled, " " * indent)


def write_sheet(discovery: Discovery, path: Path) -> None:
    content = {"discovery": discovery, "price": price, "thumbnail": thumbnail, "pieces": _pieces}
    write_page("discovery/sheet.html.jinja", path, **content)


def _pieces(text: str, words: Sequence[str]) -> list[str]:
    """A stretch of the text around the first of the words. Every second piece is one of them."""
    wanted = re.compile(rf"\b({'|'.join(map(re.escape, words)) or '(?!)'})\b", re.IGNORECASE)
    first = wanted.search(text)
    start = max(first.start() - _SHOWN // 2, 0) if first and len(text) > _SHOWN else 0
    ending = "…" * (len(text) > start + _SHOWN)
    return wanted.split("…" * bool(start) + text[start : start + _SHOWN] + ending)
