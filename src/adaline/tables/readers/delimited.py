"""Delimited text: CSV and its relatives. Any text that no other format claims is read as this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from adaline._common.limits import MAX_LINE_BYTES
from adaline._common.options import option
from adaline._common.text import counted
from adaline.errors import InputError
from adaline.tables.readers.bulk import BulkParser
from adaline.tables.readers.dialect import dialect_of
from adaline.tables.readers.file import File
from adaline.tables.readers.footer import last_row_end
from adaline.tables.readers.irregular import only_lines
from adaline.tables.readers.layout import Layout
from adaline.tables.readers.lines import CHUNK_BYTES, PADDING, Chunk
from adaline.tables.readers.passed_over import BELOW, BLANK, Passed, PassedOver
from adaline.tables.readers.records import Record, Splitter
from adaline.tables.readers.separators import separator_name
from adaline.tables.readers.table import Cells, Table

_SAMPLE_BYTES = 2**20
_SAMPLE_LINES = 50  # at least, however wide the table is
_FOOTER_BYTES = 2**18  # a last chunk shorter than this may be all notes, so it joins the one before
_LEAST_SIFTED_LINES = 1000  # Python splits fewer in the time that sifting takes
_USUAL_DECIMAL = {",": ".", ";": ","}


class _Piece(NamedTuple):
    chunk: Chunk
    below: list[Passed]  # what was cut off after the last row


def recognises(file: File) -> bool:
    return True


def open_table(file: File) -> Table:
    dialect = dialect_of(file)
    splitter = dialect.splitter
    table = DelimitedTable(file, splitter, dialect.layout, dialect.decimal)
    table.dialect = dialect._replace(decimal=table.decimal)
    found = [f"separated by {separator_name(splitter.separator)}"] * (len(table.names) > 1) or ["one column"]
    found += ["decimal comma"] * (table.decimal == ",") + ["short rows filled up with empty cells"] * bool(
        splitter.short_rows
    )
    found += ["no header"] * (not table.has_header)
    table.notes.insert(0, f"{file.name}: {', '.join(found)}.")
    return table


def _head(chunk: Chunk, size: int) -> Chunk:
    head = chunk.cut_near(size)[0]
    return head if head.lines >= min(_SAMPLE_LINES, chunk.lines) else _head(chunk, 4 * size)


class DelimitedTable(Table):
    def __init__(
        self,
        file: File,
        splitter: Splitter,
        layout: Layout,
        decimal: str | None = None,
        rewrite: Callable[[Iterator[Chunk]], Iterator[Chunk]] = iter,
    ) -> None:
        """`rewrite` turns the lines of another format into delimited ones."""
        shape, self._rewrite = layout.shape, rewrite
        super().__init__(file.name, layout.header, shape.width, "line")
        self._file, self._splitter, self._layout, self._bulk = file, splitter, layout, BulkParser(splitter, layout)
        self.blank_is_row, self.can_be_cut = shape.width == 1, True
        self.usual_decimal = _USUAL_DECIMAL.get(splitter.separator) if shape.width > 1 else None
        self.units = layout.units
        self.notes += PassedOver(layout.passed).notes(self.name, self.unit)
        file.lines.chunk_bytes = CHUNK_BYTES * (1 + (shape.fields > 1000))  # Polars has a cost for each column
        self.find_decimal(file.options.decimal or decimal)

    @cached_property
    def _from_the_top(self) -> tuple[_Piece, Iterator[_Piece]]:
        """The first piece, and the others."""
        pieces = self._pieces(chain([self._file.first_block.split(self._layout.first_line)[1]], self._file.lines))
        return next(pieces), pieces

    @cached_property
    def _sample(self) -> Cells:
        return self.cells(_Piece(_head(self._from_the_top[0].chunk, _SAMPLE_BYTES), []), ())

    def sample(self) -> Cells:
        return self._sample

    def chunks(self) -> Iterator[_Piece]:
        file = self._file
        if span := file.part.span:
            pieces = self._pieces(file.chunks_of_part(self._layout.first_line), span.stop == file.size)
        else:
            first, others = self._from_the_top
            pieces = chain([first], others)
        for piece in pieces:
            self.fraction_read = file.fraction_read()
            yield piece

    def _pieces(self, chunks: Iterator[Chunk], to_the_end: bool = True) -> Iterator[_Piece]:
        """Chunks are held back while all that follows them could be the notes and padding below the table."""
        chunks = self._rewrite(chunks)
        held, after = next(chunks), Chunk(b"", 0, 0)
        for chunk in chunks:
            after = after.joined(chunk) if after.lines else chunk
            padding = after.data[-64:].strip(PADDING) == b""
            size = len(after.data.rstrip(PADDING) if padding else after.data)
            if size >= min(_FOOTER_BYTES, CHUNK_BYTES) or len(after.data) > 4 * MAX_LINE_BYTES:
                yield _Piece(held, [])
                held, after = after, Chunk(b"", 0, 0)
        last = held.joined(after) if after.lines else held
        yield self._without_footer(last) if to_the_end else _Piece(last, [])

    def _without_footer(self, chunk: Chunk) -> _Piece:
        last_line = chunk.first_line + chunk.lines - 1
        filled = len(chunk.data.rstrip(PADDING))
        if (padding := chunk.data.count(b"\n", filled)) > 100:  # spreadsheets write up to a million empty rows
            chunk = chunk.split(last_line - padding + 100)[0]

        def last_records(count: int) -> list[Record]:
            start = len(chunk.split(chunk.first_line + chunk.lines - count)[0].data)
            return list(self._records(chunk.cut_near(start)[1]))

        end = last_row_end(last_records, chunk.lines, self._layout.shape) or chunk.first_line - 1
        return _Piece(chunk.split(end + 1)[0], [Passed(end + 1, last_line, BELOW)])

    def _records(self, chunk: Chunk, only: list[int] | None = None) -> Iterator[Record]:
        text = self._file.lines.text(chunk.data, chunk.first_line)
        return self._splitter.records(text, chunk.first_line, len(self.names), only)

    def cells(self, chunk: _Piece, numeric: Collection[int]) -> Cells:
        lines, below = chunk
        if lines.data.endswith(b"\n\n") and not self.blank_is_row:  # millions of blank lines pack into a tiny file
            end = (filled := len(lines.data.rstrip(b"\n"))) and filled + 1
            lines, blank = lines.cut(end, lines.lines - (len(lines.data) - end))
            below = [Passed(blank.first_line, blank.first_line + blank.lines - 1, BLANK), *below]
        cells = self._bulk.cells(lines, numeric, self.decimal, self.blank_is_row) or self._sifted(lines, numeric)
        cells.passed += below
        return cells

    def _sifted(self, chunk: Chunk, numeric: Collection[int]) -> Cells:
        """Python takes twenty times as long as Polars, so it splits only the irregular lines, if those are few."""
        if chunk.lines < _LEAST_SIFTED_LINES or (irregular := self._bulk.irregular_lines(chunk)).mean() > 0.5:
            return self._of_records(self._records(chunk))
        records = list(self._records(chunk, np.flatnonzero(irregular).tolist()))
        for record in records:
            if record.breaks:
                irregular[record.line - chunk.first_line : record.last_line + 1 - chunk.first_line] = True
        odd, lines = self._of_records(records), chunk.first_line + np.flatnonzero(~irregular)
        rest = Chunk(only_lines(chunk.data, ~irregular), 0, len(lines))
        regular = self._bulk.cells(rest, () if len(odd.lines) else numeric, self.decimal, self.blank_is_row)
        if regular is None or len(regular.lines) < len(lines):
            return self._of_records(self._records(chunk))
        if not len(odd.lines):
            return Cells(regular.columns, lines, odd.passed)
        order = (lines := np.append(lines, odd.lines)).argsort(kind="stable")
        columns = [pl.concat(pair).gather(order) for pair in zip(regular.columns, odd.columns, strict=True)]
        return Cells(columns, lines[order], odd.passed)

    def _of_records(self, records: Iterable[Record]) -> Cells:
        width, passed, lines, flat = len(self.names), list[Passed](), list[int](), list[str]()
        for row in self._layout.rows(records, passed, self.blank_is_row):
            if not row.fits(width):
                row = self._filled_up(row)
            lines.append(row.line)
            flat += row.cells[:width]
        cells = pl.Series(flat, dtype=pl.String).replace("", None)
        return Cells([cells.gather_every(width, position) for position in range(width)], lines, passed)

    def _filled_up(self, row: Record) -> Record:
        """Where rows leave off their empty last cells, a late one may leave off more than any in the first block."""
        shape, filled = self._layout.shape, row._replace(cells=row.cells + [""] * (len(self.names) - len(row.cells)))
        is_short = self._splitter.short_rows and 1 < len(row.cells) < len(self.names) and not row.breaks
        if not (is_short and shape.numbers(filled) and not shape.words(filled)):
            raise self._ragged(row)
        return filled

    def _ragged(self, row: Record) -> InputError:
        width = len(self.names)
        count = len(row.cells) if len(row.cells) < width else row.reach
        column = f"column '{self.names[count]}'" if count < width else f"column {width + 1}"
        advice = ""
        if row.breaks or any(cell.startswith('"') for cell in row.cells):
            advice = " Check for a quote that opens here and is not closed."
        elif row.line == self._layout.first_line:
            advice = f" If the line is not part of the table, pass it over with {option('skip_rows')}."
        return InputError(
            f"{self.name}, line {row.line}, {column}: the row has {counted(count, 'cell')}, but the table has "
            f"{counted(width, 'column')}, separated by {separator_name(self._splitter.separator)}.{advice}"
        )
