"""A file cut into parts, and one part as a worker parses and keeps it."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow.parquet as parquet

from adaline._common.fork import check_polars_can_run
from adaline.errors import InputError
from adaline.linear.statistics.rows import is_sparse
from adaline.tables.readers.columnar import PARQUET_MARK
from adaline.tables.readers.file import File, Part
from adaline.tables.readers.lines import PADDING, CutInsideRow
from adaline.tables.readers.opening import format_of, has_a_row_on_each_line, open_file
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Request, Values, notes_above, read_chunks
from adaline.tables.readers.table import Table
from adaline.tables.readers.tally import Tally
from adaline.tables.spool import Spool
from adaline.tables.survey import Survey, TableStatistics

PART_VALUES = 2**22  # 32 MB once parsed: many fit in a worker
UNKNOWN_LINE = 2**48  # a part's first line until the parts before it are counted; it lies below any header
_MOST_BYTES_A_VALUE = 32  # keeps parts of long text as short as 128 MB
_MEMORY_BYTES = 2**27  # only a file that cannot be cut has more values than this
_BYTES_A_STRING = 64  # about what Python takes for a short category
_TAIL_BYTES = 2**20  # read at a time, backwards from the end, to find the last row


def split(whole: Part, reading: ReadOptions, survey: Survey, values: int) -> list[Part]:
    """Parts of about so many values. The cuts follow from the file alone, whatever the number of workers."""
    check_polars_can_run()
    with open_file(whole, reading, survey.choice.request.known) as file:
        if file.path and file.head.startswith(PARQUET_MARK):
            return [whole._replace(span=rows) for rows in _row_groups(whole.path, values)] or [whole]
        return _parts_of_text(file, values) or [whole]


def _row_groups(path: str, values: int) -> Iterator[range]:
    try:
        layout = parquet.read_metadata(path)
    except (OSError, ValueError):
        return  # the reader will say what is wrong with it
    start = stop = 0
    for group in range(layout.num_row_groups):
        stop += layout.row_group(group).num_rows
        if stop > start and ((stop - start) * layout.num_columns >= values or stop == layout.num_rows):
            yield range(start, stop)
            start = stop


def _parts_of_text(file: File, values: int) -> list[Part]:
    if file.size < 2 * values or not file.can_be_cut or not has_a_row_on_each_line(file):
        return []
    table, block = format_of(file).open_table(file), file.first_block
    if not table.can_be_cut:
        return []
    part_bytes = values * min(len(block.data) / (block.lines * len(table.names)), _MOST_BYTES_A_VALUE)
    filled = _without_padding(file)  # so that all which lies below the table is in the last part
    if (count := round(filled / part_bytes)) < 2:
        return []
    cuts = [filled * number // count for number in range(count)] + [file.size]
    return [
        file.part._replace(span=range(start, stop), first_line=UNKNOWN_LINE if start else 1, dialect=table.dialect)
        for start, stop in pairwise(cuts)
    ]


def _without_padding(file: File) -> int:
    """The file's size without the empty rows at its end; 0 if its lines end in carriage returns alone."""
    end = file.size
    while end:
        start = file.stream.seek(max(0, end - _TAIL_BYTES))
        tail = file.stream.read(end - start)
        if filled := len(tail.rstrip(PADDING)):
            return start + filled if b"\n" in tail else 0
        end = start
    return 0


class Outcome(NamedTuple):
    """What the client needs to know of a part."""

    statistics: TableStatistics | None  # None if it has no rows
    tally: Tally
    lines: int  # of text; 0 where rows know their numbers anyway
    notes: list[str]  # on the lines above the table


class Parsed:
    """A part's values. Dask holds these between passes, spills them to disk, and makes them again if they are lost.

    A file too large for memory goes to a temporary file instead. That cannot travel, so a copy parses again.
    """

    def __init__(self, reading: ReadOptions, survey: Survey, part: Part) -> None:
        self._parse = partial(_parse, part, reading, survey)
        self._reread = partial(_reread, part, reading, survey.choice.request)
        self._chunks: list[Values] | Spool | None = None
        self._bytes = 0
        self.outcome: Outcome | InputError | CutInsideRow
        try:
            self.outcome = self._fill()
        except (InputError, CutInsideRow) as error:  # the client judges these, since the part's place is a guess
            self.outcome, self._chunks, self._bytes = error.with_traceback(None), [], 0

    def _fill(self) -> Outcome:
        self._chunks, self._bytes = [], 0
        return self._parse(self._keep)

    def _keep(self, values: Values) -> None:
        if isinstance(self._chunks, Spool):
            self._chunks.add(values)
            return
        assert self._chunks is not None
        self._chunks.append(values)
        sparse = is_sparse(values.numbers)  # such a table was read whole anyway
        self._bytes += 2 * values.numbers.data.nbytes if sparse else values.numbers.nbytes
        self._bytes += values.codes.nbytes + _BYTES_A_STRING * sum(map(len, values.levels))
        if self._bytes > _MEMORY_BYTES and not sparse:
            spool = Spool(self._reread)
            weakref.finalize(self, spool.close)
            for earlier in self._chunks:
                spool.add(earlier)
            self._chunks, self._bytes = spool, 0

    def __sizeof__(self) -> int:
        return self._bytes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_chunks": None} if isinstance(self._chunks, Spool) else {})

    def chunks(self, rows: range) -> Iterator[Values]:
        """`rows` are the numbers that its rows have in the whole table. They may leave off a last row of totals."""
        if self._chunks is None:
            self._fill()
        start = rows.start
        for values in self._chunks or ():
            if start < rows.stop:
                yield replace(values.rows(slice(0, rows.stop - start)), start=start)
            start += len(values)


@contextmanager
def _opened(part: Part, reading: ReadOptions, request: Request) -> Iterator[tuple[File, Table, Tally]]:
    check_polars_can_run()
    with open_file(part, reading, request.known) as file:
        table = format_of(file).open_table(file)
        tally, table.decimal = Tally(table), part.decimal or table.decimal
        yield file, table, tally


def _parse(part: Part, reading: ReadOptions, survey: Survey, keep: Callable[[Values], None]) -> Outcome:
    with _opened(part, reading, request := survey.choice.request) as (file, table, tally):
        statistics = survey.measure_and_keep(read_chunks(table, reading, request, tally), keep)
        tally.totals.shrink()
        return Outcome(statistics, tally, file.lines_in_part, notes_above(table))


def _reread(part: Part, reading: ReadOptions, request: Request) -> Iterator[Values]:
    """For a worker whose disk is full."""
    with _opened(part, reading, request) as (_, table, tally):
        yield from read_chunks(table, reading, request, tally)


def whole_file(source: str | os.PathLike[str]) -> Part:
    return Part(os.path.abspath(source), os.fspath(source))
