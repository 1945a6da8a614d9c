"""What a table's first block shows of each column: numbers or text, and whether it only identifies the rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from adaline.errors import InputError
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.table import Table
from adaline.tables.readers.values import clean_label, read_numbers

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|identifier)|id[\W_].*|unnamed: \d+|row ?names|"
    r"(passenger|customer|user|patient|employee|student|order|sample|row|case|subject)id)|.*[a-z\d](Id|ID)"
)
_COUNTER = re.compile(r"(?i)#|index|row|row ?(no|num|number)|(s|sl|sr|serial)?\.? ?no\.?|nr\.?|.+id")


class ColumnSample:
    def __init__(self, table: Table, reading: ReadOptions) -> None:
        self.table, self.missing = table, reading.missing_tokens
        self._named_missing = reading.na
        self._counts: dict[int, Counter[str]] = {}
        self._cells = table.sample()
        self.columns = self._cells.columns
        self.rows = len(self.columns[0])
        if not self.rows:
            raise InputError(f"{table.name} has no rows of data.")
        self.values, stray = self._numbers(range(len(self.columns)), table.decimal or ".")
        words = np.zeros(len(self.columns), int) if stray is None else stray.sum(axis=1)
        numbers = (~np.isnan(self.values)).sum(axis=1)
        self.filled = words + numbers

        # Numbers with the other decimal mark are still numbers: reading them gives an error that says so.
        if odd := np.flatnonzero(words).tolist():
            other = self._numbers(odd, "." if table.decimal == "," else ",")[1]
            words[odd] = 0 if other is None or stray is None else (other & stray[odd]).sum(axis=1)
        self.numeric = (words <= 0.05 * self.filled) | ((words <= 2) & (2 * words < self.filled))
        for position in np.flatnonzero((~self.numeric | (self.filled == 0)) & (self.filled < self.rows)).tolist():
            # Among words, 'None' is one more. A column with only dashes or dots so far is waiting for its numbers.
            levels = self._levels(position)
            if self.filled[position] or any(map(str.isalpha, "".join(levels))):
                words[position] += levels.total() - self.filled[position]
                self.filled[position], self.numeric[position] = levels.total(), False
        self.words = words

    def _numbers(self, positions: Sequence[int], decimal: str) -> tuple[np.ndarray, np.ndarray | None]:
        columns = [self._cells.to_parse(position) for position in positions]
        return read_numbers(columns, decimal, self.missing, [self._cells.typed.get(i) for i in positions])

    def _levels(self, position: int) -> Counter[str]:
        """How often each value occurs. Polars would take longer than Python over the few rows of a wide table."""
        if position not in self._counts:
            counts = self._counts[position] = Counter()
            for cell, count in Counter(self.columns[position].to_list()).items():
                counts[clean_label("" if cell is None else str(cell))] += count
            for token in counts.keys() & self.missing:
                del counts[token]
        return self._counts[position]

    def distinct(self, position: int) -> int:
        return len(self._levels(position))

    def has_leading_zeros(self, position: int) -> bool:
        """Whether the column holds codes such as 01234: digits alone, some of them after a zero."""
        return position in self._with_leading_zero and all(map(str.isdecimal, self._levels(position)))

    @cached_property
    def _with_leading_zero(self) -> set[int]:
        text = [position for position, column in enumerate(self.columns) if column.dtype == pl.String]
        if not text:
            return set()
        found = pl.concat([self.columns[position] for position in text]).str.contains(r"^\s*0\d+\s*$").arg_true()
        return {text[slot] for slot in (found // self.rows).unique()}

    def literal_words(self, position: int) -> list[str]:
        """The marks of a missing value that are values in this column: NA beside other codes of two capitals."""
        levels = self._levels(position)
        codes = len(levels) > 1 and all(re.fullmatch("[A-Z]{2}", level) for level in levels)
        return ["NA"] if codes and "NA" not in self._named_missing else []

    def is_identifier(self, position: int) -> bool:
        name = self.table.header[position]
        certain = not name or bool(_IDENTIFIER.fullmatch(name))
        if not self.table.has_header or not self.filled[position] or not (certain or _COUNTER.fullmatch(name)):
            return False
        values = self.values[position][~np.isnan(self.values[position])]
        if name in ("index", "level_0") and self._is_old_row_numbers(position, values):
            return True
        if not certain:  # 'paid' and 'index' are identifiers only where they count the rows
            return len(values) > 2 and bool((np.diff(values) == 1).mean() > 0.8)
        whole = not self.numeric[position] or bool((values == np.rint(values)).all())
        return whole and self.distinct(position) >= 0.8 * self.filled[position]

    def _is_old_row_numbers(self, position: int, values: np.ndarray) -> bool:
        """pandas' reset_index() puts them first. A filter leaves them rising, and a shuffle all different."""
        if len(values) < max(self.rows, 5) or (values < 0).any() or (values != np.rint(values)).any():
            return False
        different = len(np.unique(values)) / len(values)
        return (different > 0.2 and bool((np.diff(values) > 0).mean() > 0.9)) or (position < 3 and different > 0.6)
