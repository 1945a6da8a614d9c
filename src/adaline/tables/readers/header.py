"""Which line names the columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from adaline.tables.readers.options import SPACES
from adaline.tables.readers.records import Record
from adaline.tables.readers.shape import JUDGED_COLUMNS, Shape, is_rule
from adaline.tables.readers.stacked import continues_header, count_named, is_settings
from adaline.tables.readers.values import is_number

_UNIT = re.compile(
    r"(?i:units?:?|utc|deg\w*|celsius|percent|hours?|min|sec(ond)?s?|days?|yr|met(er|re)s?|volts?|pp[mb]|psi|rpm|"
    r"usd|eur|lbs?|ft|mph|mol|bar|mbar|[yMdhs:/-]{8,})|[kcmµunMGh]?(m|g|s|l|L|V|A|W|Wh|J|N|Pa|Hz|K|C|F|dB)[23²³]?|"
    r"[(\[].*[)\]]|<\w+>|.{0,8}[%°].{0,3}|\w{1,4}/[\w^²³/]{1,5}|[$€£]"
)
_PROSE = re.compile(r"(?i).*(: |=).*|.*[,.:]|(\S+ +){5}.*|(by|made|created|generated|exported|written|copyright) .*")
_YEAR, _THOUSANDS = re.compile(r"19\d\d|20[0-4]\d"), re.compile(r"\d{4}")
_ROWS_UNDER_A_YEAR = 10
_MOST_LINES_OF_SETTINGS = 100


def is_units(record: Record) -> bool:
    cells = [cell for cell in record.cells[:JUDGED_COLUMNS] if cell.strip("-#")]
    return 2 * sum(bool(_UNIT.fullmatch(cell.lstrip("# "))) for cell in cells) >= max(1, len(cells))


def is_mostly_numbers(record: Record) -> bool:
    return 2 * sum(map(is_number, record.cells[:JUDGED_COLUMNS])) > min(record.filled, JUDGED_COLUMNS)


class HeaderFinder:
    """`records` are the first rows that are not empty, and `body` those of the commonest width."""

    def __init__(self, records: Sequence[Record], body: Sequence[Record], shape: Shape) -> None:
        self.records, self.body, self.shape = records, body, shape
        self.data_line = 0  # while it is being found, all of the body counts as data
        self.data_line = self._first_clean_line()
        self.stacked = self._stacked_rows()
        if self.stacked:
            self.data_line = self._first_clean_line(self.stacked[1].line)

    def _stacked_rows(self) -> tuple[Record, Record] | None:
        """Two rows of a header, of which one might otherwise be taken for the first row of data."""
        for upper, lower in pairwise(self.records):
            if self.data_line in (upper.line, lower.line, lower.last_line + 1):
                rows = [row for row in self.body if row.line > lower.line]
                if continues_header(upper, lower, rows, self.shape):
                    return upper, lower
        return None

    def _first_clean_line(self, header_line: int = 0) -> int:
        """Settings above the table may look like its rows. They end at a line of new names.

        That line comes after a blank one, or after just one row of numbers.
        """
        shape, after, clean = self.shape, 0, 0
        for index, (before, record) in enumerate(pairwise(self.records[:_MOST_LINES_OF_SETTINGS]), 1):
            clean += bool(shape.numbers(before)) and not shape.words(before)
            if 2 * index >= len(self.records) or shape.numbers(record) or record.marked or not self._fits(record):
                continue
            words = shape.words(record)
            all_new = clean == 1 and len(set(words)) == len(words) == len(shape.numeric) > 1 and not is_units(record)
            apart = (words and record.line > before.last_line + 1) or (all_new and not shape.has_typo(record))
            if apart and all(row.cells != record.cells for row in self.records[:index]) and not shape.is_clean(record):
                after = record.line
        after = max(after, header_line)
        first = next((row for row in self.body if row.line > after and shape.is_clean(row)), None)
        return first.line if first else self.records[-1].last_line + 1

    def find(self, known: Collection[str], insist: bool) -> Record | None:
        """The header, with a cell for each column. `known` are names to expect."""
        if self.stacked:
            return max(self.stacked, key=lambda row: count_named(row.cells))
        expected = {name.casefold() for name in known}
        for record in self.records if expected else ():
            if record.line > self.data_line:
                break
            for names in (record, self._uncommented(record)):
                if 2 * len(expected & set(map(str.casefold, names.cells))) > len(expected) and self._fits(names):
                    return self._whole(names)

        above = [record for record in self.records if record.line < self.data_line and not is_rule(record)]
        header = self._among([record for record in above if not record.marked])
        first, *rest = [row for row in self.body if row.line >= self.data_line or self._has_numbers(row)] or self.body
        if header and (header.last_line + 1 >= first.line or not self._names_columns(first, rest, years_only=True)):
            return self._whole(header)
        if self._names_columns(first, rest):
            return first
        comments = [self._uncommented(record) for record in above[-3:] if record.marked and above[-1].marked]
        comments = [row for row in comments if row.reach == self.shape.width or row.filled == self.shape.width - 1]
        comments = [row for row in comments if not any(map(_PROSE.fullmatch, row.cells)) and self._could_name(row)]
        if comments:
            return self._whole(next((row for row in reversed(comments) if not is_units(row)), comments[0]))
        return next((row for row in self.body if row.line <= first.line), first) if insist else None

    def _has_numbers(self, record: Record) -> bool:
        return len(self.shape.numbers(record)) > len(self.shape.words(record)) and record.reach <= self.shape.width

    def _among(self, above: Sequence[Record]) -> Record | None:
        """The best of the last adjacent lines that could be names."""
        candidates = [record for record in above if self._could_name(record)]
        if not candidates:
            return None
        close = [candidates.pop()]
        while candidates and candidates[-1].last_line == close[0].line - 1:
            close.insert(0, candidates.pop())
        close = close[:1] + [record for record in close[1:] if not (is_units(record) or is_settings(record))]
        if self.shape.separator == SPACES:  # any sentence may happen to have a word for each column
            between = [record for record in above if record.line > close[-1].line]
            apart = any(not (is_units(record) or self.shape.numbers(record)) for record in between)
            return None if apart or close[-1].cells[-1].endswith(":") else close[-1]
        # Group names above the header and units below it repeat themselves or leave gaps.
        return max(close, key=lambda record: len({"", *record.cells}) - 1 + (not record.cells[0]))

    def _could_name(self, record: Record) -> bool:
        """A few names may be years, but none is a measurement."""
        measured = any(not cell.isdigit() for cell in self.shape.numbers(record))
        mistyped = self.shape.has_typo(record) and self.shape.numbers(record)
        few_words = len(self.shape.words(record)) <= len(self.shape.numbers(record))
        return self._fits(record) and not is_mostly_numbers(record) and not (few_words and (measured or mistyped))

    def _fits(self, record: Record) -> bool:
        width = self.shape.width
        if width <= len(record.cells) and record.reach <= self.shape.fields:
            return 2 * record.filled >= width + (width == 2 and bool(record.cells[0]))
        return record.filled == len(record.cells) == width - 1 > 1 and self._unnamed_column() is not None

    def _unnamed_column(self) -> int | None:
        """Where a header that is one cell short has no name: over row names, as R writes it, or over a last label."""
        names = [row.cells[0].rstrip(".") for row in self.body if row.line >= self.data_line]  # Stata counts 1., 2.
        if 0 not in self.shape.numeric or not names:
            return 0
        counter = len(set(names)) == len(names) and all(map(str.isdigit, names))
        if counter and (self.shape.separator != SPACES or names[0] in "01" or sorted(names, key=int) == names):
            return 0
        last = self.shape.width - 1
        return last if last not in self.shape.numeric and last < JUDGED_COLUMNS else None

    def _whole(self, header: Record) -> Record:
        if len(header.cells) < self.shape.width:
            names_dates = 0 in self.shape.dated and re.fullmatch("(?i)date|time|timestamp", header.cells[0])
            last = names_dates or self._unnamed_column()
            return header._replace(cells=[*header.cells, ""] if last else ["", *header.cells])
        return header

    def _uncommented(self, record: Record) -> Record:
        """NumPy and gnuplot write the header as a comment. In "# of rooms" and "% fat" the mark belongs to the name."""
        cells = record.cells
        if not record.marked or re.match(r"# of |% ?\w", cells[0]):
            return record
        cells = [re.sub(r"(?i)^[#%/ ]+((fields|columns): *)?", "", cells[0]), *cells[1:]]
        if self.shape.separator == SPACES:
            cells = [
                cell for i, cell in enumerate(cells) if cell and (i > 1 or cell.lower() not in ("fields:", "columns:"))
            ]
        elif not cells[0]:
            return record
        return record._replace(cells=cells)

    def _names_columns(self, first: Record, rest: Sequence[Record], years_only: bool = False) -> bool:
        """For a first row that could be data: all text above text, or numbers such as years for names."""
        below = [{row.cells[column] for row in rest} for column in range(min(self.shape.width, JUDGED_COLUMNS))]
        if not self.shape.numeric:
            return not years_only and not any(cell in column for cell, column in zip(first.cells, below, strict=False))
        if self._has_years_for_names(first, rest):
            return True
        numbers = self._rising(first)
        if len(numbers) < 2 or not rest or 2 * sum(bool(self._rising(row, numbers)) for row in rest) >= len(rest):
            return False
        steps = {after - before for before, after in pairwise(numbers)}
        counting = steps == {1}
        years = 1800 < numbers[0] < numbers[-1] < 2200 and len(steps) == 1 and len(numbers) > 2
        if years or years_only:
            return years
        odd_word = bool(self.shape.words(first)) or any(
            not is_number(cell) and cell not in column and (not cell or 4 * len(column) <= len(rest))
            for cell, column in zip(first.cells, below, strict=False)
        )
        if odd_word:
            return counting or len(numbers) >= (3 if len(steps) == 1 else 8)
        return counting and len(numbers) >= (3 if numbers[0] == 0 else 6) and len(rest) > 5

    def _has_years_for_names(self, first: Record, rest: Sequence[Record]) -> bool:
        """As in ``district,2021``: its only numbers are years, and no value below them looks like one."""
        numbers = self.shape.numbers(first)
        if len(rest) < _ROWS_UNDER_A_YEAR or len(numbers) == first.filled or not all(map(_YEAR.fullmatch, numbers)):
            return False
        return bool(numbers) and not any(_THOUSANDS.fullmatch(cell) for row in rest for cell in self.shape.numbers(row))

    def _rising(self, record: Record, like: Sequence[float] = ()) -> list[float]:
        """The row's numbers, if each is above the last; in equal steps, if those of `like` are."""
        numbers = [float(cell) for cell in self.shape.numbers(record) if re.fullmatch(r"-?\d+(\.\d+)?", cell)]
        steps = {after - before for before, after in pairwise(numbers)}
        even = len({after - before for before, after in pairwise(like)}) == 1
        return numbers if steps and min(steps) > 0 and (not even or steps == {like[1] - like[0]}) else []
