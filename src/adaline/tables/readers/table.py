"""What every kind of table offers: names, a sample, and chunks that threads turn into cells."""

from __future__ import annotations

import csv
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from adaline._common.limits import MAX_FEATURES
from adaline._common.options import Repeated
from adaline._common.text import listing
from adaline.errors import InputError
from adaline.tables.readers.decimals import Marks, has_marks
from adaline.tables.readers.passed_over import Passed

# So much is looked at on opening. If it does not show the decimal mark, each chunk is.
_DECIMAL_CELLS, _DECIMAL_COLUMNS = 10_000, 200


@dataclass
class Cells:
    """Some rows of a table."""

    columns: list[pl.Series]  # text, or already numbers or dates
    lines: Any  # for each row, the number of its line or row in the file
    passed: list[Passed] = field(default_factory=list)  # the lines among and after them that are no rows
    # For a column of text in which the file holds some cells as numbers: those numbers, and null elsewhere.
    typed: dict[int, pl.Series] = field(default_factory=dict)
    matrix: Any = None  # a SciPy CSR array in place of the columns, from a sparse table

    def head(self, rows: int) -> Cells:
        typed = {position: numbers.head(rows) for position, numbers in self.typed.items()}
        return Cells([column.head(rows) for column in self.columns], self.lines[:rows], typed=typed)

    def to_parse(self, position: int) -> pl.Series:
        """The column without its typed numbers, which must never be parsed again."""
        column, typed = self.columns[position], self.typed.get(position)
        return column if typed is None else column.set(typed.is_not_null(), None)


class LateColumn(InputError):
    """A column that the first block lacks. A file has it if it is opened again with the name among the known ones."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


def _as_name(cell: str) -> str:
    """On one line, so that it can be typed."""
    return " ".join(filter(None, map(str.strip, unicodedata.normalize("NFC", cell).splitlines())))


def check_width(name: str, width: int) -> None:
    if width > MAX_FEATURES + 1:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {MAX_FEATURES:,} features. "
            "Check that each row is on a line of its own; wider data goes to the estimators as an array."
        )


class Table:
    """A format's reader gives `sample`, `chunks` and `cells`. `unit` is what messages count: lines or rows."""

    def __init__(self, name: str, header: Sequence[str] | None, width: int, unit: Literal["line", "row"]) -> None:
        check_width(name, width)
        self.name, self.unit, self.has_header = name, unit, header is not None
        self.header = [_as_name(cell) for cell in header or [""] * width]
        repeats = Counter(self.header)
        self.names = [
            f"column{position}" if not cell else cell if repeats[cell] == 1 else f"{cell} ({position})"
            for position, cell in enumerate(self.header, 1)
        ]
        self._exact = {name: position for position, name in enumerate(self.names)}
        self._folded: dict[str, list[int]] = {}
        for position, column in enumerate(self.names):
            self._folded.setdefault(column.casefold(), []).append(position)
        self.single_precision: set[int] = set()
        self.booleans: set[int] = set()
        self.categorical: set[int] = set()  # of a declared categorical type
        self.not_data: dict[int, str] = {}  # columns that are neither target nor feature, with the reason
        self.units: Sequence[str] = ()  # from a line under the header
        self.sparse = False
        self.in_memory = False  # all of it, already
        self.can_be_cut = False  # at line breaks, for the workers of a cluster
        self.dialect: Any = None  # what opening the file has found, for those workers and for further files like it
        self.may_have_more_columns = False  # than the first block shows
        self.refuses_more_columns = False  # then one raises LateColumn; else it is passed over
        self.absence_hint = ""  # ends the message about a column that is not found
        self.blank_is_row = False  # with one column, a blank line is a row with its value missing
        self.decimal: str | None = None  # until a number has shown it
        self.usual_decimal: str | None = None  # the mark that goes with the format or the separator
        self.notes: list[str] = []
        self.fraction_read: float | None = None

    @property
    def default_target(self) -> int:
        """The last column that holds data."""
        return next((i for i in reversed(range(len(self.names))) if i not in self.not_data), len(self.names) - 1)

    def sample(self) -> Cells:
        """The first block."""
        raise NotImplementedError

    def chunks(self) -> Iterator[Any]:
        raise NotImplementedError

    def cells(self, chunk: Any, numeric: Collection[int]) -> Cells:
        """`numeric` are the positions at which numbers are expected."""
        raise NotImplementedError

    def place(self, cells: Cells, row: int, position: int) -> str:
        return f"{self.name}, {self.unit} {cells.lines[row]}, column '{self.names[position]}'"

    def find_decimal(self, given: str | None) -> None:
        if given:
            self.decimal = given
            return
        sample, positions = self.sample(), range(min(len(self.names), _DECIMAL_COLUMNS))
        rows = _DECIMAL_CELLS // len(positions)
        columns = [sample.to_parse(position).head(rows) for position in positions]
        self.decimal = Marks(columns).clear() if has_marks(columns) else None

    def take_types(self, kinds: Sequence[pl.DataType]) -> None:
        self.single_precision = {i for i, kind in enumerate(kinds) if kind == pl.Float32}
        self.booleans = {i for i, kind in enumerate(kinds) if kind == pl.Boolean}
        self.categorical = {i for i, kind in enumerate(kinds) if kind in (pl.Categorical, pl.Enum)}

    def named(self, name: str) -> int | None:
        """The position of a name, letter case and outer spaces aside unless they tell two columns apart."""
        name = _as_name(name)
        alike = self._folded.get(name.casefold(), [])
        return self._exact.get(name, alike[0] if len(alike) == 1 else None)

    def find(self, column: str | int) -> int:
        position = self.named(column) if isinstance(column, str) else None
        if position is not None:
            return position
        if str(column).strip().isdecimal() and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        known = f"Its columns are {listing(self.names, 30)}" if self.has_header else "It has no header"
        raise InputError(
            f"{self.name} has no column '{column}'. {known}; a position from 1 to {len(self.names)} will do too."
            + self.absence_hint
        )

    def find_all(self, columns: Sequence[str | int] | str) -> list[int]:
        if isinstance(columns, Repeated):
            return list(dict.fromkeys(position for own in columns for position in self.find_all(own)))
        if isinstance(columns, int) or (isinstance(columns, str) and self.named(columns) is not None):
            return [self.find(columns)]
        return list(dict.fromkeys(self.find(column) for column in as_list(columns)))


def as_list(items: Sequence[Any] | str) -> list[Any]:
    if isinstance(items, Repeated):
        return [item for own in items for item in as_list(own)]
    if not isinstance(items, str):
        return list(items)
    return [item.strip() for row in csv.reader(items.splitlines(), skipinitialspace=True) for item in row if item]
