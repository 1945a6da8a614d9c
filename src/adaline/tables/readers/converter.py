"""A chunk's cells as the values that were asked for, or an error that names the cell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from adaline._common.limits import LARGEST_VALUE
from adaline._common.options import option
from adaline.errors import InputError
from adaline.tables.readers.decimals import Marks, has_marks
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.request import Request, Values
from adaline.tables.readers.table import Cells, Table
from adaline.tables.readers.totals import check_subtotals
from adaline.tables.readers.values import categories, date_gaps, filled_cells, is_number, read_numbers

Converted = tuple[Values, np.ndarray | None]  # with the sum of each column of numbers
_NAME_IT = f"If it marks a missing value, name it with {option('na')}."
_OTHER_WAYS = f" To read the column as categories, use {option('categorical')}; to leave it out, {option('drop')}."


class Converter:
    def __init__(self, table: Table, options: ReadOptions, request: Request) -> None:
        self.table, self.request, self.missing = table, request, options.missing_tokens
        table.refuses_more_columns = table.may_have_more_columns and table.name == request.all_columns_of
        positions = request.positions_in(table)
        self.numeric = [positions[key] for key in request.numeric]
        self.text = [positions[key] for key in request.text]
        self.kept = [positions[key] for key in request.kept]
        self.written = [positions[key] for key in request.numeric if key not in request.parsers]  # as numbers
        self.plain = set(self.written) - set(self.kept) - set(self.text)  # those whose text is not needed

    def __call__(self, chunk: Any) -> tuple[Cells, Converted | None]:
        """Runs on threads. A chunk that may settle the decimal mark is left to `settling_decimal`, in its turn."""
        cells = self.table.cells(chunk, self.plain)
        if not len(cells.lines):
            return cells, None
        if self.table.sparse:
            return cells, self._from_matrix(cells)
        if self.table.decimal is None and has_marks([cells.to_parse(position) for position in self.written]):
            return cells, None
        return cells, self._convert(cells)

    def settling_decimal(self, cells: Cells) -> Converted:
        table = self.table
        if table.decimal is None:
            others = sorted(set(range(len(table.names))) - set(self.text) - set(self.numeric))
            own = Marks([cells.to_parse(position) for position in self.written], numeric=True)
            table.decimal = (
                own.clear()
                or Marks([cells.to_parse(position) for position in others]).clear()
                or own.likely(table.usual_decimal, self.request.decimal)
            )
        return self._convert(cells)

    def _from_matrix(self, cells: Cells) -> Converted:
        """A label may be wanted as a class, and any column as text to keep."""
        count = len(cells.lines)
        cells.columns = [pl.Series()] * len(self.table.names)
        for position in {*self.text, *self.kept}:
            column = pl.Series(cells.matrix[:, [position]].toarray().ravel()).fill_nan(None)
            cells.columns[position] = column.cast(pl.String).str.strip_suffix(".0")
        numbers = cells.matrix[:, self.numeric]
        values = Values(numbers, np.empty((count, len(self.text)), np.int32), [], not np.isnan(numbers.data).any())
        self._read_text(cells, values)
        return values, None

    def _convert(self, cells: Cells) -> Converted:
        count = len(cells.lines)
        values = Values(np.empty((count, 0)), np.empty((count, len(self.text)), np.int32), [], True)
        sums = self._read_numbers(cells, values) if self.numeric else None
        self._read_text(cells, values)
        if self.request.forbid_missing:
            for gaps, keys, positions in (
                (np.isnan(values.numbers), self.request.numeric, self.numeric),
                (values.codes < 0, self.request.text, self.text),
            ):
                self._report(cells, values, gaps, keys, positions, lambda cell: "the value is missing.")
        check_subtotals(self.table, cells, values.numbers, dict(zip(self.text, values.levels, strict=True)))
        return values, sums

    def _read_text(self, cells: Cells, values: Values) -> None:
        values.kept = [cells.columns[position].cast(pl.String) for position in self.kept]
        for slot, (key, position) in enumerate(zip(self.request.text, self.text, strict=True)):
            missing = set(self.missing).difference(self.request.words.get(key, ()))
            values.codes[:, slot], levels = categories(cells.columns[position], missing)
            values.levels.append(levels)

    def _read_numbers(self, cells: Cells, values: Values) -> np.ndarray:
        """Returns each column's sum."""
        columns = [cells.to_parse(position) for position in self.numeric]
        typed = [cells.typed.get(position) for position in self.numeric]
        for slot, key in enumerate(self.request.numeric):
            if key in self.request.parsers:
                written, typed[slot] = filled_cells(cells.columns[self.numeric[slot]], self.missing), None
                columns[slot] = pl.Series(self.request.parsers[key](written), dtype=pl.Float64)
                unfit = (columns[slot].is_nan() & written.is_not_null()).to_numpy(writable=True)
                if unfit.any():
                    unfit[unfit.copy()] = ~date_gaps(written.filter(unfit).cast(pl.String)).to_numpy()
                    self._report(cells, values, unfit[:, None], [key], [self.numeric[slot]], _not_a_date)
        by_column, stray = read_numbers(columns, self.table.decimal, self.missing, typed)
        if stray is not None:
            self._report(cells, values, stray.T, self.request.numeric, self.numeric, self._not_a_number)
            counts = zip(self.request.numeric, stray.sum(axis=1).tolist(), strict=True)
            values.strays = {key: count for key, count in counts if count}

        with np.errstate(all="ignore"):
            sums = np.einsum("ij->i", by_column)  # twice as fast as sum()
            if not (np.abs(sums) <= LARGEST_VALUE).all():
                huge = np.abs(by_column) > LARGEST_VALUE
                self._report(cells, values, huge.T, self.request.numeric, self.numeric, _too_large)
                values.complete, sums = False, np.nansum(by_column, axis=1)
        values.numbers = by_column.T
        return sums

    def _report(
        self,
        cells: Cells,
        values: Values,
        bad: np.ndarray,
        keys: Sequence[int],
        positions: Sequence[int],
        describe: Callable[[str], str],
    ) -> None:
        for row, slot in sorted((int(bad[:, slot].argmax()), int(slot)) for slot in np.flatnonzero(bad.any(axis=0))):
            position = positions[slot]
            cell = str(cells.columns[position][row]).strip()
            what = describe(cell if len(cell) <= 40 else cell[:40] + "…")
            if keys[slot] in self.request.features and _NAME_IT in what:
                what += _OTHER_WAYS
            message = f"{self.table.place(cells, row, position)}: {what}"
            if keys[slot] not in self.request.doubtful:
                raise InputError(message)
            values.faults.setdefault(keys[slot], message)

    def _not_a_number(self, cell: str) -> str:
        if not is_number(cell):
            return (
                f"'{cell}' is not a number, in a column of numbers. {_NAME_IT}"
                + (" To make a comment of the line, put a space after the #." if cell.startswith("#") else "")
                + (
                    ""
                    if self.table.has_header
                    else f" If the first row names the columns, add {option('header', True)}."
                )
            )
        if self.table.decimal is None:
            return (
                f"the {'comma' if ',' in cell else 'point'} in '{cell}' may mark decimals or thousands. "
                f"Give the decimal mark with {option('decimal')}."
            )
        return (
            f"'{cell}' is not a number if '{self.table.decimal}' marks decimals. "
            f"Correct it, or give the mark with {option('decimal')}."
        )


def _not_a_date(cell: str) -> str:
    return f"'{cell}' is not a date or time written like the others in its column. {_NAME_IT}"


def _too_large(cell: str) -> str:
    return f"{cell} is infinite or too large to learn from. {_NAME_IT}"
