"""A sheet of a workbook, laid out by the same rules as text."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from adaline._common.text import listing
from adaline.errors import InputError
from adaline.tables.readers.file import File
from adaline.tables.readers.footer import last_row_end
from adaline.tables.readers.layout import find_layout
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.passed_over import BELOW, Passed, PassedOver
from adaline.tables.readers.records import Record
from adaline.tables.readers.table import Cells, Table
from adaline.tables.readers.values import is_number

if TYPE_CHECKING:
    from adaline.tables.readers.workbook import Grid, Workbook

_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip for xlsx, xlsb and ods; Microsoft's compound file for xls
_LAYOUT_ROWS, _SAMPLE_ROWS, _EMPTY_ROWS = 300, 10_000, 12
_ROWS_OF_A_TABLE = 10  # a sheet with fewer rows of numbers may hold only notes


def recognises(file: File) -> bool:
    return file.head.startswith(_MARKS)


def open_table(file: File) -> Table:
    from adaline.tables.readers.workbook import Workbook

    sheet, grid = _choose_sheet(file.name, Workbook(file.name, file.whole()), file.options)
    return SheetTable(file, sheet, grid)


class SheetTable(Table):
    def __init__(self, file: File, sheet: str, grid: Grid) -> None:
        name, options = file.name, file.options
        rows = _rows_to_judge(grid.text)
        rows = rows[rows >= options.skip_rows]
        layout = find_layout(name, list(_records(grid.text, rows[:_LAYOUT_ROWS])), None, options, file.known)
        width, start = layout.shape.width, layout.first_line - 1
        super().__init__(name, layout.header, width, "row")
        self.notes.append(f"{name}: sheet '{sheet}'{'' if layout.header else ', no header'}.")
        self.units = layout.units
        self.notes += PassedOver(layout.passed).notes(name, self.unit)

        text, height = grid.text[:, :width], grid.text.height
        rows = rows[rows >= start]
        last = last_row_end(lambda count: list(_records(text, rows[-count:])), len(rows), layout.shape)
        end, passed = last or start, list[Passed]()
        self._check_beside(grid.text[start:end, width:], start)
        lines = np.arange(start, end) + 1
        if layout.may_hold_other_lines(text[start:end].get_columns()):
            lines = np.array([row.line for row in layout.rows(_records(text, lines - 1), passed, False)], int)
        typed = {position: grid.typed[position].gather(lines - 1) for position in range(width)}
        self._cells = Cells(text[lines - 1].get_columns(), lines, [*passed, Passed(end + 1, height, BELOW)], typed)
        self.find_decimal(options.decimal)

    def _check_beside(self, beside: pl.DataFrame, start: int) -> None:
        """Cells past an empty column are notes. One right next to the table may belong to a row that has slipped."""
        columns = {position: column for position, column in enumerate(beside) if column.null_count() < len(column)}
        filled = {position: (column.str.strip_chars() != "").arg_true() for position, column in columns.items()}
        if len(filled.get(0, ())):
            raise InputError(
                f"{self.name}, row {start + filled[0][0] + 1}, column {len(self.names) + 1}: this cell lies outside "
                f"the table, which has {len(self.names)} columns. Delete it, or give its column a name."
            )
        if rows := sorted({start + row + 1 for column in filled.values() for row in column}):
            self.notes.append(f"{self.name}: passed over the cells to the right of the table, in rows {listing(rows)}.")

    def sample(self) -> Cells:
        return self._cells.head(_SAMPLE_ROWS)

    def chunks(self) -> Iterator[None]:
        yield None

    def cells(self, chunk: Any, numeric: Collection[int]) -> Cells:
        return self._cells


def _rows_to_judge(text: pl.DataFrame) -> np.ndarray:
    """The filled rows, and the first few of each run of empty ones: a stray cell may lie a million rows down."""
    filled, rows = np.zeros(text.height, bool), np.arange(text.height)
    for column in text:
        if column.null_count() < len(column):
            filled |= column.is_not_null().to_numpy()
    return rows[rows - np.maximum.accumulate(np.where(filled, rows, 0)) < _EMPTY_ROWS]


def _records(text: pl.DataFrame, rows: np.ndarray) -> Iterator[Record]:
    for index, row in zip(rows.tolist(), text[rows].iter_rows(), strict=True):
        yield Record(index + 1, [(cell or "").strip() for cell in row])


def _choose_sheet(name: str, workbook: Workbook, options: ReadOptions) -> tuple[str, Grid]:
    """The sheet asked for, or else the first visible one that holds a table of numbers rather than notes."""
    if options.sheet is not None:
        wanted = str(options.sheet).strip().casefold()
        by_name = {sheet.strip().casefold(): sheet for sheet in workbook.sheets}
        sheet = by_name.get(wanted) or {str(i): sheet for i, sheet in enumerate(workbook.sheets, 1)}.get(wanted)
        if sheet is None:
            raise InputError(f"{name} has no sheet '{options.sheet}'. Its sheets are {listing(workbook.sheets)}.")
        return sheet, workbook.grid(sheet)
    largest, most = None, 0
    for sheet in workbook.sheets:
        if sheet in workbook.hidden or not (grid := workbook.grid(sheet)).visible:
            continue
        rows = _records(grid.text, np.arange(grid.text.height)[options.skip_rows :][:_LAYOUT_ROWS])
        with_numbers = (row for row in rows if row.filled > 1 and any(map(is_number, row.cells)))
        if any(islice(with_numbers, _ROWS_OF_A_TABLE - 1, None)):
            return sheet, grid
        if (filled := sum(len(column) - column.null_count() for column in grid.text)) > most:
            largest, most = (sheet, grid), filled
    if largest is None:
        raise InputError(f"{name} has no rows on a visible sheet. Its sheets are {listing(workbook.sheets)}.")
    return largest
