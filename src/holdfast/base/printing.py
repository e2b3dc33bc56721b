"""Results as text, as JSON values, and as a notebook shows them."""

import html
import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd
from tabulate import tabulate

from holdfast.errors import printable

_WIDTH = 92


class Printed:
    """A result that prints as its command does. A notebook shows its words and its tables."""

    def _text(self) -> str:
        raise NotImplementedError

    def _headline(self) -> str:
        return ""

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: own for name, own in vars(self).items() if isinstance(own, pd.DataFrame)}

    def __repr__(self) -> str:
        return printable(self._text())

    def _repr_html_(self) -> str:
        parts = [f"<p>{html.escape(line)}</p>" for line in self._headline().splitlines()]
        for name, table in self._tables().items():
            if len(table):
                parts += [
                    f"<h4>{name}</h4>",
                    table.to_html(max_rows=60, float_format="{:.4g}".format),
                ]
        return "\n".join(parts)


def wrapped(text: object, indent: int = 0, hanging: int = 0) -> str:
    first, later = " " * indent, " " * (indent + hanging)
    return textwrap.fill(str(text), _WIDTH, initial_indent=first, subsequent_indent=later)


def plain_table(lines: list[list[str]], titles: list[str]) -> str:
    """Names on the left, and figures on the right."""
    sides = ["left", *["right"] * (len(titles) - 1)]
    return tabulate(lines, titles, "plain", disable_numparse=True, colalign=sides)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def with_nulls(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {name: None if pd.isna(value) else value for name, value in values.items()}
