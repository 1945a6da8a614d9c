"""What only a whole file can tell: the lines passed over, its decimal mark, and whether its last row is of totals."""

from __future__ import annotations

import numpy as np

from adaline.tables.readers.passed_over import TOTALS, Passed, PassedOver
from adaline.tables.readers.request import Values
from adaline.tables.readers.table import Table
from adaline.tables.readers.totals import TotalsWatch


class Tally:
    """It follows a table's chunks. On a cluster each part of a file has its own, and they are joined in order."""

    def __init__(self, table: Table) -> None:
        self._name, self._unit, self._announced = table.name, table.unit, table.decimal
        self.decimal, self.passed_over, self.totals = table.decimal, PassedOver(), TotalsWatch()
        self._last_line = 0  # of the last row

    def see(self, values: Values, sums: np.ndarray | None, last_line: int) -> None:
        self.decimal, self._last_line = values.decimal, last_line
        if sums is not None:
            self.totals.see(values.numbers, sums)

    def extend(self, later: Tally, shift: int) -> None:
        """`shift` corrects the line numbers of the later part."""
        self.decimal = self.decimal or later.decimal
        self.passed_over.extend(later.passed_over, shift)
        self.totals.extend(later.totals)
        if later._last_line:
            self._last_line = later._last_line + shift

    def finish(self) -> tuple[bool, list[str]]:
        """Whether the last row must be left out, and the notes on the file."""
        ends_with_totals = self.totals.ends_with_totals()
        if ends_with_totals:
            self.passed_over.add([Passed(self._last_line, self._last_line, TOTALS)])
        notes = [f"{self._name}: decimal comma."] * (self._announced != self.decimal == ",")
        return ends_with_totals, notes + self.passed_over.notes(self._name, self._unit)
