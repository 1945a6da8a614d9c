"""What a row of data looks like in one table, and so which lines are something else."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from adaline.tables.readers.options import SPACES
from adaline.tables.readers.records import Record
from adaline.tables.readers.values import is_gap, is_number

JUDGED_COLUMNS = 200  # of a wide table; more would only take time
_MISTYPED = re.compile(r"(?i)[-+<>~]?[.,]?\d[\d.,]*\S{0,2}[\d.,]*|[-+]?inf(inity)?|[ol][\d.,]+")
_DATE = re.compile(r"\d+[-/.:]\w+[-/.:]?\d*([ T].*)?")
_NUMERAL = re.compile(r"[<>≤≥]?=? ?\d")  # ranges such as 30-44 pass for dates, and > 60 belongs with them
_RULE = re.compile(r"[-=+_*#%|:~ ]*")


def is_rule(record: Record) -> bool:
    """A line drawn with dashes or the like. A row of single dashes is one of missing values."""
    drawn = all(_RULE.fullmatch(cell) for cell in record.cells)
    return drawn and (record.marked or any(len(cell) > 2 for cell in record.cells))


class Shape:
    """Learnt from the rows of the commonest width, mostly from the later ones, which are surely data."""

    def __init__(self, body: Sequence[Record], separator: str | None, missing: Collection[str]) -> None:
        self.separator, self._missing, self._body = separator, missing, body
        self.fields = len(body[0].cells)  # with empty trailing columns
        end = len(body)
        while end > 1 and 2 * body[end - 1].filled <= self.fields and not any(map(is_number, body[end - 1].cells)):
            end -= 1  # notes that a spreadsheet has padded to the table's width
        rows = body[:end] if end > 2 else body
        lower = rows[len(rows) // 2 :]
        self.width = max(row.reach for row in lower)
        self.usually_filled = sorted(row.filled for row in lower)[len(lower) // 2]
        self.numeric, self.dated = list[int](), list[int]()
        for position in range(min(self.fields, JUDGED_COLUMNS)):
            cells = [row.cells[position] for row in lower[:40] if not self.is_missing(row.cells[position])]
            if 2 * sum(map(is_number, cells)) > len(cells):
                self.numeric.append(position)
            elif 2 * sum(bool(_DATE.fullmatch(cell)) for cell in cells) > len(cells):
                self.dated.append(position)

    def __getstate__(self) -> dict[str, object]:
        """A cluster's workers are sent the layout. The rows served only to find the header."""
        return vars(self) | {"_body": ()}

    def is_missing(self, cell: str) -> bool:
        return cell in self._missing or is_gap(cell)

    def _cells(self, record: Record, positions: Sequence[int]) -> list[str]:
        return [record.cells[i] for i in positions if i < len(record.cells) and not self.is_missing(record.cells[i])]

    def numbers(self, record: Record) -> list[str]:
        """The numbers in columns of numbers."""
        return list(filter(is_number, self._cells(record, self.numeric)))

    def dates(self, record: Record) -> list[str]:
        """The dates in columns of dates."""
        return list(filter(_DATE.fullmatch, self._cells(record, self.dated)))

    def words(self, record: Record) -> list[str]:
        """The cells that should be numbers or dates, and are not."""
        undated = [cell for cell in self._cells(record, self.dated) if not _NUMERAL.match(cell)]
        return undated + [cell for cell in self._cells(record, self.numeric) if not is_number(cell)]

    def has_typo(self, record: Record) -> bool:
        """Whether a word is a number with a slip in it, such as 12x. A whole row of them gives formats, such as 8s."""
        slips = sum(bool(_MISTYPED.fullmatch(word)) for word in self.words(record))
        return record.fits(self.width) and slips > 0 and (slips < 3 or bool(self.numbers(record)))

    def is_clean(self, record: Record) -> bool:
        """Whether it is data beyond doubt."""
        if len(record.cells) != self.fields or self.is_comment(record) or is_rule(record):
            return False
        if not self.numeric and not self.dated:
            return 2 * record.filled > self.width
        if self.words(record):
            return self._recurs(record)
        return 2 * record.filled > self.width or len(self.numbers(record)) > 1 or self._recurs(record)

    def _recurs(self, record: Record) -> bool:
        """Whether all its words turn up again in other rows, as categories do and names do not."""
        words = [(i, cell) for i, cell in enumerate(record.cells[:JUDGED_COLUMNS]) if cell and not is_number(cell)]
        others = [row.cells for row in self._body if row.cells != record.cells and self._is_mostly_numbers(row)]
        return bool(words) and all(any(cells[i] == cell for cells in others) for i, cell in words)

    def _is_mostly_numbers(self, record: Record) -> bool:
        return not self.numeric or any(is_number(record.cells[i]) for i in self.numeric)

    def is_comment(self, record: Record) -> bool:
        """A line that starts with # is still a row if the rest of it is data, as after a ticket number or a colour."""
        if not record.marked:
            return False
        first = record.cells[0]
        if not record.fits(self.width) or first.startswith("```") or (self.separator == SPACES and len(first) == 1):
            return True
        if self.words(record._replace(cells=["", *record.cells[1:]])):
            return True
        if 0 in self.numeric or 0 in self.dated:
            return not re.fullmatch(r"#\w+|#[A-Z/0]+[!?]", first)
        remark = first[1:2] == " " or (record.filled == 1 < self.width and not re.fullmatch(r"#\w*\d\w*", first))
        return remark and not self.numbers(record)
