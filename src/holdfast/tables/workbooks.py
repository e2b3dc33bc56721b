"""The sheet of a workbook that holds the table."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import SheetTypeEnum, SheetVisibleEnum

from holdfast.errors import HoldfastError, listing
from holdfast.tables.inputs import loose
from holdfast.tables.sheets import (
    MAX_TITLE_ROWS,
    find_header,
    no_content,
    note_decimal_mark,
    under_header,
)

# A formula with no stored value. The reader gives a blank, so it is sought in the file itself.
_UNCOMPUTED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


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
        _refuse_uncomputed(path)
    note_decimal_mark(table, has_semicolons=False)
    return table


def _place(workbook: pd.ExcelFile, needed: Collection[str], path: Path) -> tuple[str, int]:
    """The first visible sheet with the most of the needed columns, and the row of its header."""
    found = []
    for sheet in workbook.book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible:
            head = _cells(workbook, sheet.name, MAX_TITLE_ROWS + 1).to_numpy(dtype=object)
            rows = [[str(cell) for cell in row] for row in head]
            if header := find_header(rows, needed):
                found.append((sheet.name, header, {*map(loose, rows[header.row])} - {""}))
    if not found:
        raise no_content(path)
    name, header, columns = max(found, key=lambda entry: entry[1].names_found)
    if len(alike := [other for other, _, own in found if own == columns]) > 1:
        raise HoldfastError(
            f"The sheets {listing(alike)} of {path} have the same columns. Put the rows that you "
            "mean on one sheet, and hide or delete the others."
        )
    return name, header.row


def _cells(workbook: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    return pd.read_excel(workbook, name, header=None, dtype=object, na_filter=False, nrows=rows)


def _refuse_uncomputed(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        sheets = filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist())
        if any(_UNCOMPUTED.search(archive.read(name)) for name in sheets):
            raise HoldfastError(
                f"{path} has formulas with no stored value. Open it in a spreadsheet program, and "
                "save it again."
            )
