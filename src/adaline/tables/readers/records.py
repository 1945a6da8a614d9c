"""Text split into rows of cells, for the lines that are too irregular for Polars."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count
from typing import NamedTuple

from adaline.tables.readers.options import MISSING_TOKENS, SPACES
from adaline.tables.readers.values import is_gap, is_number

TABS = "\t\t"  # as a separator: any run of tabs
ALIGNED = "  "  # as a separator: two spaces or more, so that a name may hold one
COMMENT_MARKS = ("#", "%", "//", "```")
_RUNS = {SPACES: " \t\u00a0\u3000", TABS: "\t"}
# Separators of several characters: their pattern, which is replaced by a tab, and how tabs then separate.
LONG_SEPARATORS = {ALIGNED: (re.compile(r" ?\t[ \t]*|  [ \t]*"), TABS), "::": (re.compile("::"), "\t")}


class Record(NamedTuple):
    """A line of text or a row of a sheet. A blank line has no cells."""

    line: int
    cells: list[str]  # without their outer spaces
    breaks: int = 0  # line breaks inside its cells

    @property
    def last_line(self) -> int:
        return self.line + self.breaks

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def reach(self) -> int:
        """The width without empty trailing cells."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)

    @property
    def marked(self) -> bool:
        """Whether it starts as a comment does."""
        return bool(self.cells) and self.cells[0].startswith(COMMENT_MARKS) and self.cells[0] not in MISSING_TOKENS

    def fits(self, width: int) -> bool:
        return len(self.cells) >= width and not any(self.cells[width:])


class _Quoting:
    """One convention for writing a separator or a quote inside a cell."""

    def __init__(self, separator: str, quotes: str, inside: str, bare: str, escapes: bool = False) -> None:
        """`inside` and `bare` are patterns for a quoted cell's text and for a cell with no quotes.

        In them Q stands for the quote, and S for the characters that separate.
        """
        characters = re.escape(_RUNS.get(separator, separator))
        between = f"[{characters}]" + "++" * (separator in _RUNS)
        padding = "" if separator == SPACES else " *+"
        # An apostrophe opens so many ordinary words that its cells may not go on to the next line.
        quoted = [f"{q}{inside}{q}".replace("Q", q + "\\n" * (q == "'")).replace("D", q * 2) for q in quotes]
        bare = bare.replace("Q", quotes).replace("S", characters)
        cell = f"{padding}({'|'.join(quoted)}|{bare}){padding}"
        self._cell = re.compile(f"{cell}(?:{between}|\\n)")
        self._quotes, self._escapes = quotes, escapes

    def read(self, text: str, start: int) -> tuple[list[str], int] | None:
        """The cells of the row at `start`, and where it ends; None if it breaks this convention."""
        cells = []
        while match := self._cell.match(text, start):
            cell, start = match[1], match.end()
            if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in self._quotes:
                cell = cell[1:-1].replace(cell[0] * 2, cell[0])
            cells.append((re.sub(r"\\(\W)", r"\1", cell) if self._escapes and "\\" in cell else cell).strip())
            if text[start - 1] == "\n":
                return cells, start
        return None


@dataclass(frozen=True)
class Splitter:
    """Splits each row by the first convention that gives it the table's width.

    The conventions are RFC 4180, backslash escapes, undoubled quotes inside quotes, and no quoting at all.
    """

    separator: str
    quotes: str = '"'
    escapes_first: bool = False
    short_rows: range = range(0)  # the widths of rows whose empty last cells were left off; it stops at the full one

    @cached_property
    def _conventions(self) -> list[_Quoting]:
        standard = _Quoting(self.separator, self.quotes, "(?:[^Q]++|D)*+", r"(?![Q])[^S\n]*+")
        escaped = _Quoting(
            self.separator, self.quotes, r"(?:[^Q\\]++|\\.|D)*+", r"(?![Q])(?:[^S\n\\]++|\\.?)*+", escapes=True
        )
        careless = _Quoting(self.separator, self.quotes, r"[^\n]{0,1000}?", r"[^S\n]*+")
        return [escaped, standard, careless] if self.escapes_first else [standard, escaped, careless]

    def records(
        self, text: str, first_line: int, width: int | None = None, only: Iterable[int] | None = None
    ) -> Iterator[Record]:
        """Every line of `text`, which ends with a line break, in exactly one record.

        With `only`, just the records that start at these lines, counted from 0. Any other line must be a whole record.
        """
        if self.separator in LONG_SEPARATORS:
            pattern, separator = LONG_SEPARATORS[self.separator]
            yield from replace(self, separator=separator).records(pattern.sub("\t", text), first_line, width, only)
            return
        text = text.replace("\r\n", "\n").replace("\ufeff", "").replace("\x1a", "")  # files joined; DOS's end mark
        if (run := _RUNS.get(self.separator)) and any(blank in text for blank in run):
            text = re.sub(f"(?m)^[{run}]++|(?<![{run}])[{run}]++$", "", text)
        special = re.compile(f"[{self.quotes}\\\\]")
        start, line = 0, first_line
        lengths = [] if only is None else [0, *accumulate(map(len, text.split("\n")))]  # of the lines before each
        for wanted in count() if only is None else only:
            if only is not None:
                if first_line + wanted < line:
                    continue
                start, line = lengths[wanted] + wanted, first_line + wanted
            if not (end := text.find("\n", start) + 1):
                return
            if special.search(text, start, end):
                cells, end = self._quoted(text, start, end, width)
                record = Record(line, cells, text.count("\n", start, end) - 1)
            else:
                record = Record(line, self._plain(text[start : end - 1]))
            if self.separator == SPACES and width and len(record.cells) > width:
                record = self._aligned(record, text[start:end], width)
            elif len(record.cells) in self.short_rows:
                record.cells.extend([""] * (self.short_rows.stop - len(record.cells)))
            yield record
            start, line = end, record.last_line + 1

    def _aligned(self, record: Record, line: str, width: int) -> Record:
        """In columns that are lined up with spaces, a name of two words may turn up late."""
        aligned = next(replace(self, separator=ALIGNED).records(line, record.line))
        two_numbers = any(" " in cell and all(map(is_number, cell.split())) for cell in aligned.cells)
        return aligned if len(aligned.cells) == width and not two_numbers and not record.breaks else record

    def _plain(self, line: str) -> list[str]:
        if not line.strip() and self.separator not in line:
            return []
        run = _RUNS.get(self.separator)
        return [cell.strip() for cell in (re.split(f"[{run}]+", line) if run else line.split(self.separator))]

    def _quoted(self, text: str, start: int, end: int, width: int | None) -> tuple[list[str], int]:
        readings = []
        for convention in self._conventions:
            reading = convention.read(text, start)
            if reading is None or (reading[1] > end and self.are_rows(text[start : reading[1] - 1].split("\n"), width)):
                continue
            if width is None or len(reading[0]) in self.short_rows or Record(0, reading[0]).fits(width):
                return reading
            readings.append(reading)
        plain = self._plain(text[start : end - 1])
        ditto_marks = '"' in plain and Record(0, plain).fits(width or 0)
        return (plain, end) if ditto_marks or not readings else readings[0]

    def are_rows(self, lines: list[str], width: int | None) -> bool:
        """Whether lines that a pair of quotes would join are whole rows, so that the quotes are stray."""
        first, last = (self._alone(line) for line in (lines[0], lines[-1]))
        if len(first) != len(last) or len(first) < max(2, width or 0):
            return False
        pairs = [(is_number(a), is_number(b)) for a, b in zip(first, last, strict=True) if not (is_gap(a) or is_gap(b))]
        if any(map(any, pairs)):
            return sum(map(all, pairs)) > sum(a != b for a, b in pairs)
        ditto = any(a == b == '"' for a, b in zip(first, last, strict=True))
        return ditto or (len(lines) > 2 and all(len(self._alone(line)) == len(first) for line in lines))

    def _alone(self, line: str) -> list[str]:
        reading = self._conventions[-1].read(line.removesuffix("\r") + "\n", 0)
        return reading[0] if reading else []
