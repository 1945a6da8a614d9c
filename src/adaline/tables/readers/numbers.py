"""A table as a signal: blocks of numbers, the columns that go along with them, and the time column."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
import polars as pl

from adaline.errors import InputError
from adaline.tables.readers.opening import open_table
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.passed_over import UNDER_HEADER, Passed, PassedOver
from adaline.tables.readers.read import Request, notes_above, read
from adaline.tables.readers.values import read_numbers

_UNITS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "millis": 1e-3}
_UNITS |= {"milliseconds": 1e-3, "us": 1e-6, "μs": 1e-6, "micros": 1e-6, "microseconds": 1e-6, "ns": 1e-9}
_UNITS |= {"min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0}
_TIME_WORDS = {"t", "time", "times", "timestamp", "timestamps", "datetime", "elapsed"}
_ELAPSED = r"^(?:(?<hours>[0-9]+):)?(?<minutes>[0-9]+):(?<seconds>[0-9]{2}\.[0-9]+)$"
_LEAST_TIMES = 4
_MOST_JITTER = 0.75  # steps from an even grid; rounding stays within half of one, and a lost row does not


class Clock(NamedTuple):
    """A column that gives the time or the number of each row."""

    position: int
    sample_rate: float | None
    doubt: str = ""  # why it gives no rate


class SignalTable:
    """An open table. Its first block shows which columns hold numbers, and which one the time."""

    def __init__(self, path: str, reading: ReadOptions, stack: ExitStack) -> None:
        self._table, self._reading = stack.enter_context(open_table(path, reading)), reading
        self.names, self.find_all, self.notes = self._table.names, self._table.find_all, notes_above(self._table)
        self._table.blank_is_row = False  # instruments put blank lines between blocks of samples
        columns, lines = (sample := self._table.sample()).columns, sample.lines
        if not len(lines):
            raise InputError(f"{self._table.name} has no rows of data.")
        # Dashes under the header say that the columns have no units. Anywhere else they are missing samples.
        self._dashes = self._table.has_header and all(str(column[0]).strip() == "-" for column in columns)
        if self._dashes:
            self.notes += PassedOver([Passed(lines[0], lines[0], UNDER_HEADER)]).notes(path, self._table.unit)
        numbers = [self._numbers(column) for column in columns]
        self.numeric = [position for position, values in enumerate(numbers) if np.isfinite(values).any()]
        titles = [
            f"{name} {unit}" for name, unit in zip(self.names, chain(self._table.units, repeat("")), strict=False)
        ]
        clocks = [_clock(*place) for place in zip(range(len(columns)), titles, columns, numbers, strict=True)]
        self.clocks = [clock for clock in clocks if clock] if len(columns) > 1 else []

    def _numbers(self, column: pl.Series) -> np.ndarray:
        if not len(column) or not (column.dtype == pl.String or column.dtype.is_numeric()):
            return np.full(len(column), np.nan)
        decimal = self._table.decimal or self._table.usual_decimal
        return read_numbers([column], decimal, self._reading.missing_tokens)[0][0]

    def blocks(self, positions: list[int], kept: list[int]) -> Iterator[tuple[np.ndarray, list[pl.Series]]]:
        """Rows × columns at `positions`, where a missing or stray cell is an error; and the `kept` columns as text."""
        table, names = self._table, {position: self.names[position] for position in (*positions, *kept)}
        request = Request(
            names, positions, [], len(self.names), table.has_header, forbid_missing=not self._dashes, kept=kept
        )
        for values in read([table], self._reading, request):
            self.notes += values.notes
            if self._dashes:
                values = values.rows(slice(values.start == 0, len(values)))
                for row, column in np.argwhere(np.isnan(values.numbers))[:1]:
                    place = f"sample {values.start + row}, column '{self.names[positions[column]]}'"
                    raise InputError(f"{table.name}, {place}: the value is missing.")
            if values.decimal == ",":  # the numbers beside them will be written with points
                values.kept = [
                    cells.str.replace(r"^\s*([-+]?\d*),(\d+([eE][-+]?\d+)?)\s*$", "$1.$2") for cells in values.kept
                ]
            yield values.numbers, values.kept


def _clock(position: int, name: str, cells: pl.Series, numbers: np.ndarray) -> Clock | None:
    """A column counts by its name, or as the first one if it rises evenly."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    unit = next((_UNITS[word] for word in reversed(words) if word in _UNITS), None)
    named = bool(_TIME_WORDS.intersection(words)) or (unit is not None and len(words) == 1 and len(words[0]) > 1)
    if (position and not named) or len(cells) < _LEAST_TIMES:
        return None
    if not np.isfinite(numbers).any():
        numbers, unit = _seconds(cells), 1.0
    rows = np.flatnonzero(np.isfinite(numbers))
    if len(rows) < _LEAST_TIMES or not numbers[rows[-1]] > numbers[rows[0]]:
        return None
    times = numbers[rows] - numbers[rows[0]]
    step, start = np.polyfit(rows, times, 1)
    jitter = np.abs(times - start - step * rows).max()
    if not jitter <= _MOST_JITTER * step:
        return Clock(position, None, "is not evenly spaced") if named and np.diff(times).min() >= 0 else None
    if unit is None and step > 0.5:  # rows, or milliseconds
        return Clock(position, None, "does not name its unit, as in 'time (ms)'" if named else "")
    rate = 1 / (step * (unit or 1.0))
    whole = abs(rate - round(rate)) <= rate * (2 * jitter / times[-1] + 1e-9)
    return Clock(position, float(round(rate) if whole and rate >= 1 else f"{rate:.9g}"))


def _seconds(cells: pl.Series) -> np.ndarray:
    """Dates with times, times of day or durations, as seconds from the first."""
    if cells.dtype == pl.String:
        text = cells.str.strip_chars(" '[]")  # PhysioNet writes '0:01.250' or '[10:00:01.250]'
        if (clock := text.str.extract_groups(_ELAPSED).struct.unnest().cast(pl.Float64))["seconds"].is_not_null().any():
            return (3600 * clock["hours"].fill_null(0) + 60 * clock["minutes"] + clock["seconds"]).to_numpy()
        for parse in (text.str.to_datetime, text.str.to_time):
            with suppress(pl.exceptions.PolarsError):
                cells = parse()
                break
    if not cells.dtype.is_temporal():
        return np.full(len(cells), np.nan)
    return (cells - cells.head(1)).dt.total_nanoseconds().cast(pl.Float64).to_numpy() / 1e9
