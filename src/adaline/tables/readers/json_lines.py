"""JSON lines: an object on each line, whose keys are the columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from adaline._common.options import option
from adaline.errors import InputError
from adaline.tables.readers import json_tables
from adaline.tables.readers.file import File
from adaline.tables.readers.frames import as_series, plain_columns
from adaline.tables.readers.json_tables import as_columns, check_filled, flattened, loads
from adaline.tables.readers.lines import Chunk, count_byte
from adaline.tables.readers.passed_over import BLANK, COMMENT, Passed
from adaline.tables.readers.records import COMMENT_MARKS
from adaline.tables.readers.table import Cells, LateColumn, Table

_SAMPLE_BYTES = 2**20
_PIPED = " The first megabyte settles the columns of piped JSON lines; if a key comes later, give the table as a file."
_SAMPLE_ROWS_OF_LATE_KEY = 100  # enough to tell numbers, dates and categories apart


class _Objects(NamedTuple):
    rows: list[dict[str, Any]]  # flattened
    lines: list[int]
    passed: list[Passed]

    def keys(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.rows)))


def recognises(file: File) -> bool:
    return json_tables.recognises(file) and json_tables.has_an_object_on_each_line(file)


def open_table(file: File) -> Table:
    table = JsonLinesTable(file)
    if table.may_have_more_columns and file.reopen and any(table.named(name) is None for name in file.known):
        with file.reopen() as again:
            return JsonLinesTable(file, table.rows_with_late_keys(again))
    if table.may_have_more_columns and not file.reopen:
        table.absence_hint = _PIPED
    return table


class JsonLinesTable(Table):
    """The columns are the keys of the first block, and those of `late`, which joins the sample."""

    def __init__(self, file: File, late: _Objects | None = None) -> None:
        file.lines.quotes_join_lines = False
        self._file = file
        head = file.first_block.cut_near(_SAMPLE_BYTES)[0]
        head = head if head.lines > 5 else file.first_block
        first = self._objects(head)
        sample = _Objects(first.rows + late.rows, first.lines + late.lines, []) if late else first
        self._keys, self._first_keys = sample.keys(), len(first.keys())
        if not self._keys:
            raise InputError(f"{file.name} has no rows.")
        super().__init__(file.name, self._keys, len(self._keys), "line")
        self.may_have_more_columns, self.can_be_cut = late is None, late is None
        self._sample = self._cells_of(sample)
        self._kinds = [column.dtype for column in self._sample.columns]
        self._sample.columns = plain_columns(self._sample.columns, ())
        self.take_types(self._kinds)
        self.usual_decimal = "."
        self.find_decimal(file.options.decimal)
        self.notes.append(f"{file.name}: JSON lines.")

    @property
    def default_target(self) -> int:
        return self._first_keys - 1

    def find(self, column: str | int) -> int:
        try:
            return super().find(column)
        except InputError as error:
            raise (LateColumn(error.template, str(column)) if self.may_have_more_columns else error) from None

    def sample(self) -> Cells:
        return self._sample

    def chunks(self) -> Iterator[Chunk]:
        file = self._file
        for chunk in file.chunks_of_part(file.options.skip_rows + 1) if file.part.span else file.chunks():
            self.fraction_read = file.fraction_read()
            yield chunk

    def cells(self, chunk: Chunk, numeric: Collection[int]) -> Cells:
        if any(self._kinds[position] == pl.String for position in numeric):
            frame = None  # some numbers are written as text
        else:
            kinds: list[Any] = [pl.Float64 if i in numeric else pl.String for i in range(len(self._keys))]
            kinds = [own if own == pl.Boolean else kind for own, kind in zip(self._kinds, kinds, strict=True)]
            frame = _in_bulk(chunk, dict(zip(self._keys, kinds, strict=True)), self.refuses_more_columns)
        if frame is None:
            cells = self._line_by_line(chunk)
        else:
            cells = Cells(frame.get_columns(), range(chunk.first_line, chunk.first_line + chunk.lines))
        cells.columns = plain_columns(cells.columns, numeric)
        return cells

    def _line_by_line(self, chunk: Chunk) -> Cells:
        objects = self._objects(chunk)
        if self.refuses_more_columns and (late := next(_with_other_keys(objects, set(self._keys)), None)):
            _, line, (key, *_) = late
            raise LateColumn(
                f"{self.name}, line {line}: the key '{key}' is not in the first megabyte, which settles the columns "
                f"of piped input. Give the table as a file, or name the columns to use with {option('features')}.",
                key,
            )
        return self._cells_of(objects)

    def rows_with_late_keys(self, file: File) -> _Objects:
        """Reads all of `file`, a second opening of this one, for the first rows of each key that the sample lacks."""
        file.lines.quotes_join_lines = False
        late, counts = _Objects([], [], []), Counter[str]()
        for chunk in file.chunks():
            keys = [*self._keys, *counts]
            if _in_bulk(chunk, dict.fromkeys(keys, pl.String), all_keys=True) is not None:
                continue
            objects = self._objects(chunk)
            for row, line, others in _with_other_keys(objects, set(self._keys)):
                counts.update(others)
                if min(map(counts.__getitem__, others)) <= _SAMPLE_ROWS_OF_LATE_KEY:
                    late.rows.append(row)
                    late.lines.append(line)
            check_filled(self.name, len(objects.rows) * (len(self._keys) + len(counts)), sum(map(len, objects.rows)))
        return late

    def _objects(self, chunk: Chunk) -> _Objects:
        name, objects = self._file.name, _Objects([], [], [])
        texts = self._file.lines.text(chunk.data, chunk.first_line).split("\n")[:-1]
        for line, text in enumerate(texts, chunk.first_line):
            text = text.strip("\ufeff\x1a \t\r,")
            if not text or text.startswith(COMMENT_MARKS):
                objects.passed.append(Passed(line, line, COMMENT if text else BLANK))
                continue
            if not isinstance(row := loads(name, text, line), dict):
                raise InputError(f"{name}, line {line}: each line of JSON lines must be an object, in curly brackets.")
            objects.rows.append(flattened(row))
            objects.lines.append(line)
        return objects

    def _cells_of(self, objects: _Objects) -> Cells:
        series, typed = as_series(as_columns(self.name, objects.rows, self._keys))
        return Cells(series, objects.lines, objects.passed, typed)


def _with_other_keys(objects: _Objects, keys: set[str]) -> Iterator[tuple[dict[str, Any], int, list[str]]]:
    """Each row that has a value under another key, with its line and those keys."""
    for row, line in zip(objects.rows, objects.lines, strict=True):
        if not keys.issuperset(row) and (others := [key for key in row if key not in keys and row[key] is not None]):
            yield row, line, others


def _in_bulk(chunk: Chunk, kinds: dict[str, Any], all_keys: bool) -> pl.DataFrame | None:
    """For flat objects. Polars passes over other keys; with `all_keys`, a chunk that may have some gives None."""
    if count_byte(chunk.data, b"{") > chunk.lines and re.search(rb":\s*\{", chunk.data):
        return None
    with suppress(pl.exceptions.PolarsError, OSError):
        frame = pl.read_ndjson(chunk.data, schema=kinds)
        filled = sum(len(column) - column.null_count() for column in frame)
        if len(frame) == chunk.lines and not (all_keys and _may_have_more_values(chunk.data, filled)):
            return frame
    return None


def _may_have_more_values(data: bytes, count: int) -> bool:
    """Each value follows a colon. Those inside text, as in 12:30, follow no quote; and null is no value."""
    if count_byte(data, b":") == count:
        return False
    codes = np.frombuffer(data, np.uint8)
    colons = np.flatnonzero(codes == ord(":"))
    second_last, last, first, second = (codes.take(colons + step, mode="clip") for step in (-2, -1, 1, 2))
    quote, space = ord('"'), ord(" ")
    after_key = (last == quote) | ((last <= space) & ((second_last == quote) | (second_last <= space)))
    is_null = np.where(first == space, second, first) == ord("n")
    return int(np.count_nonzero(after_key & ~is_null)) > count
