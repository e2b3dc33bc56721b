"""The sheet of a workbook that holds the table."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import SheetTypeEnum, SheetVisibleEnum

from holdfast.errors import warn
from holdfast.tables.sheets import (
    MAX_TITLE_ROWS,
    find_header,
    no_content,
    note_decimal_mark,
    under_header,
)

# The reader gives both as blanks, so they are counted in the file itself.
_LOST_CELLS = {
    rb'<c (?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>': (
        "formula(s) with no stored value, which are read as blanks. Open it in a spreadsheet "
        "program, and save it again"
    ),
    rb'<c [^>]*t="e"': "cell(s) with an error such as #DIV/0!, which are read as blanks",
}


def read_workbook(path: Path, needed: Collection[str]) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        name, start = _place(workbook, needed, path)
        cells = _cells(workbook, name).to_numpy(dtype=object, copy=True)
        merged = workbook.book.get_sheet_by_name(name).merged_cell_ranges or []
    for (top, left), (bottom, _) in merged:
        if top < len(cells) and left < cells.shape[1]:
            cells[top : bottom + 1, left] = cells[top, left]
    cells = cells[start:]
    filled = np.vectorize(lambda cell: bool(str(cell).strip()), otypes=[bool])(cells)
    table = under_header(pd.DataFrame(cells, dtype=object), filled, path)
    if not filled.all():
        _warn_of_lost_cells(path)
    note_decimal_mark(table, has_semicolons=False)
    return table


def _place(workbook: pd.ExcelFile, needed: Collection[str], path: Path) -> tuple[str, int]:
    """The first visible sheet with the most of the needed columns, and the row of its header."""
    visible = [
        sheet.name
        for sheet in workbook.book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    best = None
    for name in visible:
        head = _cells(workbook, name, MAX_TITLE_ROWS + 1).to_numpy(dtype=object)
        header = find_header([[str(cell) for cell in row] for row in head], needed)
        if header and (best is None or header.names_found > best[1].names_found):
            best = name, header
        if best and best[1].names_found >= len(set(needed)):
            break
    if best is None:
        raise no_content(path)
    if len(visible) > 1:
        warn(f"{path} has {len(visible)} sheets. Only {best[0]!r} is read.")
    return best[0], best[1].row


def _cells(workbook: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False, nrows=rows)


def _warn_of_lost_cells(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    counts = dict.fromkeys(_LOST_CELLS, 0)
    with zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            sheet = archive.read(name)
            for pattern in counts:
                counts[pattern] += len(re.findall(pattern, sheet))
    for pattern, count in counts.items():
        if count:
            warn(f"{path} has {count} {_LOST_CELLS[pattern]}.")
