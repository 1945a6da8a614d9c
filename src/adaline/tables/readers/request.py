"""What a caller asks of the reader, and what it gets for each chunk."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from adaline._common.text import listing
from adaline.errors import InputError
from adaline.tables.readers.table import Table

Parser = Callable[[pl.Series], np.ndarray]


@dataclass(frozen=True)
class Request:
    """Which columns to read. Each is known by its position in the table that the model was trained on."""

    names: dict[int, str]
    numeric: list[int]
    text: list[int]
    width: int
    has_header: bool
    absent_target: int | None = None  # a column that a file with no header may leave out
    doubtful: frozenset[int] = frozenset()  # may yet be left out, so their faults wait until that is known
    forbid_missing: bool = False
    features: frozenset[int] = frozenset()  # in training, where the user may still read them otherwise or drop them
    all_columns_of: str | None = None  # the table in which a column that turns up late is wanted too
    # For a numeric key: from its cells (stripped text, null where missing; or typed dates) to float64, NaN if unfit.
    parsers: Mapping[int, Parser] = field(default_factory=dict)
    kept: list[int] = field(default_factory=list)  # columns to copy as they were written
    decimal: str | None = None  # the mark for files that do not settle their own
    words: Mapping[int, Collection[str]] = field(default_factory=dict)  # for a text key: never missing, such as NA

    @property
    def known(self) -> Collection[str]:
        """The names that a further file is expected to have."""
        return self.names.values() if self.has_header else ()

    def positions_in(self, table: Table) -> dict[int, int]:
        if self.has_header and table.has_header:
            found = {key: table.named(name) for key, name in self.names.items()}
            if absent := [f"'{self.names[key]}'" for key, position in found.items() if position is None]:
                raise InputError(
                    f"{table.name} has no column {listing(absent)}. Its columns are {listing(table.names, 30)}."
                    + table.absence_hint
                )
            return {key: position for key, position in found.items() if position is not None}
        width, target = len(table.names), self.absent_target
        if width == self.width:
            return {key: key for key in self.names}
        if width == self.width - 1 and target is not None:
            return {key: key - (key > target) for key in self.names}
        without = "" if target is None else f", or {self.width - 1} without the target"
        reason = "The table trained on had no header" if table.has_header else "With no header"
        raise InputError(
            f"{table.name} has {width} columns. {reason}, columns go by position, so it needs {self.width}{without}."
        )


@dataclass
class Values:
    """A chunk's values, in the order of the request."""

    numbers: Any  # rows × numeric columns, NaN where missing; a SciPy CSR array from a sparse table
    codes: np.ndarray  # rows × text columns; −1 where missing
    levels: list[list[str]]  # what this chunk's codes stand for
    complete: bool  # no number is missing
    start: int = 0  # rows before this chunk
    faults: dict[int, str] = field(default_factory=dict)
    strays: dict[int, int] = field(default_factory=dict)
    kept: list[pl.Series] = field(default_factory=list)  # text, null where the cell is empty
    decimal: str | None = None  # the mark that the file has settled so far
    notes: list[str] = field(default_factory=list)  # on the lines passed over; most come with a file's last chunk

    def __len__(self) -> int:
        return self.numbers.shape[0]

    def rows(self, span: slice) -> Values:
        return replace(
            self,
            numbers=self.numbers[span],
            codes=self.codes[span],
            start=self.start + span.start,
            kept=[column[span] for column in self.kept],
            notes=[] if span.start else self.notes,
        )
