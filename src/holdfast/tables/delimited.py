"""CSV and its kin. The first lines tell the header and the dialect, and the file is parsed once.

The parser is Python's own, as the only strict one: pandas pads a row that was cut short, and
pyarrow lets an open quote swallow the rows that follow.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from holdfast.errors import HoldfastError
from holdfast.tables.sheets import (
    MAX_TITLE_ROWS,
    Header,
    check_width,
    find_header,
    no_content,
    note_decimal_mark,
    rows_in_a_part,
    under_header,
)

_LONGEST_FIELD = 2**30
_CELLS_PER_BLOCK = 1_000_000
_CHARACTERS_IN_HEAD = 1_000_000
_ROWS_WITH_NAMES = 20
_SEPARATORS = ",;\t| "
_EXCELS_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n?', re.IGNORECASE)
# What database clients print: a rule under the header, and a count below the rows. DOS ends in ^Z.
_RULE = re.compile(r"(?=.*--)[-+|: ]*")
_ENDING = re.compile(r"\(\d+ rows?(?: affected)?\)|\x1a")

# The apostrophe that keeps a spreadsheet from running a cell, as `writing` adds it.
_ESCAPED = r"^'('*\s*[=+\-@])"


def read_delimited(
    file: IO[str],
    path: Path,
    separator: str | None,
    needed: Collection[str],
    is_tsv: bool,
    in_parts: bool,
) -> Iterator[pd.DataFrame]:
    """`separator` is as the user wrote it."""
    csv.field_size_limit(_LONGEST_FIELD)
    head = file.readlines(_CHARACTERS_IN_HEAD)
    # An encoding that names the order of bytes leaves their mark in the text.
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    candidates = "\t" + _SEPARATORS.replace("\t", "") if is_tsv else _SEPARATORS
    if head and (declared := _EXCELS_LINE.fullmatch(head[0])):
        head[0], candidates = "\n", declared[1]
    if separator is not None:
        candidates = _checked(separator)
    separator, start = _layout(head[: MAX_TITLE_ROWS + 1], candidates, needed, path)
    head = _with_row_names(head, separator)
    quoting = _quoting(head, start) if separator == "\t" else csv.QUOTE_MINIMAL
    header = next(rows := _rows(chain(head[start:], file), path, separator, start, quoting))
    size = rows_in_a_part(sum(map(len, head)) / len(head)) if in_parts else None
    done, mark, following = 0, "", list[list[str]]()
    while not done or following:
        cells, filled = _grid(header, chain(following, islice(rows, size), _to_a_filled(rows)))
        following = list(_to_a_filled(rows))
        if not "".join(chain(*following)).strip():
            following = []
        cells.index += max(done - 1, 0)
        table = under_header(cells, filled, path)
        mark = note_decimal_mark(table, has_semicolons=separator == ";", earlier=mark)
        done = cells.index[-1] + 1
        yield table


def _to_a_filled(rows: Iterator[list[str]]) -> Iterator[list[str]]:
    """Empty rows are dropped only at the end of the file, so no other part ends with one."""
    for row in rows:
        yield row
        if "".join(row).strip():
            return


def _quoting(head: list[str], start: int) -> Any:
    """Many programs write tabs with no quoting at all. Then a quote may stand anywhere."""
    lines = head[start:]
    reader, line = csv.reader(lines, delimiter="\t", skipinitialspace=True, strict=True), 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        # The last of these lines may be within a quoted field that goes on.
        is_cut = reader.line_num == len(lines) and sum(map(len, head)) >= _CHARACTERS_IN_HEAD
        if not is_cut and lines[line].count("\t") == lines[0].count("\t"):
            return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _layout(
    head: list[str], candidates: str, needed: Collection[str], path: Path
) -> tuple[str, int]:
    """The separator, and how many lines stand above the header."""
    found: list[tuple[Header, str]] = []
    for separator in candidates:
        lines = _with_row_names(head, separator)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, starts = [], [0]
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
        if not (header := find_header(rows, needed)):
            raise no_content(path)
        # Spaces part words too, so they count only if they alone bring out the names.
        stands_out = header.heads_columns and all(
            header.names_found > other.names_found for other, _ in found
        )
        if separator != " " or stands_out or not found:
            found.append((header._replace(earliness=-starts[header.row]), separator))
    header, separator = max(found, key=lambda pair: pair[0])
    return separator, header.row


def _with_row_names(head: list[str], separator: str) -> list[str]:
    """R's write.table begins each row with its name in quotes, which has no field in the header."""
    if len(head) < 2 or not all(line.startswith('"') for line in head[:2]):
        return head
    header, *rows = islice(csv.reader(head, delimiter=separator), _ROWS_WITH_NAMES)
    are_named = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    if are_named and len({row[0] for row in rows}) == len(rows):
        return [f'""{separator}{head[0]}', *head[1:]]
    return head


def _rows(
    lines: Iterable[str], path: Path, separator: str, start: int, quoting: Any
) -> Iterator[list[str]]:
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    other_separator = f"If the separator is not {separator!r}, name it with --separator."
    line = start + 1
    try:
        yield (header := next(reader))
        check_width(width := len(header), path)
        line, fields = start + reader.line_num + 1, 0
        for row in reader:
            is_rule = not fields and all(row[1:-1]) and _RULE.fullmatch(" ".join(row))
            if is_rule or (len(row) == 1 and _ENDING.fullmatch(row[0])):
                line += 1
                continue
            # Some programs end each row with a separator, but not the header.
            fields = fields or (row and width + (len(row) == width + 1 > 2 and not row[-1])) or 0
            if len(row) == fields == width:
                yield row
            elif len(row) == fields > width and not row[-1]:
                yield row[:-1]
            elif width == 1 and not row:
                yield [""]
            elif "".join(row).strip():
                model = f"the header, in line {start + 1}," if fields == width else "the first row"
                raise HoldfastError(
                    f"Line {line} of {path} has {len(row)} fields where {model} has {fields}. A "
                    "value with the separator in it needs quotes, and notes must not follow the "
                    f"rows. {other_separator}"
                )
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise HoldfastError(
            f"Line {line} of {path} has a quote that does not close its field ({error}). Put such "
            f"a value in quotes, and double the quotes within it. {other_separator}"
        ) from error


def _grid(header: list[str], rows: Iterator[list[str]]) -> tuple[pd.DataFrame, np.ndarray]:
    """The cells, and which are filled. In blocks, so that the strings are packed as they come."""
    width, flat = len(header), chain(header, chain.from_iterable(rows))
    size = width * (_CELLS_PER_BLOCK // width + 1)
    columns: list[list[pa.Array]] = [[] for _ in header]
    filled = []
    while block := list(islice(flat, size)):
        cells = pc.replace_substring_regex(pa.array(block, pa.large_string()), _ESCAPED, r"\1")
        lengths = pc.binary_length(pc.utf8_trim_whitespace(cells))
        filled.append(lengths.to_numpy().reshape(-1, width) > 0)
        height = len(block) // width
        by_column = cells.take(np.arange(len(block)).reshape(height, width).T.ravel())
        for number, chunks in enumerate(columns):
            chunks.append(by_column.slice(number * height, height))
    arrays = (pd.arrays.ArrowStringArray(pa.chunked_array(chunks)) for chunks in columns)
    return pd.DataFrame(dict(enumerate(arrays)), copy=False), np.vstack(filled)


def _checked(spelling: str) -> str:
    separator = "\t" if spelling.lower() in ("tab", "\\t") else spelling
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise HoldfastError(f"The separator must be one character or 'tab', not {spelling!r}.")
    return separator
