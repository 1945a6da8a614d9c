"""Where a table lies among the lines of a text file or the rows of a sheet."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from adaline.errors import InputError
from adaline.tables.readers.header import HeaderFinder, is_mostly_numbers, is_units
from adaline.tables.readers.options import SPACES, ReadOptions
from adaline.tables.readers.passed_over import ABOVE, BLANK, COMMENT, HEADING, REPEATED, UNDER_HEADER, Passed
from adaline.tables.readers.records import COMMENT_MARKS, Record
from adaline.tables.readers.separators import body_of
from adaline.tables.readers.shape import Shape, is_rule
from adaline.tables.readers.stacked import count_named, is_settings, joined_names
from adaline.tables.readers.values import is_number


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_line: int  # of the data
    shape: Shape
    passed: list[Passed]  # the lines above the data, but for the header
    headings: frozenset[tuple[str, ...]] = frozenset()  # those lines and the header, to know them if they come again
    units: Sequence[str] = ()  # the cells of the line under the header, if that is no row

    def rows(self, records: Iterable[Record], passed: list[Passed], blank_is_row: bool) -> Iterator[Record]:
        """The records that are rows of the table. The others are added to `passed`."""
        for record in records:
            if not record.cells and blank_is_row:
                yield record._replace(cells=[""])
            elif reason := self._why_no_row(record):
                passed.append(Passed(record.line, record.last_line, reason))
            else:
                yield record if record.filled else record._replace(cells=[""] * self.shape.width)

    def _why_no_row(self, record: Record) -> str | None:
        if not record.cells:
            return BLANK
        if self.headings and _text_of(record) in self.headings:
            return REPEATED
        shape = self.shape
        if shape.is_comment(record):
            return COMMENT
        odd = record.line > self.first_line and record.filled and not record.fits(shape.width)
        if odd and not any(map(is_number, record.cells)):
            # Only where a row cannot start with a word; elsewhere this may be a row that was cut short.
            titled = record.cells[0] in shape.words(record) and not record.cells[0][0].isdigit()
            return HEADING if titled or is_rule(record) else None
        return None

    def may_hold_other_lines(self, columns: Sequence[pl.Series]) -> bool:
        """A quick look for comments and repeated headers in lines that were split in bulk."""
        first = columns[0]
        if first.dtype == pl.String and any(first.str.starts_with(mark).any() for mark in COMMENT_MARKS):
            starts = pl.any_horizontal(pl.first().str.starts_with(mark) for mark in COMMENT_MARKS)
            rows = pl.DataFrame(columns[:20]).filter(starts).cast(pl.String).fill_null("")
            if any(self.shape.is_comment(self._padded(row)) for row in rows.iter_rows()):
                return True
        names = self.header or []
        position = next((i for i in (*self.shape.numeric, *range(len(names))) if names and _is_word(names[i])), None)
        if position is None or columns[position].dtype != pl.String:
            return False
        return columns[position].str.contains(names[position], literal=True).any()

    def _padded(self, cells: Sequence[str]) -> Record:
        return Record(0, [cell.strip() for cell in cells] + [""] * (self.shape.width - len(cells)))


def _is_word(cell: str) -> bool:
    return bool(cell) and not is_number(cell)


def _text_of(record: Record) -> tuple[str, ...]:
    return tuple(record.cells[: record.reach])


def find_layout(
    name: str, records: Sequence[Record], separator: str | None, options: ReadOptions, known: Collection[str] = ()
) -> Layout:
    """`records` are the first lines. `known` are column names to expect."""
    filled = [record for record in records if record.filled]
    if not filled:
        raise InputError(f"{name} has no rows.")
    body = body_of(filled)
    shape = Shape(body, separator, set(options.missing_tokens))
    finder = HeaderFinder(filled, body, shape)
    header = None if options.header is False else finder.find(known, insist=bool(options.header))
    if header:
        first = _first_line_under(finder.stacked[1] if finder.stacked else header, filled, finder.data_line, shape)
    else:
        first = _first_line_with_no_header(name, filled, finder.data_line, shape)
        if separator and first == records[0].line + 1 and records[0].cells and not records[0].filled:
            first -= 1  # a first row with every value missing

    data = [record for record in body if record.line >= first]
    shape.width = max((record.reach for record in [*data, *([header] if header else [])]), default=shape.fields)
    if header and header.reach < shape.width and 2 * sum(row.reach > header.reach for row in data) < len(data):
        shape.width = header.reach  # a stray cell past the last name is a ragged row, not a column
        shape.numeric = [position for position in shape.numeric if position < shape.width]
    shape.fields = max(shape.fields, shape.width)
    names, passed = None, [Passed(1, first - 1, ABOVE)]
    if header:
        names, top, bottom = _names(header, [record for record in filled if record.line < first], shape, known)
        if top < header.line or bottom > header.last_line:  # pandas leaves an empty row under such a header
            first += first == bottom + 1 and any(row.line == first and not row.filled for row in records)
        passed = [Passed(1, top - 1, ABOVE), Passed(bottom + 1, first - 1, UNDER_HEADER)]
    headings = [record for record in filled if record.line < first and any(map(_is_word, record.cells))]
    units = next((record.cells for record in headings if header and record.line > header.last_line), ())
    return Layout(names, first, shape, passed, frozenset(map(_text_of, headings)), units)


def _names(
    header: Record, headings: Sequence[Record], shape: Shape, known: Collection[str]
) -> tuple[list[str], int, int]:
    """The names, and the first and last line that they come from.

    The rows next to the header are joined with it if that gives more columns a name of their own.
    """
    width, rows = shape.width, [header]
    plain = [*header.cells, *[""] * width][:width]
    has_gaps = "" in plain[1:]

    def holds_names(row: Record) -> bool:
        other = (
            row.marked
            or is_rule(row)
            or is_settings(row)
            or (row.line > header.line and is_units(row) and not has_gaps)
        )
        return row.fits(width) and not other and all(map(str.isdigit, filter(is_number, row.cells)))

    for row in reversed(headings):
        if row.last_line + 1 == rows[0].line and row.filled > 1 and holds_names(row):
            rows.insert(0, row)
    for row in headings:
        if row.line == rows[-1].last_line + 1 and holds_names(row):
            rows.append(row)
    cells = [plain if row is header else row.cells[:width] for row in rows]
    choices = [plain, joined_names(cells, False), joined_names(cells, True)]
    names = max(choices, key=lambda own: (len(set(known).intersection(own)), count_named(own)))
    return (plain, header.line, header.last_line) if names is plain else (names, rows[0].line, rows[-1].last_line)


def _first_line_under(header: Record, records: Sequence[Record], clean_line: int, shape: Shape) -> int:
    """Just past the header and the lines that go with it, such as units. They hold no real numbers."""
    first = header.last_line + 1
    for record in records:
        if record.line < first:
            continue
        if record.line >= clean_line or not (shape.is_comment(record) or _goes_with(header, record, shape)):
            break
        first = record.last_line + 1
    return first


def _goes_with(header: Record, record: Record, shape: Shape) -> bool:
    numbers, words = shape.numbers(record), shape.words(record)
    if is_units(record) and words and all(cell.strip("0.,") == "1" for cell in numbers):  # 1 or 1000 may be a unit
        return True
    if numbers or shape.has_typo(record) or (shape.dates(record) and record.fits(shape.width)):
        return False
    if not record.fits(shape.width) or is_rule(record):
        return True
    incomplete = record.filled > 1 or count_named(header.cells) < header.filled  # pandas gives its index a row
    if incomplete and not any(name and cell for name, cell in zip(header.cells, record.cells, strict=False)):
        return True  # the names that the header lacks
    return bool(words) and len(shape.numeric) > 1  # a word in the only column of numbers may as well be a slip


def _first_line_with_no_header(name: str, records: Sequence[Record], clean_line: int, shape: Shape) -> int:
    """Lines next to the data are passed over only if they cannot be part of it. The reader names what is wrong."""
    first = clean_line
    for record in reversed([record for record in records if record.line < clean_line]):
        if shape.is_comment(record):
            continue
        numbers, adjacent = shape.numbers(record), record.last_line + 1 == first
        if len(record.cells) == shape.fields:
            belongs = (2 * record.filled > shape.width and adjacent) or len(numbers) > len(shape.words(record))
        elif 2 * len(record.cells) < shape.width and shape.words(record):
            belongs = False  # settings, such as a station's name and height
        else:
            belongs = is_mostly_numbers(record) or (adjacent and shape.separator != SPACES and record.filled > 1)
        if not belongs:
            break
        first = record.line
    if first > records[-1].line:
        raise InputError(f"{name} has no rows of data.")
    return first
