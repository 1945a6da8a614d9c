"""Rows of totals, which spreadsheets add and which must never be learnt from."""

from __future__ import annotations

import numpy as np

from adaline.errors import InputError
from adaline.tables.readers.table import Cells, Table
from adaline.tables.readers.values import is_text

TOTAL_WORDS = (
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "insgesamt",
    "totale",
    "totaal",
    "合計",
    "小計",
    "総計",
    "合计",
    "итого",
)
MEAN_WORDS = ("average", "averages", "avg", "mean", "mittelwert", "moyenne", "平均")
_SPELLINGS = {case for word in TOTAL_WORDS for case in (word, word.upper(), word.title(), word.capitalize())}
_LEAST_WHOLE_TOTAL = 20  # below this, a few rows of counts add up to the next too often


def _adds_up(row: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """With room for the rounding of what a spreadsheet shows."""
    return (row != 0) & (np.abs(row - sums) <= 1e-3 * np.abs(row))


def check_subtotals(table: Table, cells: Cells, numbers: np.ndarray, levels: dict[int, list[str]]) -> None:
    """'Total' may be a category like any other, so among the data the row must also add up."""
    position = next((i for i, column in enumerate(cells.columns) if is_text(column)), None)
    if position is None or not numbers.size:
        return
    if position in levels and _SPELLINGS.isdisjoint(levels[position]):
        return
    column, after = cells.columns[position], 0
    labelled = column.rechunk().is_in(list(_SPELLINGS))
    for row in labelled.arg_true().head(100) if labelled.any() else ():
        matching = _adds_up(numbers[row], np.nansum(numbers[after:row], axis=0)) & (row - after > 1)
        if matching.any() and matching.sum() >= np.count_nonzero(np.nan_to_num(numbers[row])):
            raise InputError(
                f"{table.place(cells, row, position)}: '{column[row]}' is beside the sums of the rows above, "
                "so this is a row of totals and not data. Remove the subtotals from the table."
            )
        after = row + 1


class TotalsWatch:
    """Keeps the sums of a table's columns, to know a last row of totals that has no label."""

    def __init__(self) -> None:
        self._sums: np.ndarray | float = 0.0
        self._count = 0
        self._recent: list[np.ndarray] = []

    def see(self, numbers: np.ndarray, sums: np.ndarray) -> None:
        self._sums, self._count = self._sums + sums, self._count + len(numbers)
        self._recent = [*self._recent[-1:], numbers]

    def shrink(self) -> None:
        """Keep only what `ends_with_totals` needs of the recent rows: their largest values, and the last two."""
        if self._recent:
            rows = np.concatenate(self._recent)
            self._recent = [np.vstack([np.fmax.reduce(np.abs(rows[:-2]), initial=0), rows[-2:]])]

    def extend(self, later: TotalsWatch) -> None:
        self._sums, self._count = self._sums + later._sums, self._count + later._count
        self._recent = [*self._recent, *later._recent][-2:]

    def ends_with_totals(self) -> bool:
        if self._count < 4:
            return False
        last = self._recent[-1][-1]
        with np.errstate(all="ignore"):
            matching = _adds_up(last, self._sums - last)
        if not matching.any():
            return False
        # Small whole numbers add up by chance, but then they do not stand out above the rest.
        above = np.concatenate(self._recent)[:-1]
        matching &= np.abs(last) > 1.5 * np.nan_to_num(np.abs(above)).max(axis=0)
        matching &= (np.abs(last) >= _LEAST_WHOLE_TOTAL) | (last != np.rint(last))
        matching &= ~_adds_up(last, 2 * above[-1])  # a series that doubles adds up too
        return bool(matching.sum() >= max(np.count_nonzero(~np.isnan(last)) / 2, 1 if self._count > 20 else 2))
