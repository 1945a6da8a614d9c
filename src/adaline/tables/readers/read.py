"""The one reader: any tables, chunk by chunk, to the values of the columns asked for."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import nullcontext
from typing import Any

from adaline._common.threads import ordered_map
from adaline.tables.readers.converter import Converter
from adaline.tables.readers.opening import open_table
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.request import Parser, Request, Values
from adaline.tables.readers.table import Table
from adaline.tables.readers.tally import Tally

__all__ = ["Parser", "Progress", "Request", "Values", "read"]

Progress = Callable[[float | None], None]
_MOST_THREADS = 8  # each holds a chunk, and Polars has threads of its own
_WAITING_CHUNKS = 2  # without them, the cores were idle for a fifth of the time


def read(
    sources: Sequence[Any], options: ReadOptions, request: Request, progress: Progress | None = None
) -> Generator[Values, None, None]:
    """A source may be a table that is already open."""
    start, dialect = 0, None
    for index, source in enumerate(sources):
        is_open = isinstance(source, Table)
        with nullcontext(source) if is_open else open_table(source, options, request.known, dialect) as table:
            dialect = table.dialect
            above = [] if table is source else notes_above(table)  # whoever opened a table has seen its notes
            for values in _read_table(table, options, request):
                values.notes, above = above + values.notes, []
                values.start, start = start, start + len(values)
                yield values
                if progress:
                    fraction = table.fraction_read
                    progress(None if fraction is None else (index + fraction) / len(sources))


def notes_above(table: Table) -> list[str]:
    return [note for note in table.notes if "passed over" in note]


def _read_table(table: Table, options: ReadOptions, request: Request) -> Generator[Values, None, None]:
    """Each chunk is held back until the next is there, since the last one carries the notes and may end in totals."""
    tally, held = Tally(table), list[Values]()
    for values in read_chunks(table, options, request, tally):
        while len(held) > (len(values) == 1):  # a chunk of one row may yet go whole
            yield held.pop(0)
        held.append(values)
    ends_with_totals, notes = tally.finish()
    if ends_with_totals and len(last := held.pop()) > 1:
        held.append(last.rows(slice(0, len(last) - 1)))
    if held:
        held[-1].notes = notes
    yield from held


def read_chunks(table: Table, options: ReadOptions, request: Request, tally: Tally) -> Generator[Values, None, None]:
    """The chunks that have rows. Whatever only the whole file can tell is left to `tally`."""
    converter = Converter(table, options, request)
    for cells, converted in ordered_map(converter, table.chunks(), _MOST_THREADS, _WAITING_CHUNKS):
        tally.passed_over.add(cells.passed)
        if len(cells.lines):
            values, sums = converted or converter.settling_decimal(cells)
            values.decimal = table.decimal
            tally.see(values, sums, int(cells.lines[-1]))
            yield values
